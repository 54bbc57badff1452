package clone

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const uncommitted = "msb/dev/@uncommitted"

func TestAStashOfTheSnapshotGivesTheGuestsCheckout(t *testing.T) {
	w := newWorld(t)
	w.host("echo ignored >.gitignore && mkdir dir && touch gone mode dir/a hidden swap && git add . && git commit -qm two")
	w.place()
	w.guest(`echo staged >file && git add file && echo edited >file && rm gone && chmod +x mode && rm -r dir swap && ln -s file dir
		mkdir swap && touch swap/a ignored ./-n "$(printf 'a\nb\351')" 'star*' meant && git add -N meant
		git update-index --assume-unchanged hidden && echo edited >hidden`)
	w.fetch()
	const files = "find . -path ./.git -prune -o ! -name ignored ! -type d -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort; git show :file"
	assert.Equal(t, w.guest(files), w.host("git stash apply -q --index "+uncommitted+" && "+files))
	assert.NoFileExists(t, w.Host+"/ignored")
}

func TestAnEditToASeedIsSaved(t *testing.T) {
	w := newWorld(t)
	w.place()
	seeder, err := filepath.Abs("../../../images/guest/msb-seed")
	require.NoError(t, err)
	w.guest(`set="$ROOT/prebake/web" && mkdir -p "$set/node_modules" && echo {} | tee "$set/id" "$set/package.json" >"$set/package-lock.json"
		printf '.\nweb\n.opencode\n' >"$set/seed-into" && HOME=$ROOT MSB_GUEST_ROOT=$ROOT bash "$1"`, seeder)
	assert.Empty(t, w.fetch().Uncommitted)
	w.guest(`echo edited | tee package.json web/package-lock.json >.opencode/package.json && test -z "$(git status --porcelain)"`)
	assert.Equal(t, []string{".opencode/package.json", "package.json", "web/package-lock.json"}, w.fetch().Uncommitted)
	assert.Equal(t, "edited", w.host("git show "+uncommitted+":package.json"))
}

