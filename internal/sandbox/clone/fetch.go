package clone

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
)

const (
	// DefaultMaxBytes is how much a guest may send in one fetch.
	DefaultMaxBytes = 2 << 30
	maxBranches     = 1000
	maxFailures     = 20
	maxUncommitted  = 1000
	trackTimeout    = time.Minute
)

// Report is what a fetch did for one repository: a clone, or a submodule of one. All its text is printable.
type Report struct {
	Host    string   `json:"host"`
	Guest   string   `json:"guest"`
	Updates []Update `json:"updates"`
	// Uncommitted is the first of the guest's changed files, untracked files and stashes.
	Uncommitted []string `json:"uncommitted"`
	// Failures says what may be committed in the guest, and is not on the host.
	Failures []string `json:"failures"`
}

// Refs names the first few of the refs that changed.
func (r Report) Refs() string {
	var names []string
	for _, update := range r.Updates {
		names = append(names, update.Name())
	}
	return some(names)
}

// Unsaved says what exists only in the guest.
func (r Report) Unsaved() []string {
	unsaved := slices.Clone(r.Failures)
	if len(r.Uncommitted) > 0 {
		unsaved = append(unsaved, "not committed: "+some(r.Uncommitted))
	}
	return unsaved
}

func (r *Report) fail(format string, args ...any) {
	switch {
	case len(r.Failures) < maxFailures:
		r.Failures = append(r.Failures, fmt.Sprintf(format, args...))
	case len(r.Failures) == maxFailures:
		r.Failures = append(r.Failures, "more could not be fetched")
	}
}

// fetcher is one fetch from one guest.
type fetcher struct {
	guest Guest
	// left is what the guest may still send.
	left    int64
	tooMuch error
	reports []*Report
	// opened is those that the guest has, and that are to be asked what is uncommitted.
	opened map[*Report]string
	// used is each namespace that has been written, after its repository.
	used map[[2]string]bool
}

// Fetch brings the branches of a sandbox's clones into the host's repositories, as msb/SANDBOX/BRANCH.
// It saves all that it can until ctx ends, and changes no other branch, no file and no setting.
func Fetch(ctx context.Context, guest Guest, sandbox string, clones []Spec, maxBytes int64) []Report {
	f := &fetcher{
		guest: guest, left: maxBytes, opened: map[*Report]string{}, used: map[[2]string]bool{},
		tooMuch: fmt.Errorf("the guest sent more than the limit of %s", units.BytesSize(float64(maxBytes))),
	}
	for _, s := range clones {
		report := f.begin(s.Host, s.Guest)
		if r, err := open(ctx, s.Host); err != nil {
			report.fail("nothing was fetched: %v", err)
		} else {
			f.fetchTree(ctx, r, s.Ref, s.Guest, escape(sandbox), report)
		}
	}
	// Commits come first, since a large or hostile checkout can make its status take all the time.
	var reports []Report
	for _, report := range f.reports {
		if dir, opened := f.opened[report]; opened {
			f.survey(ctx, dir, report)
		}
		reports = append(reports, *report)
	}
	return reports
}

func (f *fetcher) begin(host, dir string) *Report {
	report := &Report{Host: printable(host), Guest: printable(dir), Updates: []Update{}, Uncommitted: []string{}, Failures: []string{}}
	f.reports = append(f.reports, report)
	return report
}

// fetchTree fetches a repository and its submodules. The host's commits say which those are, and never the guest.
func (f *fetcher) fetchTree(ctx context.Context, r *repository, ref, dir, sandbox string, report *Report) (found bool) {
	namespace := sandbox
	if f.used[[2]string{r.common, namespace}] {
		namespace += "@" + flat(dir[1:])
	}
	f.used[[2]string{r.common, namespace}] = true
	err := f.fetch(ctx, r, dir, namespace, report)
	if err != nil {
		report.fail("nothing was fetched: %v", err)
	}
	if errors.Is(err, errNoClone) {
		return false
	}
	f.opened[report] = dir
	at, err := r.resolve(ctx, ref)
	if err != nil {
		at, _ = r.resolve(ctx, "")
	}
	// The survey reports any submodule that is passed over here.
	submodules, _ := r.submodules(ctx, at.commit)
	for _, sub := range submodules {
		if below := path.Join(dir, sub.path); sub.repository != nil && !f.fetchTree(ctx, sub.repository, "", below, sandbox, f.begin(sub.dir, below)) {
			f.reports = f.reports[:len(f.reports)-1]
		}
	}
	return true
}

