package clone

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// tracking holds a directory of refs for each sandbox.
	tracking = "refs/remotes/msb/"
	// replaced holds the commits that those refs had, and that nothing else leads to.
	replaced = "refs/msb/replaced/"

	trackTimeout = time.Minute
)

// Update is a ref on the host that a fetch has made or moved.
type Update struct {
	Ref string `json:"ref"`
	// Old is empty for a new ref.
	Old string `json:"old,omitempty"`
	New string `json:"new"`
}

// Name is the ref as git's commands take it, such as msb/dev/main.
func (u Update) Name() string { return strings.TrimPrefix(u.Ref, "refs/remotes/") }

// refsBelow gives the object of each ref in a directory of refs, by its name there.
func (r *repository) refsBelow(ctx context.Context, dir string) (map[string]string, error) {
	out, err := r.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", dir)
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+dir)
		refs[name] = id
	}
	return refs, err
}

// track points the namespace's refs at tips. It loses no commit: the guest may have rewritten a
// branch, or be a new sandbox of the old name. So a ref whose branch is gone stays too, unless
// it is one of outdated, which make way as if the guest had rewritten them.
func (r *repository) track(ctx context.Context, namespace string, before map[string]string, tips []tip, outdated []string) ([]Update, error) {
	// What has arrived is recorded even when time has run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trackTimeout)
	defer cancel()
	var updates, keeps []Update
	var ids, removals []string
	taken, next := newNames(), map[string]string{}
	for _, t := range tips {
		taken.add(t.name)
		next[t.name], ids = t.id, append(ids, t.id)
		if before[t.name] != t.id {
			updates = append(updates, Update{Ref: tracking + namespace + "/" + t.name, Old: before[t.name], New: t.id})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		old := before[name]
		if next[name] == old || (!taken.collides(name) && !slices.Contains(outdated, name)) {
			continue
		}
		if next[name] == "" {
			removals = append(removals, fmt.Sprintf("delete %s%s/%s %s", tracking, namespace, name, old))
		}
		alone, err := r.feed(ctx, append(prefixed("^", ids), old), "rev-list", "--objects", "--max-count=1", "--stdin", "--not", "--branches", "--glob="+replaced+"*")
		if err != nil {
			return nil, err
		}
		if alone != "" {
			keeps, ids = append(keeps, Update{Ref: fmt.Sprintf("%s%s/%.40s@%s", replaced, namespace, strings.ReplaceAll(name, "/", "_"), old), New: old}), append(ids, old)
		}
	}
	// git cannot remove a/b and make a in one transaction.
	for _, transaction := range [][]string{commands(keeps), removals, commands(updates)} {
		if len(transaction) == 0 {
			continue
		}
		if _, err := r.feed(ctx, transaction, "update-ref", "--no-deref", "--stdin"); err != nil {
			return nil, err
		}
	}
	return append(updates, keeps...), nil
}

// commands fail if another has changed a ref since it was read.
func commands(updates []Update) (lines []string) {
	for _, u := range updates {
		if u.Old == "" {
			lines = append(lines, "create "+u.Ref+" "+u.New)
		} else {
			lines = append(lines, "update "+u.Ref+" "+u.New+" "+u.Old)
		}
	}
	return lines
}
