package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// rescueTimeout is for the last fetch from a clone that is about to go.
const rescueTimeout = 5 * time.Minute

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
	guest, before := runningGuest{a.msb, a.id.Name}, a.record.Clones
	if len(before)+len(a.spec.Clones) == 0 {
		return nil
	}
	dropped := slices.DeleteFunc(slices.Clone(before), func(c clone.Spec) bool { return slices.ContainsFunc(a.spec.Clones, samePlaces(c)) })
	if len(dropped) > 0 {
		// All are fetched, because a clone's name on the host can depend on the others.
		reports := lastFetch(ctx, guest, a.id.Name, before)
		for _, c := range dropped {
			a.warn("%s stays on the guest's disk, but is no longer fetched into %s.", c.Guest, c.Host)
		}
		a.outcome.Warnings = append(a.outcome.Warnings, describeFetch(reports, "is only in the guest")...)
	}
	a.record.Clones = a.spec.Clones
	if err := a.save(a.record); err != nil {
		return err
	}
	// One inside another comes after it.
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

// lastFetch leaves at least half of the time to what follows it.
func lastFetch(ctx context.Context, guest runningGuest, sandbox string, clones []clone.Spec) []clone.Report {
	ctx, cancel := halfOf(ctx, rescueTimeout)
	defer cancel()
	return clone.Fetch(ctx, guest, sandbox, clones, clone.DefaultMaxBytes)
}

func halfOf(ctx context.Context, most time.Duration) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		most = min(most, time.Until(deadline)/2)
	}
	return context.WithTimeoutCause(ctx, most, fmt.Errorf("it took more than %s", most.Round(time.Second)))
}

func describeFetch(reports []clone.Report, fate string) (warnings []string) {
	for _, report := range reports {
		if len(report.Updates) > 0 {
			warnings = append(warnings, fmt.Sprintf("The commits in %s were fetched into %s: %s.", report.Guest, report.Host, report.Refs()))
		}
		if unsaved := report.Unsaved(); len(unsaved) > 0 {
			warnings = append(warnings, fmt.Sprintf("Some of the work in %s %s:\n  %s", report.Guest, fate, strings.Join(unsaved, "\n  ")))
		}
	}
	return warnings
}
