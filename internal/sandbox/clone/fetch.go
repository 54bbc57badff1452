package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/docker/go-units"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	// DefaultMaxBytes is how much a guest may send in one fetch.
	DefaultMaxBytes = 2 << 30
	maxBranches     = 1000
	// maxOtherRefs is for the tags, the stashes and the other refs of one repository, each.
	maxOtherRefs = 10_000
	// maxRepositories is for the repositories that the guest names in one fetch.
	maxRepositories = 500
)

// fetcher is one fetch from one guest.
type fetcher struct {
	guest   Guest
	sandbox string
	// left is what the guest may still send.
	left    int64
	tooMuch error
	sources []*source
	// named counts the repositories that the guest has named.
	named int
}

// source is one repository of the guest's, and the place on the host that its work goes to.
type source struct {
	dir       string
	host      *repository
	namespace string
	// submodules are the host's repositories for those inside this one, by their paths in it.
	submodules map[string]*repository
	// foreign means that the host has no repository for it, so that host is that of the clone around it.
	foreign bool
	// id is the guest's name for the repository, and empty where it has none.
	id string
	// shared gives the type of each object that the host is known to have whole.
	shared map[string]string
	// before is what earlier fetches left in the namespace.
	before map[string]string
	// listed means that the guest has answered for its refs within the limit, so that its files are worth asking for.
	listed bool
	report Report
}

// Fetch brings all that git could hold of a sandbox's clones into the host's repositories, as refs
// below msb/SANDBOX. It saves all that it can until ctx ends. It changes nothing in the guest, and
// no other ref, no file and no setting on the host. The work is safe if no report has a failure.
func Fetch(ctx context.Context, guest Guest, sandbox string, clones []spec.Clone, maxBytes int64) []Report {
	f := &fetcher{
		guest: guest, sandbox: escape(sandbox), left: maxBytes,
		tooMuch: fmt.Errorf("the guest sent more than the limit of %s", units.BytesSize(float64(maxBytes))),
	}
	for _, c := range clones {
		if r, err := open(ctx, c.Host); err != nil {
			missing := &source{dir: c.Guest, report: newReport(Spec(c), c.Host, c.Guest)}
			missing.report.fail("nothing was fetched: %v", err)
			f.sources = append(f.sources, missing)
		} else {
			f.fetchTree(ctx, &source{dir: c.Guest, host: r, report: newReport(Spec(c), c.Host, c.Guest)}, c.Ref)
		}
	}
	// Commits come first, since the files of a large or hostile checkout can take all the time.
	// The list grows as the guest names the repositories inside each.
	for i := 0; i < len(f.sources); i++ {
		if s := f.sources[i]; s.listed {
			f.fetchNested(ctx, s, f.fetchFiles(ctx, s))
		}
	}
	var reports []Report
	for _, s := range f.sources {
		if !s.report.isEmpty() || s.dir == s.report.Clone.Guest {
			reports = append(reports, s.report)
		}
	}
	return reports
}

// fetchTree fetches the refs of a repository and its submodules. The host's commits say which of
// the host's repositories those go to, and never the guest.
func (f *fetcher) fetchTree(ctx context.Context, s *source, ref string) {
	has, err := list(ctx, f.guest, s.dir, s.host.format)
	f.fetchRefs(ctx, s, has, err)
	at, err := s.host.resolve(ctx, ref)
	if err != nil {
		at, _ = s.host.resolve(ctx, "")
	}
	// A submodule that is passed over here is fetched later, as a foreign repository.
	submodules, _ := s.host.submodules(ctx, at.commit)
	s.submodules = map[string]*repository{}
	for _, sub := range submodules {
		if dir := path.Join(s.dir, sub.path); sub.repository != nil && s.id != "" {
			s.submodules[sub.path] = sub.repository
			f.fetchTree(ctx, &source{dir: dir, host: sub.repository, report: newReport(s.report.Clone, sub.dir, dir)}, "")
		}
	}
}

// fetchNested fetches the refs of the repositories inside outer that are new to this fetch.
func (f *fetcher) fetchNested(ctx context.Context, outer *source, all []nested) {
	for _, inner := range all {
		if slices.ContainsFunc(f.sources, func(s *source) bool { return s.dir == inner.dir }) {
			continue
		}
		if f.named++; f.named > maxRepositories {
			outer.report.fail("only %d of the repositories inside it were fetched: delete some in the guest, or have git ignore them", maxRepositories)
			return
		}
		s := &source{dir: inner.dir, host: outer.submodules[inner.below]}
		if s.host == nil {
			s.host, s.foreign = outer.host, true
		}
		s.report = newReport(outer.report.Clone, s.host.dir, s.dir)
		has, err := list(ctx, f.guest, s.dir, s.host.format)
		// A worktree is fetched with its repository.
		if err != nil || !slices.ContainsFunc(f.sources, func(known *source) bool { return known.id == has.repository }) {
			f.fetchRefs(ctx, s, has, err)
		}
	}
}