func TestEachKindOfWorkIsSaved(t *testing.T) {
	skipIfShort(t)
	const conflict = `git checkout -qb other && echo other >file && git commit -qam other && git checkout -q main && echo ours >file && git commit -qam ours; `
	for name, c := range map[string]struct{ guest, host, want string }{
		"an annotated tag":        {"git tag -am note v1", "git cat-file tag msb/dev/@tags/v1 | tail -1", "note"},
		"a tag on no branch":      {`git tag v1 $(git commit-tree -m aside HEAD^{tree})`, "git log -1 --format=%s msb/dev/@tags/v1", "aside"},
		"a tag of a blob":         {"git tag key $(echo text | git hash-object -w --stdin)", "git show msb/dev/@tags/key && git branch -r >/dev/null", "text"},
		"a note":                  {"git notes add -m remark", "git grep -h . msb/dev/@refs/notes/commits", "remark"},
		"every stash":             {"for n in 1 2 3; do echo $n >file; git stash -q; done", "git grep -h . $(git for-each-ref --format='%(refname)' refs/remotes/msb/dev/@stash) | sort", "1\n2\n3"},
		"a stash's new files":     {"echo 1 >new && git stash -qu", "git stash apply -q $(git for-each-ref --format='%(refname)' refs/remotes/msb/dev/@stash) >/dev/null && cat new", "1"},
		"the index alone":         {"echo staged >file && git add file && git show HEAD:file >file", "git show " + uncommitted + "^2:file", "staged"},
		"an ignored file, added":  {"echo '*' >.git/info/exclude && echo 1 >new && git add -f new", "git show " + uncommitted + ":new", "1"},
		"a branch with no commit": {"git checkout -q --orphan fresh && echo 1 >new", "git show " + uncommitted + ":new", "1"},
		"a split index":           {"git update-index --split-index && echo 1 >file", "git show " + uncommitted + ":file", "1"},
		"a locked index":          {"touch .git/index.lock && echo 1 >file", "git show " + uncommitted + ":file", "1"},
		"a file marked as sparse": {"git update-index --skip-worktree file && echo 1 >file", "git show " + uncommitted + ":file", "1"},
		"a sparse checkout":       {"git update-index --skip-worktree file && rm file && touch new", "git ls-tree --name-only " + uncommitted, "file\nnew"},
		"a filter's input":        {"git config filter.x.clean 'echo pointer' && git config filter.x.required true && echo '* filter=x' >.gitattributes && echo 1 >new", "git show " + uncommitted + ":new", "1"},
		"line ends that git refuses": {
			`git config core.safecrlf true && git config core.autocrlf input && printf '1\r\n' >new`, "git show " + uncommitted + ":new", "1",
		},
		"a conflict": {
			conflict + "git merge -q other >/dev/null || echo resolved >file",
			"git show " + uncommitted + ":file " + uncommitted + "^2:file " + uncommitted + "^2^2:file " + uncommitted + "^2^3:file", "resolved\nours\nother\none",
		},
		"what a rebase put aside": {
			conflict + "echo aside >file && ! git rebase -q --autostash other >/dev/null 2>&1",
			"git grep -h . $(git for-each-ref --format='%(refname)' refs/remotes/msb/dev/@stash)", "aside",
		},
		"a worktree inside the clone": {"git worktree add -q .trees/a && echo 1 >.trees/a/new", "git show " + uncommitted + "-a:new", "1"},
		"the index of a deleted worktree": {
			"git worktree add -q ../a && echo 1 >../a/new && git -C ../a add new && rm -r ../a", "git show " + uncommitted + "-a:new", "1",
		},
		"files whose repository is deleted": {"rm -rf .git && echo 1 >new && touch junk && echo junk >.gitignore", "git ls-tree --name-only " + uncommitted, ".gitignore\nfile\nnew"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.place()
			w.guest(c.guest)
			before := w.host(snapshot)
			w.fetch()
			assert.Equal(t, before, w.host(snapshot))
			assert.Empty(t, w.fetch().Updates)
			assert.Equal(t, c.want, w.host("git gc -q --prune=now 2>&1 && git fsck --strict --no-dangling 2>/dev/null && "+c.host))
		})
	}
}

func TestATagOfTheHostsIsNotFetchedBack(t *testing.T) {
	w := newWorld(t)
	w.host("git tag -am one v1 && git tag -am two v2")
	w.place()
	w.guest("git tag -fam moved v2 >/dev/null")
	assert.Equal(t, []string{"msb/dev/main", "msb/dev/@tags/v2"}, w.fetch().Saved)

	first := w.guest("git rev-parse v2 && git tag -fam again v2 >/dev/null")
	w.fetch()
	assert.Equal(t, "moved\ntwo", w.host("git cat-file tag msb/replaced/dev/@tags_v2@"+first+" | tail -1; git cat-file tag v2 | tail -1"))
}

func TestAnEarlierSnapshotMakesWayAndIsKept(t *testing.T) {
	w := newWorld(t)
	w.place()
	w.guest("echo draft >new")
	w.fetch()
	first := w.host("git rev-parse " + uncommitted)
	w.guest("rm new")
	assert.Equal(t, []Update{{Ref: "refs/msb/replaced/dev/@uncommitted@" + first, New: first}}, w.fetch().Updates)
	assert.Equal(t, "msb/dev/main", w.host("git branch -r"))
}

