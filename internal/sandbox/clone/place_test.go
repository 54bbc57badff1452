package clone

import (
	"context"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheBranchAndItsTagsReachTheGuest(t *testing.T) {
	w := newWorld(t)
	private := w.host(`echo .env >.gitignore && ln -s file link && printf x >"$(printf 'caf\351')" && git add . && git commit -qm two && git tag -am v v1
		git checkout -qb private && echo hunter2 >notes && git add . && git commit -qm private && git tag v2 && git rev-parse HEAD:notes && git checkout -q main
		echo hunter2 >.env && echo hunter2 >>file && echo 'echo hunter2' >.git/hooks/pre-commit && git config http.extraHeader hunter2
		git remote add origin https://me:hunter2@example.com/app.git && git remote add near ../other`)
	before := w.host(snapshot)
	assert.Empty(t, w.place())

	assert.Equal(t, before, w.host(snapshot))
	assert.Equal(t, w.host(showHead), w.guest(showHead))
	assert.Equal(t, "## main", w.guest("git fsck --strict && test -L link && git status -sb"))
	assert.Equal(t, "refs/heads/main\nrefs/remotes/host/main\nrefs/tags/v1", w.guest("git for-each-ref --format='%(refname)'"))
	assert.Equal(t, "origin https://example.com/app.git", w.guest("echo $(git remote) $(git remote get-url origin)"))
	assert.Empty(t, w.guest("grep -rl hunter2 . || true"))
	assert.NotContains(t, w.guest("git cat-file --batch-all-objects --batch-check"), private)
}

func TestARemoteLosesItsLogin(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@example.com/a.git":                     "https://example.com/a.git",
		"https://me:p%40ss@example.com:8443/a b?key=value#id": "https://example.com:8443/a%20b",
		"ssh://git:pass@example.com:22/a":                     "ssh://git@example.com:22/a",
		"git@example.com:team/a.git":                          "git@example.com:team/a.git",
		"https://me:12/34@example.com/a":                      "",
		"https://example.com/ghp_0123456789abcdefghij/a":      "",
		"me:pass@example.com:a":                               "",
		"ext::ssh -i key example.com":                         "",
		"file:///home/me/a":                                   "",
		"/home/me/a":                                          "",
		"https://example.com/a\nref x":                        "",
	} {
		assert.Equal(t, want, withoutLogin(address), address)
	}
}

func TestWhereACloneStarts(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct{ prepare, host, ref, status, commits string }{
		"a branch over a tag": {"git branch old HEAD~ && git tag old", "", "old", "## old", "1"},
		"a tag":               {"git tag -am v v1 HEAD~", "", "v1", "## HEAD (no branch)", "1"},
		"a remote's branch":   {"git update-ref refs/remotes/origin/a/b HEAD~", "", "origin/a/b", "## a/b", "1"},
		"a commit":            {"", "", "HEAD~", "## HEAD (no branch)", "1"},
		"a detached head":     {"git checkout -q --detach", "", "", "## HEAD (no branch)", "2"},
		"a worktree":          {"git worktree add -qb side ../other HEAD~", "other", "", "## side", "1"},
		"a bare repository":   {"git clone -q --bare . ../other", "other", "", "## main", "2"},
		"a shared clone":      {"git clone -q --shared . ../other", "other", "", "## main", "2"},
		"a shallow clone":     {`git clone -q --depth 1 "file://$PWD" ../other`, "other", "", "## main", "1"},
		"a link":              {`ln -s "$PWD" ../other`, "other", "", "## main", "2"},
		"no commit yet":       {"git init -qb trunk ../other", "other", "", "## No commits yet on trunk", "0"},
		"sha256":              {"git init -qb main --object-format=sha256 ../other && git -C ../other commit -q --allow-empty -m a", "other", "", "## main", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.host(commit+"\n"+c.prepare, "two")
			if w.Ref = c.ref; c.host != "" {
				w.Host = w.root + "/" + c.host
			}
			_, err := w.Check(t.Context())
			require.NoError(t, err)
			assert.Empty(t, w.place())
			assert.Equal(t, c.status+"\n"+c.commits, w.guest("git fsck --no-dangling && git status -sb && git rev-list --count --all"))

			made := w.guest(commit, "new")
			updates := w.fetch().Updates
			require.Len(t, updates, 1)
			assert.Equal(t, made, w.host(`git fsck --no-dangling && git rev-parse "$1"`, updates[0].Ref))
		})
	}
}

