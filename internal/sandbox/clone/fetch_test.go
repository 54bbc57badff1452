package clone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func TestFetchChangesOnlyItsOwnRefs(t *testing.T) {
	w := newWorld(t)
	w.place()
	made := w.guest(commit, "work")
	w.guest(`git branch fix/naïve-1.2 && git tag v9 && echo a >>file && git stash -q && echo b >>file && touch new
		git worktree add -q --detach ../side && cd ../side && git commit -q --allow-empty -m side && touch draft`)
	before := w.host(snapshot)

	report, stash := w.fetch(), w.guest("git rev-parse stash")
	assert.Equal(t, []Update{
		{Ref: "refs/remotes/msb/dev/fix/naïve-1.2", New: made}, {Ref: "refs/remotes/msb/dev/main", New: made},
		{Ref: "refs/remotes/msb/dev/@detached", New: w.guest("git -C ../side rev-parse HEAD")},
		{Ref: "refs/remotes/msb/dev/@stash/" + stash[:12], New: stash}, {Ref: "refs/remotes/msb/dev/@tags/v9", New: made},
		{Ref: "refs/remotes/msb/dev/@uncommitted", New: w.host("git rev-parse msb/dev/@uncommitted")},
		{Ref: "refs/remotes/msb/dev/@uncommitted-side", New: w.host("git rev-parse msb/dev/@uncommitted-side")},
	}, report.Updates)
	assert.Equal(t, []string{"stash@{0}", "file", "new", w.root + "/guest/side/draft"}, report.Uncommitted)
	assert.Equal(t, before, w.host(snapshot))
	assert.Equal(t, "work", w.host("git fsck && git show msb/dev/main:work && find .git/objects -name 'tmp*'"))
	again := w.fetch()
	assert.Empty(t, again.Updates)
	assert.Equal(t, report.Saved, again.Saved)
}

func TestAFetchedCommitIsNeverLost(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.place()
	first := w.guest("git branch gone && "+commit, "first")
	topic := w.guest("git checkout -qb topic HEAD~ && "+commit, "topic")
	w.fetch()

	// A new sandbox of the same name.
	require.NoError(t, os.RemoveAll(w.Guest))
	w.place()
	w.guest("git branch topic/two")
	w.fetch()
	w.host("git reflog expire --expire=now --all && git gc -q --prune=now")
	assert.ElementsMatch(t, []string{
		"refs/heads/main", "refs/msb/replaced/dev/main@" + first, "refs/msb/replaced/dev/topic@" + topic,
		"refs/remotes/msb/dev/gone", "refs/remotes/msb/dev/main", "refs/remotes/msb/dev/topic/two",
	}, strings.Fields(w.host("git fsck && git for-each-ref --format='%(refname)'")))

	w.guest(commit, "onward")
	assert.Len(t, w.fetch().Updates, 1, "a branch that only grows needs no second ref")
}

func TestTwoClonesOfOneRepositoryKeepTheirBranchesApart(t *testing.T) {
	w := newWorld(t)
	var clones []spec.Clone
	var made []string
	for _, name := range []string{"a", "b"} {
		w.Guest = w.root + "/" + name
		w.place()
		clones, made = append(clones, spec.Clone(w.Spec)), append(made, w.guest(commit, name))
	}
	for i, report := range Fetch(t.Context(), w, "dev.lock", clones, DefaultMaxBytes) {
		require.Len(t, report.Updates, 1, report.Failures)
		assert.Equal(t, made[i], w.host(`git rev-parse "$1"`, report.Updates[0].Ref))
	}
}

func TestNothingOfTheGuestsRunsOnTheHost(t *testing.T) {
	w := newWorld(t)
	w.program("trap", `[ -n "$IN_GUEST" ] || touch `+w.root+`/ran`)
	w.place()
	odd := []string{"$(trap)", "`trap`", "a;trap", "-f", "--upload-pack=trap", "HEAD", "Main", "a\u202eb", "caf\xe9", "'", strings.Repeat("é/", 200) + "x"}
	w.guest(`echo '* filter=x diff=x' >.gitattributes && git add . && git commit -qm attributes
		for name; do git update-ref "refs/heads/$name" HEAD; done
		for hook in reference-transaction post-checkout post-index-change pre-auto-gc post-update; do cp "$ROOT/bin/trap" .git/hooks/$hook; done
		for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand uploadpack.packObjectsHook filter.x.clean diff.x.textconv; do
			git config $key "$ROOT/bin/trap"
		done
		git symbolic-ref refs/heads/pointer refs/heads/main && touch "$(printf 'x\033[2J\ny')"`, odd...)
	// Nor do the host's own, which could be set to run a file of the guest's.
	w.host(`cp "$ROOT/bin/trap" .git/hooks/reference-transaction && git config core.fsmonitor "$ROOT/bin/trap"`)
	before := w.host(snapshot)

	report := w.fetch()
	_, err := w.Offer(t.Context(), w, "")
	require.NoError(t, err)
	assert.NoFileExists(t, w.root+"/ran")
	assert.Equal(t, before, w.host(snapshot))
	assert.Len(t, report.Updates, len(odd)+3)
	for _, update := range report.Updates {
		assert.Regexp(t, `^refs/remotes/msb/dev/([\pL%][\pL\d%@_=-]*|@uncommitted)$`, update.Ref)
	}
	assert.Contains(t, report.Uncommitted, `"x\x1b[2J\ny"`)

	w.sh(w.Guest, "git status")
	assert.FileExists(t, w.root+"/ran", "the trap must work")
}

