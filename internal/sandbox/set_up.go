package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// setUpGuest does everything that stands between a booted VM and a usable sandbox.
func (a *Apply) setUpGuest(ctx context.Context) error {
	if err := a.checkBooted(ctx); err != nil {
		return err
	}
	g := a.guest()
	facts, err := g.Greet(ctx, a.VM.Workdir)
	if err != nil {
		return err
	}
	if err := g.HandOverVolumes(ctx, facts, a.goal.Spec); err != nil {
		return err
	}
	author := a.author(a.goal.Spec)
	if settings := spec.GitSettings(author, a.goal.SecretUses()); settings != "" || facts.HasGitSettings() {
		if err := a.warnOrFail(g.SetUpGit(ctx, settings)); err != nil {
			return err
		}
	}
	own, err := a.placeClones(ctx)
	if err != nil {
		return err
	}
	if (cmp.Or(author.Name, own.Name) == "" || cmp.Or(author.Email, own.Email) == "") && a.plan.Cost == plan.Recreate && facts.HasGit() {
		a.Warn(`git in the guest cannot commit, because it has no name or address, and this machine's git has none to give. Set git = { name = "...", email = "..." }.`)
	}
	// The disk still has the files of the last apply, and only an apply may bring newer ones.
	if !a.again {
		if err := a.copyFiles(); err != nil {
			return err
		}
	}
	if err := a.warnOrFail(g.SetUpTrust(ctx)); err != nil {
		return err
	}
	if a.goal.DockerDisk > 0 {
		if err := g.StartDocker(ctx, facts, a.VM.Image); err != nil {
			return err
		}
	}
	a.Warn(g.Seed(ctx, facts, a.goal.Clones))
	for _, command := range a.goal.OnStart {
		if err := g.Start(ctx, facts.BootID, command, a.goal.Passed()); err != nil {
			return err
		}
	}
	a.Record.VM.Boot, a.Record.HostBoot = a.goal.RecordOfBoot(facts.BootID), a.HostBoot
	a.noteDeliveries()
	a.Journal().Note(journal.Boot, "on the image %s", a.VM.Image)
	return a.reinspect(ctx)
}

func (s *Sandbox) warnOrFail(warning string, err error) error {
	s.Warn(warning)
	return err
}

func (s *Sandbox) author(wanted spec.Spec) spec.GitIdentity {
	return s.Ask(Need{Author: cmp.Or(wanted.Git, &spec.GitIdentity{})}).Author
}

// checkBooted makes sure that nothing is started in a VM that msb has set up otherwise than it was asked to.
func (a *Apply) checkBooted(ctx context.Context) error {
	if a.VM.Status != microvm.StatusRunning {
		if err := a.reinspect(ctx); err != nil {
			return err
		}
	}
	if a.VM.Status != microvm.StatusRunning {
		return fmt.Errorf("the VM is %s right after its boot. See why with: msb logs %s --source system", a.VM.Status, a.Name)
	}
	if cost, why := plan.Differences(a.goal, a.Record.VM, a.VM); cost == plan.Recreate {
		return errors.Join(fmt.Errorf("msb did not make the VM as it was asked to, so it was stopped: %s. Look for overriding defaults in msb's config.json", why), a.stop(ctx, why))
	}
	return nil
}

// renewGit gives a running guest new settings for git.
func (a *Apply) renewGit(ctx context.Context) error {
	// Should the call end halfway, git has no known settings.
	a.Record.VM.Boot.Git = state.Interrupted
	if err := a.Save(); err != nil {
		return err
	}
	if err := a.warnOrFail(a.guest().SetUpGit(ctx, spec.GitSettings(a.author(a.goal.Spec), a.goal.SecretUses()))); err != nil {
		return err
	}
	a.Record.VM.Boot.Git = a.goal.GitRevision()
	return nil
}

// changeClones is placeClones for a guest that keeps running.
func (a *Apply) changeClones(ctx context.Context) error {
	facts, err := a.guest().Greet(ctx, a.VM.Workdir)
	if err != nil {
		return err
	}
	if _, err := a.placeClones(ctx); err != nil {
		return err
	}
	a.Warn(a.guest().Seed(ctx, facts, a.goal.Clones))
	a.Record.VM.Boot.Clones = a.goal.Clones
	return nil
}

