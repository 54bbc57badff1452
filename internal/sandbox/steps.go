package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// do has one case for each step of a plan.
func (a *Apply) do(ctx context.Context, step plan.Step) (err error) {
	switch step {
	case plan.Observe:
		return errObserve
	case plan.PullImage:
		if err := a.boot.findImage(ctx, a.Msb, a.goal, a.plan.Target.Image); err != nil {
			return err
		}
		a.seen.Pulled = true
		return a.lookUpImages(ctx)
	case plan.FindImage:
		return a.boot.findImage(ctx, a.Msb, a.goal, a.plan.Target.Image)
	case plan.CheckStorage:
		return a.Msb.Sandboxes.CheckStorage(ctx, a.Name)
	case plan.PrepareBoot:
		return a.boot.gather(ctx, a.Sandbox, a.goal)
	case plan.Probe:
		return a.probe(ctx)
	case plan.DeferRestart:
		a.deferRestart()
		return nil

	case plan.Resume:
		if err := a.Msb.Sandboxes.Resume(ctx, a.Name); err != nil {
			return fmt.Errorf("the VM is paused, and stays so (%w). Try: msb resume %s", err, a.Name)
		}
		return a.reinspect(ctx)
	case plan.ModifyLive:
		return a.modifyLive(ctx)
	case plan.SetUpGit:
		return a.renewGit(ctx)
	case plan.PlaceClones:
		return a.changeClones(ctx)
	case plan.CopyFiles:
		return a.changeFiles()
	case plan.ShutOff, plan.Stop:
		return a.stop(ctx, a.whyStop())

	case plan.SaveWork:
		// A clone on a volume outlasts a root disk that is gone already.
		if err := a.rescue(ctx, a.Record); !errors.Is(err, errNoDisk) {
			return err
		}
		return nil
	case plan.ForgetClones:
		a.Record.Clones = nil
		return a.Save()
	case plan.SaveVolumes:
		return a.rescue(ctx, a.Record)
	case plan.ForgetVolumes:
		a.Record.ForgetLeavingVolumes()
		return a.Save()

	case plan.RemoveHelper:
		return a.disk().RemoveHelper(ctx)
	case plan.ModifyStopped:
		return a.modifyStopped(ctx)
	case plan.StartVM:
		a.keepRefusals(ctx)
		return a.Msb.Sandboxes.Start(ctx, a.Name, a.boot.secrets)
	case plan.KeepDisk:
		return a.keepDisk()
	case plan.RemoveVM, plan.DiscardVM:
		a.keepRefusals(ctx)
		if err := a.destroyVM(ctx); err != nil {
			return err
		}
		a.VM, a.Record.VM, a.seen.Incomplete = nil, nil, false
		return a.Save()
	case plan.DeleteDisk:
		if a.plan.DiskGone {
			a.Warn(fmt.Sprintf("The VM had to be recreated. Its root disk is %s.", a.plan.Lost))
		}
		return a.disk().Remove(ctx)
	case plan.FitDisk:
		a.boot.rootDisk, err = a.disk().Fit(ctx, a.plan.Target, path.Join("/", cmp.Or(a.goal.Workdir, a.boot.image.Workdir)))
		return err
	case plan.CreateVM:
		return a.createVM(ctx)
	case plan.SetUpGuest:
		return a.setUpGuest(ctx)
	}
	return fmt.Errorf("the plan has the step %q, which no code carries out", step)
}

func (a *Apply) lookUpImages(ctx context.Context) (err error) {
	// The plan reports a disk that cannot be read, once the VM has been stopped.
	root, _ := a.disk().Inspect(a.VM)
	a.seen.Digests, err = a.digestsFor(ctx, a.goal.Image, root)
	return err
}

// reinspect looks again at a VM that must exist and be ours.
func (a *Apply) reinspect(ctx context.Context) error {
	switch err := a.Settle(ctx, a.ID); {
	case err != nil:
		return err
	case a.VM == nil:
		return fmt.Errorf("the sandbox %q was removed during the apply: apply again", a.Name)
	case !a.HasVMOf(a.ID):
		return fmt.Errorf("another VM took the name %q during the apply, and is left alone", a.Name)
	}
	return nil
}

// probe leads to a new plan only on the guest's own word. A guest that merely cannot be asked may be hard at work.
func (a *Apply) probe(ctx context.Context) error {
	err := a.guest().Probe(ctx, a.Record.VM.Boot.ID, a.goal.OnStart, a.goal.DockerDisk > 0)
	a.seen.Ready, a.seen.Unready = err == nil, guest.Answered(err)
	switch {
	case a.seen.Unready:
		return errObserve
	case err != nil:
		return fmt.Errorf("the guest could not be asked if it is ready (%w), so it was left running. Apply again. If it stays so, first run: msb stop --force %s", err, a.Name)
	}
	return nil
}