func TestWhatCannotBeCloned(t *testing.T) {
	w := newWorld(t)
	w.host(`mkdir part ../plain && git config uploadpack.allowFilter true && git clone -q --filter=blob:none "file://$PWD" ../partial`)
	for _, c := range []struct{ host, ref, key, why string }{
		{w.root + "/missing", "", "host", "does not exist"},
		{w.root + "/plain", "", "host", "is not a repository"},
		{w.Host + "/part", "", "host", "is only a part of the repository " + w.Host},
		{w.root + "/partial", "", "host", "is a partial clone"},
		{w.Host, "mian", "ref", `has no branch, tag or commit "mian"`},
		{w.Host, "--all", "ref", "cannot name a branch"},
	} {
		key, err := Spec{Host: c.host, Ref: c.ref}.Check(t.Context())
		assert.ErrorContains(t, err, c.why)
		assert.Equal(t, c.key, key)
	}

	w.instead["probe"] = "PATH=/nowhere\n" + script("probe").Args[2]
	_, err := w.Place(t.Context(), w, Wishes{})
	assert.ErrorContains(t, err, `the image has no git: add "git"`)
}

func TestNothingInTheGuestIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.host("mkdir dir && echo a >dir/a && echo b >dir/b && echo '* filter=lfs' >.gitattributes && git add . && git commit -qm two")
	require.NoError(t, os.MkdirAll(w.Guest, 0o755))
	w.guest("mkdir dir lost+found && echo mine >file && echo a >dir/a && touch dir/own lost+found/1")
	warnings := w.place()
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "uses Git LFS")
	assert.Contains(t, warnings[1], "git shows as changed: file.")
	assert.Equal(t, "mine\nb\n M file\n?? dir/own", w.guest("cat file dir/b && git status -s"))

	// Once the guest has its clone, the host's is not even needed.
	before := w.guest(snapshot)
	require.NoError(t, os.RemoveAll(w.Host))
	placed, err := w.Place(t.Context(), w, Wishes{})
	require.NoError(t, err)
	assert.False(t, placed.Made)
	assert.Equal(t, before, w.guest(snapshot))
}

func TestAnInterruptedCloneIsFinished(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.host(commit, "two")
	// Each of these programs counts its call, and kills the script at the chosen one.
	for _, name := range []string{"mv", "rm", "touch", "mktemp"} {
		w.program(name, `echo >>`+w.root+`/calls; [ "$(wc -l <`+w.root+`/calls)" != "$(cat `+w.root+`/fatal)" ] || { kill -9 $PPID; exit 1; }
			PATH=${PATH#*:} exec `+name+` "$@"`)
	}
	for fatal := 1; ; fatal++ {
		w.sh(w.root, `rm -rf guest calls && echo "$1" >fatal`, strconv.Itoa(fatal))
		_, first := w.Place(t.Context(), w, Wishes{})
		calls, _ := strconv.Atoi(w.sh(w.root, "wc -l <calls && echo 0 >fatal"))
		if calls < fatal {
			require.NoError(t, first)
			require.Greater(t, fatal, 8)
			return
		}
		_, err := w.Place(t.Context(), w, Wishes{})
		require.NoError(t, err, fatal)
		require.Equal(t, "## main\n.git file two", w.guest("git fsck && git status -sb && echo $(LC_ALL=C ls -A)"), fatal)
	}
}

