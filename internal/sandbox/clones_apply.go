package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// runningGuest is that of a VM which runs, and whose lock the caller holds.
type runningGuest struct {
	msb     *msb.Client
	sandbox string
}

func (g runningGuest) Run(ctx context.Context, c clone.Command) error {
	command := msb.GuestCommand{Sandbox: g.sandbox, Args: c.Args, Workdir: "/"}
	if c.Root {
		command.User = "root"
	}
	return g.msb.Stream(ctx, command, c.Stdin, c.Stdout, c.Stderr)
}

func samePlaces(a clone.Spec) func(clone.Spec) bool {
	return func(b clone.Spec) bool { return a.Host == b.Host && a.Guest == b.Guest }
}

func (c *change) compareClones(want, have []clone.Spec) {
	for _, wanted := range want {
		if !slices.ContainsFunc(have, func(had clone.Spec) bool { return had.Guest == wanted.Guest }) {
			c.note(true, Live, "a clone is made at %s", wanted.Guest)
		} else {
			c.note(!slices.Contains(have, wanted), Live, "the clone at %s gets another source, and keeps its files", wanted.Guest)
		}
	}
	for _, had := range have {
		c.note(!slices.ContainsFunc(want, func(wanted clone.Spec) bool { return had.Guest == wanted.Guest }), Live, "the clone at %s is fetched for the last time", had.Guest)
	}
}

// changeClones is placeClones for a VM that keeps running.
func (a *applier) changeClones(ctx context.Context) error {
	if slices.Equal(a.record.VM.Boot.Clones, a.spec.Clones) && slices.Equal(a.record.Clones, a.spec.Clones) {
		return nil
	}
	guest, err := a.askGuest(ctx)
	if err == nil {
		err = a.placeClones(ctx)
	}
	if err != nil {
		return err
	}
	a.seed(ctx, guest)
	a.record.VM.Boot.Clones = a.spec.Clones
	return nil
}

// placeClones makes those that the guest lacks, and lets go of those that are no longer asked for.
func (a *applier) placeClones(ctx context.Context) error {
	guest, before := runningGuest{a.msb, a.id.Name}, a.record.destinations(ctx)
	if len(before)+len(a.spec.Clones) == 0 {
		return nil
	}
	a.record.Clones = slices.Concat(a.spec.Clones, a.releaseClones(ctx, guest, before))
	if err := a.save(a.record); err != nil {
		return err
	}
	// A clone inside another needs the outer one to be made first.
	for _, c := range slices.SortedFunc(slices.Values(a.spec.Clones), func(a, b clone.Spec) int { return strings.Compare(a.Guest, b.Guest) }) {
		placed, err := c.Place(ctx, guest)
		if err != nil {
			return fmt.Errorf("%s could not be cloned to %s: %w", c.Host, c.Guest, err)
		}
		a.outcome.Warnings = append(a.outcome.Warnings, placed.Warnings...)
		if !placed.Made && !slices.Contains(before, c) {
			a.warn("%s already holds a repository, which was left as it is. To give it the commits of %s, run: msbtf offer %s", c.Guest, c.Host, a.id.Name)
		}
	}
	return nil
}

// releaseClones fetches those of all that are no longer asked for. It returns those that must stay on
// record, because their last fetch has failed.
func (a *applier) releaseClones(ctx context.Context, guest runningGuest, all []clone.Spec) (unsaved []clone.Spec) {
	dropped := slices.DeleteFunc(slices.Clone(all), func(c clone.Spec) bool { return slices.ContainsFunc(a.spec.Clones, samePlaces(c)) })
	if len(dropped) == 0 {
		return nil
	}
	// All are fetched, because a clone's name on the host can depend on the others.
	reports := lastFetch(ctx, guest, a.id.Name, all)
	for _, c := range dropped {
		saved, failures := describeFetch(slices.DeleteFunc(slices.Clone(reports), func(report clone.Report) bool { return report.Clone != c }))
		a.outcome.Saved = append(a.outcome.Saved, saved...)
		if len(failures) == 0 || a.spec.ForceDestroy {
			a.warn("%s stays on the guest's disk, but is no longer fetched into %s.", c.Guest, c.Host)
			continue
		}
		unsaved = append(unsaved, c)
		a.warn("The last fetch of %s failed, so the clone stays on record. The next change to the sandbox tries again, and its disk does not go before that has worked:\n  %s",
			c.Guest, strings.Join(failures, "\n  "))
	}
	return unsaved
}

// destinations are the clones on record. One whose repository has left the host goes to the
// repository that the Spec now has for its place in the guest.
func (r *record) destinations(ctx context.Context) (clones []clone.Spec) {
	for _, c := range r.Clones {
		at := slices.IndexFunc(r.Spec.Clones, func(wanted clone.Spec) bool { return wanted.Guest == c.Guest })
		if at >= 0 && r.Spec.Clones[at].Host != c.Host && !c.HostIsThere(ctx) {
			c = r.Spec.Clones[at]
		}
		if !slices.ContainsFunc(clones, samePlaces(c)) {
			clones = append(clones, c)
		}
	}
	return clones
}

// saveWork comes before storage with clones is given up.
func (a *applier) saveWork(ctx context.Context) error {
	if a.spec.ForceDestroy || len(a.record.Clones) == 0 {
		return nil
	}
	notes, vm, err := a.rescue(ctx, a.id, a.record, a.vm)
	a.outcome.Saved, a.vm, a.stoppedFirst = append(a.outcome.Saved, notes...), vm, false
	return err
}

// saveLeavingVolumes fetches the clones on volumes that the sandbox gives up, since the same apply may delete those.
func (a *applier) saveLeavingVolumes(ctx context.Context) error {
	leaving := a.record.LeavingVolumes
	if len(leaving) == 0 {
		return nil
	}
	if err := a.saveWork(ctx); err != nil {
		return err
	}
	a.record.LeavingVolumes, a.record.Clones = nil, slices.DeleteFunc(slices.Clone(a.record.Clones), func(c clone.Spec) bool {
		return slices.ContainsFunc(leaving, func(mount microvm.Mount) bool { return lexical.Within(c.Guest, mount.Guest) })
	})
	return a.save(a.record)
}

// attaches reports whether s has a volume at the same place.
func (s Spec) attaches(volume microvm.Mount) bool {
	return slices.ContainsFunc(s.Mounts, func(mount microvm.Mount) bool { return mount.Volume == volume.Volume && mount.Guest == volume.Guest })
}

// lastFetch leaves half of the time to what follows it.
func lastFetch(ctx context.Context, guest runningGuest, sandbox string, clones []clone.Spec) []clone.Report {
	ctx, cancel := halfOf(ctx)
	defer cancel()
	return clone.Fetch(ctx, guest, sandbox, clones, clone.DefaultMaxBytes)
}

// halfOf has half of the time that ctx has left.
func halfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		deadline = time.Now().Add(2 * cleanupTimeout)
	}
	half := time.Until(deadline) / 2
	return context.WithTimeoutCause(ctx, half, fmt.Errorf("it took more than %s", half.Round(time.Second)))
}

// describeFetch says where the work now is, and what of it is only in the guest.
func describeFetch(reports []clone.Report) (saved, unsaved []string) {
	for _, report := range reports {
		if len(report.Saved) > 0 {
			saved = append(saved, fmt.Sprintf("The work in %s is saved in %s, as %s.", report.Guest, report.Host, report.Refs()))
		}
		for _, failure := range report.Failures {
			unsaved = append(unsaved, report.Guest+": "+failure)
		}
	}
	return saved, unsaved
}