// deferRestart changes the record, which the failure that follows writes.
func (a *Apply) deferRestart() {
	if boot := a.Record.VM.Boot; boot != nil {
		boot.RestartFor = a.goal.Shape()
	}
}

func (a *Apply) whyStop() string {
	if !a.goal.Enabled {
		return "it is disabled"
	}
	return cmp.Or(a.plan.Why(), "it is to boot again")
}

// stop takes why for the log of events.
func (a *Apply) stop(ctx context.Context, why string) error {
	if a.Record.VM != nil {
		a.Record.VM.Boot = nil
	}
	// A full disk must not keep the VM running, so the stop follows a failed write too.
	saved := a.Save()
	if a.VM == nil || !a.VM.Booted() {
		return saved
	}
	if err := cmp.Or(a.Msb.Sandboxes.Stop(ctx, a.Name), saved); err != nil {
		return err
	}
	a.Journal().Note(journal.Stop, "%s", why)
	return a.reinspect(ctx)
}

func (a *Apply) modifyLive(ctx context.Context) error {
	if _, err := a.features(ctx, a.goal); err != nil {
		return err
	}
	change, boot := a.plan.Modification, a.Record.VM.Boot
	values, err := a.secretValues(ctx, slices.DeleteFunc(slices.Clone(a.goal.Secrets), func(b secret.Binding) bool { return !change.Sets(b.Name) }))
	if err != nil {
		return err
	}
	// Should the call end halfway, these secrets have no known revision.
	maps.DeleteFunc(boot.Secrets, func(name string, _ secret.Revision) bool { return change.Sets(name) })
	if err := a.Save(); err != nil {
		return err
	}
	if err := a.Msb.Sandboxes.Modify(ctx, a.Name, change, values); err != nil {
		if !msb.NeedsRestart(err) {
			return err
		}
		a.deferRestart()
		return errors.New(plan.UnplannedRestart(err.Error()))
	}
	if err := a.reinspect(ctx); err != nil {
		return err
	}
	boot.Secrets = a.goal.SecretRevisions()
	if a.noteDeliveries(); len(change.Set.Secrets)+len(change.RemoveSecrets) > 0 {
		// The old value may have been revoked already.
		a.guest().Reconnect(ctx, 10*time.Second)
	}
	return nil
}

func (a *Apply) modifyStopped(ctx context.Context) error {
	if a.Record.VM.DropPassthrough(a.goal) {
		if err := a.Save(); err != nil {
			return err
		}
	}
	if err := a.Msb.Sandboxes.Modify(ctx, a.Name, microvm.Modification{RemoveSecrets: a.plan.Narrowed}, nil); err != nil {
		return err
	}
	// The report of a VM with no secret does not show whether msb has passthrough hosts, so the plan could not know.
	change := a.plan.Modification
	change.Set.Secrets = slices.DeleteFunc(a.goal.SecretsFor(a.boot.features.SecretOptions), func(use microvm.Secret) bool { return !change.Sets(use.Name) })
	if err := a.Msb.Sandboxes.Modify(ctx, a.Name, change, a.boot.secrets); err != nil {
		return err
	}
	return a.reinspect(ctx)
}

func (a *Apply) keepDisk() error {
	aside, err := a.disk().Take(a.VM, disk.OriginOf(a.Record.VM, a.VM))
	if aside != "" {
		a.Warn(fmt.Sprintf("The VM was made outside Terraform, and its disk is now the sandbox's. The earlier disk stays in %s until a destroy.", aside))
	}
	return err
}

func (a *Apply) createVM(ctx context.Context) error {
	_, err := os.Lstat(a.Msb.Sandboxes.Dir(a.Name))
	a.Record.Creating = errors.Is(err, fs.ErrNotExist)
	if err := a.Save(); err != nil {
		return err
	}
	machine := a.goal.Machine()
	machine.Image = a.plan.Target.Image
	err = a.Msb.Sandboxes.Create(ctx, msb.NewSandbox{
		Name: a.Name, Machine: machine, Settings: a.goal.Settings(a.boot.image.Env, a.boot.features.SecretOptions),
		Passthrough: a.goal.Passed(), Volumes: a.boot.volumes, RootDiskFile: a.boot.rootDisk,
	}, a.boot.secrets)
	if msb.NameTaken(err) {
		a.Record.Creating = false
		return fmt.Errorf("%w\nIf `msb ls` does not list it, it is the directory %s that blocks the name: move that away", err, a.Msb.Sandboxes.Dir(a.Name))
	}
	if err != nil {
		return err
	}
	if err := a.reinspect(ctx); err != nil {
		return err
	}
	a.Record.Creating, a.Record.VM = false, a.goal.RecordOfNew(a.VM, a.boot.image)
	return a.Save()
}
