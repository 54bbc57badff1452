package clone

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACloneCommitsAsItsRepositoryDoes(t *testing.T) {
	w := newWorld(t)
	w.host(`printf '[user]\nemail = pat@work.example\n' >../work.inc && git config "includeIf.gitdir:$(pwd -P)/.path" "$ROOT/work.inc"`)
	author := func() string {
		placed, err := w.Place(t.Context(), w, w.wishes)
		require.NoError(t, err)
		require.Empty(t, placed.Warnings)
		return w.guest("git config user.email || true")
	}
	assert.Equal(t, "pat@work.example", author())
	w.host(`git config --file ../work.inc user.email pat@new.example`)
	assert.Equal(t, "pat@new.example", author(), "each boot follows the host")
	w.wishes.Git.Email = "bot@example.com"
	assert.Empty(t, author(), "the configuration's address is in the guest's system settings")
	w.wishes.Git.Email = ""
	w.guest("git config user.email agent@example.com")
	assert.Equal(t, "agent@example.com", author())
}

func TestABranchHasItsUpstreamAndRemotesThatNeedNoSettings(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.host(`git config url.https://git.example.test/.insteadOf corp: && git config url.git@ssh.example.test:.insteadOf https://ssh.example.test/
		git config url.https://me:hunter2@token.example.test/.insteadOf https://token.example.test/
		git remote add origin corp:acme/app && git remote add fork https://ssh.example.test/me/app && git remote add ci https://token.example.test/app
		git config remote.origin.pushurl corp:me/app
		git update-ref refs/remotes/origin/trunk HEAD && git branch -qu origin/trunk && git commit -q --allow-empty -m ahead`)
	assert.Empty(t, w.place())
	assert.Equal(t, "## main...origin/trunk [ahead 1]", w.guest("git status -sb"))
	assert.Equal(t, "https://git.example.test/acme/app https://git.example.test/me/app https://ssh.example.test/me/app https://token.example.test/app",
		w.guest("echo $(git remote get-url origin) $(git remote get-url --push origin) $(git remote get-url fork) $(git remote get-url ci)"))
	assert.Empty(t, w.guest("grep -rl hunter2 . || true"))
}

func TestAnAliasOfSSHBecomesItsHost(t *testing.T) {
	skipIfShort(t)
	dir := t.TempDir()
	ssh, err := exec.LookPath("ssh")
	require.NoError(t, err)
	// ssh finds the user's settings through the password database, whatever HOME says.
	require.NoError(t, os.WriteFile(dir+"/config", []byte("Host work github.com-work github.com\nHostName ssh.github.com\n"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/ssh", []byte("#!/bin/sh\nexec "+ssh+" -F "+dir+"/config \"$@\"\n"), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for address, want := range map[string]string{
		"work:acme/app": "git@github.com:acme/app", "git@github.com-work:acme/app": "git@github.com:acme/app", "ssh://git@work/acme/app": "ssh://git@github.com/acme/app",
		"git@github.com:acme/app": "git@github.com:acme/app", "plain:app": "plain:app", "git://work/app": "git://work/app", "": "",
	} {
		assert.Equal(t, want, withoutAlias(t.Context(), address), address)
	}
}

func TestOnlyTrueWarningsFollowAClone(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.host(`printf 'a\r\n' >dos.txt && git add . && git commit -qm dos && echo '* text eol=lf' >.gitattributes && mkdir assets
		printf '# *.png filter=lfs\n' >>.gitattributes && echo '*.bin filter=lfs' >assets/.gitattributes && git add .gitattributes assets && git commit -qm attributes`)
	warnings := w.place()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "uses Git LFS")
}

func TestWhatIsNotCommittedComesAlongOnRequest(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.Uncommitted = true
	w.wishes.Withholds = func(path string) string {
		return map[bool]string{true: "it holds credentials"}[strings.HasSuffix(path, ".env")]
	}
	w.host(`mkdir dir was-dir ../outside && echo 1 | tee gone staged dir/f was-dir/f was-file >/dev/null && echo ignored >.gitignore && git add . && git commit -qm two
		echo edited >>file && rm gone && echo 2 >staged && git add staged && mkdir -p 'new dir' && echo x >'new dir/-n' && chmod +x 'new dir/-n' && ln -s /etc/passwd link
		rm -r was-dir was-file && echo 3 >was-dir && mkdir was-file && echo 4 >was-file/f
		rm -r dir && echo hunter2 >../outside/f && ln -s ../outside dir
		echo hunter2 | tee ignored .env >/dev/null && git init -q inner && echo hunter2 >inner/f`)
	before := w.host(snapshot)
	warnings := w.place()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], ".env (it holds credentials), inner (it is a repository of its own)")
	assert.Equal(t, before, w.host(snapshot))
	assert.Empty(t, w.guest("grep -rl hunter2 . || true"))
	const files = `find . \( -name .git -o -name ignored -o -name .env -o -name inner \) -prune -o -type f -exec cksum {} + -o -type l -exec readlink {} + | sort; test -x 'new dir/-n'`
	assert.Equal(t, w.host(files), w.guest(files))
	assert.Equal(t, w.host(showHead), w.guest(showHead))

	w.Ref = "HEAD~"
	key, err := w.Check(t.Context())
	assert.Equal(t, "uncommitted", key)
	assert.ErrorContains(t, err, "has another commit checked out")
}