func (f *fetcher) fetch(ctx context.Context, r *repository, dir, namespace string, report *Report) error {
	has, err := list(ctx, f.guest, dir, r.format)
	if err != nil {
		return err
	}
	if count := len(has.branches) + len(has.detached); count > maxBranches {
		report.fail("only %d of its %d branches were fetched: delete some in the guest", maxBranches, count)
		has.detached = has.detached[:min(len(has.detached), maxBranches/10)]
		has.branches = has.branches[:min(len(has.branches), maxBranches-len(has.detached))]
	}
	before, err := r.tracked(ctx, namespace)
	if err != nil {
		return err
	}
	shared, err := r.commits(ctx, slices.AppendSeq(has.tips(), maps.Values(before)))
	if err != nil {
		return err
	}
	var saved []tip
	rejected := map[string][]string{}
	var bring func(tips []tip)
	bring = func(tips []tip) {
		var ids []string
		for _, t := range tips {
			if !slices.Contains(shared, t.id) {
				ids = append(ids, t.id)
			}
		}
		err := f.pull(ctx, r, dir, ids, shared)
		// One bad branch must not cost the others.
		if isRefusal(err) && len(tips) > 1 {
			bring(tips[:len(tips)/2])
			bring(tips[len(tips)/2:])
			return
		}
		for _, t := range tips {
			if err == nil || !slices.Contains(ids, t.id) {
				saved, shared = append(saved, t), append(shared, t.id)
			} else {
				rejected[err.Error()] = append(rejected[err.Error()], t.name)
			}
		}
	}
	bring(hostNames(has))
	for _, why := range slices.Sorted(maps.Keys(rejected)) {
		report.fail("%s could not be fetched: %s", some(rejected[why]), why)
	}
	// What has arrived is recorded even when time has run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trackTimeout)
	defer cancel()
	updates, err := r.track(ctx, namespace, before, saved)
	report.Updates = append(report.Updates, updates...)
	return err
}

// pull gets the commits ids, given that the host has shared.
func (f *fetcher) pull(ctx context.Context, r *repository, dir string, ids, shared []string) error {
	if len(ids) == 0 {
		return nil
	}
	pack := script("pack", append([]string{dir}, ids...)...)
	pack.Stdin = asLines(shared)
	return r.importPack(ctx, ids, func(file *os.File) error {
		return capture(ctx, f.guest, pack, limited{out: file, left: &f.left, tooMuch: f.tooMuch})
	})
}

// survey adds to report what no branch holds.
func (f *fetcher) survey(ctx context.Context, dir string, report *Report) {
	out, err := answer(ctx, f.guest, script("status", dir))
	if err != nil {
		report.fail("what is not committed could not be listed: %v", err)
		return
	}
	var unknown []string
	worktree, fetched := dir, slices.Collect(maps.Values(f.opened))
	for record := range strings.SplitSeq(out, "\x00") {
		switch kind, value, _ := strings.Cut(record, " "); {
		case kind == "worktree":
			worktree = value
		case kind == "submodule":
			if !slices.Contains(fetched, path.Join(dir, value)) {
				unknown = append(unknown, printable(value))
			}
		case len(record) <= len("XY ") || len(report.Uncommitted) == maxUncommitted:
		case kind == "stash":
			report.Uncommitted = append(report.Uncommitted, printable(value))
		case worktree == dir:
			report.Uncommitted = append(report.Uncommitted, printable(record[len("XY "):]))
		default:
			report.Uncommitted = append(report.Uncommitted, printable(worktree+"/"+record[len("XY "):]))
		}
	}
	if len(unknown) > 0 {
		report.fail("the host has not checked out these submodules, so nothing of them was fetched: %s", some(unknown))
	}
}