// copyFiles is on record first, so that a later apply removes the copies of files that are no longer asked for.
func (a *Apply) copyFiles() error {
	if len(a.goal.Files) == 0 && !a.Record.HasFiles {
		return nil
	}
	a.Record.HasFiles = true
	if err := a.Save(); err != nil {
		return err
	}
	copied := a.Ask(Need{Files: &Files{a.goal.Files}})
	if a.Warn(copied.Warnings...); copied.Error != "" {
		return fmt.Errorf("the files could not be copied into the guest: %w", copied.err())
	}
	a.Record.HasFiles = len(a.goal.Files) > 0
	return nil
}

// changeFiles is copyFiles for a guest that keeps running.
func (a *Apply) changeFiles() error {
	// Should the copy end halfway, no file is known to be up to date.
	boot := a.Record.VM.Boot
	boot.Files = slices.Concat(boot.Files, a.goal.Files)
	for i := range boot.Files {
		boot.Files[i].Digest = ""
	}
	slices.SortFunc(boot.Files, func(a, b spec.File) int { return strings.Compare(a.Guest, b.Guest) })
	boot.Files = slices.Compact(boot.Files)
	if err := a.copyFiles(); err != nil {
		return err
	}
	boot.Files = a.goal.Files
	return nil
}

// placeClones makes the clones that the guest lacks, and lets go of the clones that are no longer asked for.
// author is one that a clone's repository has of its own.
func (a *Apply) placeClones(ctx context.Context) (author spec.GitIdentity, err error) {
	before := a.destinations(a.Record)
	if len(before)+len(a.goal.Clones) == 0 {
		return author, nil
	}
	a.Record.Clones = slices.Concat(a.goal.Clones, a.releaseClones(ctx, before))
	if err := a.Save(); err != nil {
		return author, err
	}
	// A clone can lie inside another clone, which must then be made first. Sorting by path gives that order.
	for _, c := range slices.SortedFunc(slices.Values(a.goal.Clones), func(a, b spec.Clone) int { return strings.Compare(a.Guest, b.Guest) }) {
		placed := a.Ask(Need{Place: &Place{c, *cmp.Or(a.goal.Git, &spec.GitIdentity{})}})
		if err := placed.err(); err != nil {
			return author, fmt.Errorf("%s could not be cloned to %s: %w", c.Host, c.Guest, err)
		}
		author = cmp.Or(author, placed.Author)
		if a.Warn(placed.Warnings...); !placed.Made && !slices.Contains(before, c) {
			a.Warn(fmt.Sprintf("%s already holds a repository, which was left as it is. To give it the commits of %s, run: msbtf offer %s", c.Guest, c.Host, a.Name))
		}
	}
	return author, nil
}

// releaseClones fetches the clones that are no longer asked for. It returns those whose last fetch has
// failed, which must stay on record.
func (a *Apply) releaseClones(ctx context.Context, all []spec.Clone) (unsaved []spec.Clone) {
	dropped := slices.DeleteFunc(slices.Clone(all), func(c spec.Clone) bool { return slices.ContainsFunc(a.goal.Clones, c.SamePlaces) })
	if len(dropped) == 0 {
		return nil
	}
	// The names of a clone's refs on the host can depend on the other clones, so all are fetched.
	fetched := a.fetch(ctx, a.Name, a.Name, all)
	for _, c := range dropped {
		var failures []string
		for _, f := range fetched {
			if f.Clone == c {
				a.Outcome.Saved, failures = append(a.Outcome.Saved, f.Saved...), append(failures, f.Unsaved...)
			}
		}
		if len(failures) == 0 || a.goal.ForceDestroy {
			a.Warn(fmt.Sprintf("%s stays on the guest's disk, but is no longer fetched into %s.", c.Guest, c.Host))
			continue
		}
		unsaved = append(unsaved, c)
		a.Warn(fmt.Sprintf("The last fetch of %s failed, so the clone stays on record. The next change to the sandbox tries again, and its disk does not go before that has worked:\n  %s",
			c.Guest, strings.Join(failures, "\n  ")))
	}
	return unsaved
}