// fetchRefs adds a source, and brings what the guest has listed of it.
func (f *fetcher) fetchRefs(ctx context.Context, s *source, has listing, err error) {
	s.id, s.namespace = has.repository, f.sandbox
	if slices.ContainsFunc(f.sources, func(other *source) bool { return other.host != nil && other.host.common == s.host.common }) {
		s.namespace += "@" + flat(s.dir[1:])
	}
	f.sources = append(f.sources, s)
	// Without a repository there are no refs, but there may be files.
	if err == nil || errors.Is(err, errNoClone) {
		err = f.bringRefs(ctx, s, has)
	}
	if err != nil {
		s.report.fail("nothing was fetched: %v", err)
	}
}

func (f *fetcher) bringRefs(ctx context.Context, s *source, has listing) (err error) {
	if s.before, err = s.host.refsBelow(ctx, tracking+s.namespace+"/"); err != nil {
		return err
	}
	if s.shared, err = s.host.whole(ctx, slices.AppendSeq(has.ids(), maps.Values(s.before))); err != nil {
		return err
	}
	tips, err := s.wanted(ctx, has)
	if err != nil {
		return err
	}
	s.listed = true
	var saved []tip
	rejected := map[string][]string{}
	var bring func(tips []tip)
	bring = func(tips []tip) {
		err := f.pull(ctx, s, tips)
		// One bad branch must not cost the others.
		if isRefusal(err) && len(tips) > 1 {
			bring(tips[:len(tips)/2])
			bring(tips[len(tips)/2:])
			return
		}
		s.listed = s.listed && !errors.Is(err, f.tooMuch)
		for _, t := range tips {
			if t.fits(s.shared[t.id]) {
				saved = append(saved, t)
			} else {
				rejected[fmt.Sprint(err)] = append(rejected[fmt.Sprint(err)], t.name)
			}
		}
	}
	bring(tips)
	for _, why := range slices.Sorted(maps.Keys(rejected)) {
		s.report.fail("%s could not be fetched: %s", some(rejected[why]), why)
	}
	if len(rejected) > 0 && len(has.boundary) > 0 {
		s.report.fail("its history is shallow, and the host may lack the rest: run `git fetch --unshallow` there")
	}
	for i := range has.stashes {
		s.report.noteUncommitted(fmt.Sprintf("stash@{%d}", i))
	}
	return s.track(ctx, saved, nil)
}

// wanted gives the tips that are the guest's work, under their names on the host.
func (s *source) wanted(ctx context.Context, has listing) ([]tip, error) {
	hostTags, err := s.host.refsBelow(ctx, "refs/tags/")
	has.tags = slices.DeleteFunc(has.tags, func(t tip) bool { return hostTags[t.name] == t.id })
	// The host's repository must not fill up with the history of all that the agent has cloned to read.
	if s.foreign {
		isPushed := func(t tip) bool { return has.pushed[t.id] }
		has.branches, has.tags = slices.DeleteFunc(has.branches, isPushed), slices.DeleteFunc(has.tags, isPushed)
	}
	if count := len(has.branches) + len(has.detached); count > maxBranches {
		s.report.fail("only %d of its %d branches were fetched: delete some in the guest", maxBranches, count)
		has.detached = has.detached[:min(len(has.detached), maxBranches/10)]
		has.branches = has.branches[:min(len(has.branches), maxBranches-len(has.detached))]
	}
	has.tags, has.stashes = firstOf(has.tags, "tags", &s.report), firstOf(has.stashes, "stashes", &s.report)
	has.otherRefs = firstOf(has.otherRefs, "other refs", &s.report)
	return hostNames(has), err
}

func firstOf[T tip | string](all []T, what string, report *Report) []T {
	if len(all) > maxOtherRefs {
		report.fail("only %d of its %d %s were fetched: delete some in the guest", maxOtherRefs, len(all), what)
	}
	return all[:min(len(all), maxOtherRefs)]
}

// pull gets those of tips that the host lacks.
func (f *fetcher) pull(ctx context.Context, s *source, tips []tip) error {
	return s.receive(ctx, func(out io.Writer) ([]tip, error) {
		missing := s.lacking(tips)
		if len(missing) == 0 {
			return nil, nil
		}
		pack := script("pack", s.dir)
		pack.Stdin = asLines(slices.Concat(idsOf(missing), []string{""}, slices.Sorted(maps.Keys(s.shared))))
		return missing, f.capture(ctx, pack, out)
	})
}

// capture counts a command's output against the limit of the fetch.
func (f *fetcher) capture(ctx context.Context, command Command, out io.Writer) error {
	return capture(ctx, f.guest, command, limited{out: out, left: &f.left, tooMuch: f.tooMuch})
}

func (s *source) lacking(tips []tip) []tip {
	return slices.DeleteFunc(slices.Clone(tips), func(t tip) bool { return t.fits(s.shared[t.id]) })
}

// receive imports a pack, and notes that the host now has its tips.
func (s *source) receive(ctx context.Context, write func(io.Writer) ([]tip, error)) error {
	kinds, err := s.host.importPack(ctx, write)
	maps.Copy(s.shared, kinds)
	return err
}

// track makes the refs for tips, which the host has.
func (s *source) track(ctx context.Context, tips []tip, outdated []string) error {
	updates, err := s.host.track(ctx, s.namespace, s.before, tips, outdated)
	if err != nil {
		return err
	}
	s.report.Updates = append(s.report.Updates, updates...)
	for _, t := range tips {
		s.report.Saved = append(s.report.Saved, Update{Ref: tracking + s.namespace + "/" + t.name}.Name())
	}
	return nil
}