func TestAGuestThatStopsReadingEndsTheClone(t *testing.T) {
	w := newWorld(t)
	w.host("head -c 3000000 /dev/urandom >big && git add . && git commit -qm big")
	w.instead["receive"] = "echo No space left on device >&2; exit 1"
	_, err := w.Place(t.Context(), w, Wishes{})
	assert.EqualError(t, err, "in the guest: No space left on device")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = w.Place(ctx, w, Wishes{})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestSubmodules(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.host(`git() { command git -c protocol.file.allow=always "$@"; }
		for name in inner lib absent; do git init -q "../$name" && git -C "../$name" commit -q --allow-empty -m "$name"; done
		git -C ../lib submodule -q add ../inner && git -C ../lib commit -qm inner
		git submodule -q add ../lib "deps/my lib" && git submodule -q add ../absent && git commit -qm lib
		git submodule -q update --init --recursive && git submodule -q deinit absent`)
	warnings := w.place()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], w.Guest+"/absent is empty in the guest")
	const show = "git submodule status --recursive | cut -c-41; git status -s"
	assert.Equal(t, w.host(show), w.guest(show))

	made := w.guest(`cd "deps/my lib/inner" && touch draft && `+commit, "new")
	own := w.guest("git init -qb main absent && cd absent && "+commit, "own")
	reports := w.fetchSafely()
	require.Len(t, reports, 4)
	assert.Equal(t, []string{"draft"}, reports[2].Uncommitted)
	assert.Equal(t, made+"\ndraft\nnew", w.host(`cd "deps/my lib/inner" && git rev-parse msb/dev/@detached && git ls-tree --name-only msb/dev/@uncommitted`))
	assert.Equal(t, own, w.host(`git rev-parse "$1"`, reports[3].Refs()), "the host has not checked this one out, so it goes to the repository around it")

	newer := w.host(`(cd "deps/my lib" && `+commit+`) && git commit -qam bump`, "newer")
	offers, err := w.Offer(t.Context(), w, "")
	require.NoError(t, err)
	assert.Len(t, offers, 3)
	assert.Equal(t, newer, w.guest(`git merge -q host/main && git submodule -q update --no-fetch "deps/my lib" && git -C "deps/my lib" rev-parse HEAD`))
}

func TestOffer(t *testing.T) {
	w := newWorld(t)
	w.place()
	own := w.guest(commit, "own")
	newer := w.host(commit, "newer")
	side := w.host("git checkout -qb side && "+commit+" && git checkout -q main", "side")
	// To name a branch is not to be given it.
	w.guest("git update-ref refs/remotes/host/side HEAD && echo draft >file")

	offers, err := w.Offer(t.Context(), w, "")
	require.NoError(t, err)
	assert.Equal(t, []Offered{{Guest: w.Guest, Name: "host/main", Commit: newer}}, offers)
	assert.Equal(t, strings.Join([]string{own, newer, "draft"}, "\n"), w.guest("git fsck && git rev-parse HEAD host/main && cat file"))
	assert.NotContains(t, w.guest("git cat-file --batch-all-objects --batch-check"), side)

	_, err = w.Offer(t.Context(), w, "side")
	require.NoError(t, err)
	assert.Equal(t, side, w.guest("git fsck && git rev-parse host/side"))
}

func TestOfferFromAShallowClone(t *testing.T) {
	w := newWorld(t)
	full := w.Host
	w.host(commit+` && git clone -q --depth 1 "file://$PWD" ../shallow`, "two")
	w.Host = w.root + "/shallow"
	w.place()
	offer := func(script string) string {
		w.host(script + " && git reset -q --hard origin/main")
		_, err := w.Offer(t.Context(), w, "")
		require.NoError(t, err)
		return w.guest("git fsck --no-dangling && git rev-list --count host/main")
	}
	w.sh(full, "git commit -q --allow-empty -m three && git commit -q --allow-empty -m four")
	assert.Equal(t, "1", offer("git fetch -q --depth 1"))

	// A branch from before the guest's history begins.
	w.sh(full, "git checkout -qb old HEAD~3 && "+commit+" && git checkout -q main && git merge -q --no-edit old", "old")
	assert.Equal(t, "4", offer("git fetch -q --unshallow"))
}