func TestABadBranchIsRefusedAndTheOthersArrive(t *testing.T) {
	w := newWorld(t)
	w.place()
	good := w.guest(commit, "good")
	bad := w.guest(`tree() { printf '%s\n' "$1" | git mktree; }
		hook=$(tree "100755 blob $(git rev-parse HEAD:file)	post-checkout")
		for name in .git .GIT ..; do
			id=$(git commit-tree -m bad "$(tree "040000 tree $hook	$name")") && git branch "bad-$id" "$id" && echo "$id"
		done
		git rev-parse HEAD:good >.git/refs/heads/blob`)
	report := w.fetchAll()[0]
	assert.Equal(t, []Update{{Ref: "refs/remotes/msb/dev/main", New: good}}, report.Updates)
	assert.Len(t, report.Failures, 4)
	objects := w.host("git fsck --strict && git cat-file --batch-all-objects --batch-check")
	for id := range strings.FieldsSeq(bad) {
		assert.NotContains(t, objects, id)
		assert.Contains(t, fmt.Sprint(report.Failures), "bad-"+id+" could not be fetched: git index-pack")
	}
}

func TestAGuestThatLies(t *testing.T) {
	skipIfShort(t)
	const asIs = `cd "$1"; `
	for name, c := range map[string]struct{ script, instead, failure string }{
		"an option for an ID": {"list", "echo '--all refs/heads/a'", "names no sha1 object"},
		"an endless list":     {"list", "exec yes", "printed more than 16 MiB"},
		"an endless pack":     {"pack", "exec yes", "more than the limit of 1MiB"},
		"no pack":             {"pack", "echo PACK", "git index-pack"},
		"an empty pack":       {"pack", asIs + "git pack-objects --stdout </dev/null", "did not send a commit"},
		"a commit alone":      {"pack", asIs + "git rev-parse HEAD | git pack-objects --stdout", "git index-pack"},
		"terminal codes":      {"pack", `printf 'a\033]0;b\007\r\302\233c' >&2; exit 1`, "in the guest: a"},
		"an endless snapshot": {"snapshot", "exec yes", "more than the limit of 1MiB"},
		"half a snapshot":     {"snapshot", `printf 'tree \033[2J'`, "is cut short"},
		"an option as commit": {"snapshot", `printf 'commit --all\0\0'`, "names no sha1 object"},
		"a blob as snapshot":  {"snapshot", asIs + `printf 'commit %s\0\0' $(git rev-parse :file); git pack-objects --stdout </dev/null`, "did not send a commit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.place()
			if c.script != "snapshot" {
				w.guest(commit, "work")
			} else {
				w.fetch()
			}
			const everything = "find . -type f -exec cksum {} + | sort"
			before := w.host(everything)
			w.instead[c.script] = c.instead
			report := Fetch(t.Context(), w, "dev", []spec.Clone{spec.Clone(w.Spec)}, 1<<20)[0]
			require.Len(t, report.Failures, 1)
			assert.Contains(t, report.Failures[0], c.failure)
			assert.False(t, strings.ContainsFunc(report.Failures[0], func(r rune) bool { return !strconv.IsPrint(r) }), report.Failures[0])
			assert.Equal(t, before, w.host(everything))
		})
	}
}

// stalling is a guest in which one script lasts until the time is up.
type stalling struct {
	*world
	script string
	timeUp context.CancelCauseFunc
}

func (s stalling) Run(ctx context.Context, command Command) error {
	if command.Args[3] == s.script {
		s.timeUp(errors.New("time is up"))
	}
	return s.world.Run(ctx, command)
}

func TestCommitsAreSavedBeforeASnapshotThatNeverEnds(t *testing.T) {
	w := newWorld(t)
	w.place()
	made := w.guest(commit, "work")
	ctx, timeUp := context.WithCancelCause(t.Context())
	report := Fetch(ctx, stalling{w, "snapshot", timeUp}, "dev", []spec.Clone{spec.Clone(w.Spec)}, DefaultMaxBytes)[0]
	assert.Equal(t, []string{"what is not committed could not be fetched: time is up"}, report.Failures)
	assert.Equal(t, made, w.host("git rev-parse msb/dev/main"))
}

func TestAListOfRefsCannotLeaveItsNamespace(t *testing.T) {
	skipIfShort(t)
	w := newWorld(t)
	w.place()
	names := []string{"../../../heads/main", "/a", "b/", "c//d", "e.lock/f", "g", "g/h", "G", "", "@{-1}", "i 0000", ".", "\r"}
	w.instead["list"] = `cd "$1"; id=$(git rev-parse HEAD); for name in '` + strings.Join(names, "' '") + `' $(seq 1100); do echo "$id refs/heads/$name"; done`
	before := w.host(snapshot)
	report := w.fetchAll()[0]
	assert.Equal(t, []string{"only 1000 of its 1113 branches were fetched: delete some in the guest"}, report.Failures)
	assert.Equal(t, "1000", w.host("git for-each-ref refs/remotes/msb/dev | wc -l"))
	assert.Equal(t, before, w.host(snapshot))
}

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"a..b", "a.", "a./b", ".a", "a/.b", "a.lock", "a.LOCK/b", "//", "a///b", "@", "a@{b", "\\", "\xff", "a\x00", "a/-b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, branch := range hostNames(listing{branches: []tip{{name: name}}, tags: []tip{{name: name}}, otherRefs: []tip{{name: name}}}) {
			assert.NoError(t, exec.Command("git", "check-ref-format", tracking+"dev/"+branch.name).Run(), branch.name)
			assert.Regexp(t, `^[\pL\p{Nd}%@_][\pL\p{Nd}%@_./+-]*$`, branch.name)
			assert.LessOrEqual(t, len(branch.name), maxName)
		}
	})
}