func TestRepositoriesThatTheGuestMade(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.place()
	upstream := w.sh(w.root, "git init -qb main upstream && cd upstream && git commit -q --allow-empty -m zero && git tag -am v v0 && "+commit, "theirs")
	w.guest(`git init -q empty && echo 1 >empty/new
		git clone -q ../../upstream read && git clone -q --depth 1 "file://$ROOT/upstream" patched && echo 2 >patched/theirs
		echo ignored >.git/info/exclude && git init -q ignored && touch ignored/new
		git -c protocol.file.allow=always submodule -q add "$ROOT/upstream" removed && git commit -qm added`)
	saved := func() map[string]string {
		refs := map[string]string{}
		for _, report := range w.fetchSafely()[1:] {
			refs[strings.TrimPrefix(report.Guest, w.Guest+"/")] = report.Refs()
		}
		return refs
	}
	refs := saved()
	require.Len(t, refs, 2, refs)
	assert.Equal(t, "1\n2", w.host(`git show "$1:new" "$2:theirs"`, refs["empty"], refs["patched"]))
	assert.Contains(t, w.host(`echo "$1" | git cat-file --batch-check`, upstream), "missing", "what a remote has is not the agent's work")

	made := w.guest("cd removed && "+commit+" && cd .. && git rm -qf removed", "own")
	assert.Equal(t, made, w.host(`git rev-parse "$1"`, saved()[".git/modules/removed"]))
}

func TestACommitOnHistoryThatNeitherSideHasIsAFailure(t *testing.T) {
	w := newWorld(t)
	w.place()
	w.sh(w.root, "git init -qb main upstream && cd upstream && git commit -q --allow-empty -m zero && "+commit, "theirs")
	w.guest(`git clone -q --depth 1 "file://$ROOT/upstream" && cd upstream && `+commit, "own")
	assert.Contains(t, fmt.Sprint(w.fetchAll()[1].Failures), "run `git fetch --unshallow` there")
}

func TestFilesInGitLFSThatNoRemoteHas(t *testing.T) {
	w := newWorld(t)
	// This stores a file as git-lfs does.
	const store = `mkdir -p ".git/lfs/objects/${3%/*}" && printf %s "$1" >".git/lfs/objects/$3"
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 3\n' "$2" >"$1" && git add "$1" && git commit -qm "$1"`
	arguments := func(content string) []string {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		return []string{content, sum, sum[:2] + "/" + sum[2:4] + "/" + sum}
	}
	w.host(store, arguments("old")...)
	w.place()
	w.guest(`cp -r "$ROOT/host app/.git/lfs" .git/ && `+store, arguments("new")...)
	w.fetch()
	assert.Equal(t, "msb/dev/@lfs:lfs/objects/"+arguments("new")[2]+":new", w.host("git grep . msb/dev/@lfs"))
}

func TestWhatCannotBeReadIsAFailure(t *testing.T) {
	w := newWorld(t)
	w.place()
	w.guest("echo 1 >new && mkdir closed && touch closed/a private && echo 2 >file && chmod 0 closed private file")
	t.Cleanup(func() { w.guest("chmod 700 closed") })
	if os.Geteuid() == 0 {
		// root reads any file, unless it gives that right up.
		w.instead["snapshot"] = `exec setpriv --bounding-set=-dac_override,-dac_read_search sh -c "$(cat ` + w.root + `/snapshot)" snapshot "$@"`
		require.NoError(t, os.WriteFile(w.root+"/snapshot", []byte(script("snapshot").Args[2]), 0o600))
	}
	failures := w.fetchAll()[0].Failures
	require.Len(t, failures, 3)
	for i, name := range []string{"'file'", "'closed/'", "private"} {
		assert.Contains(t, failures[i], name)
	}
	assert.Equal(t, "1", w.host("git show "+uncommitted+":new"))
}

func TestTheScratchDirectoryOfAKilledFetchIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.place()
	w.guest("echo 1 >new")
	w.program("xargs", "kill -9 $PPID")
	require.Len(t, w.fetchAll()[0].Failures, 1)
	require.NotEmpty(t, w.sh(w.root, "ls scratch && rm bin/xargs"))
	require.Empty(t, w.fetchAll()[0].Failures)
	assert.Empty(t, w.sh(w.root, "ls scratch"))
}
