package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// errNoDisk means that the root disk is gone already.
var errNoDisk = errors.New("its VM is gone, with its root disk")

// rescuer saves the work in a sandbox's clones before their storage goes.
type rescuer struct {
	*Sandbox
	// record is the sandbox's, or a stand-in for a record that is lost.
	record *state.Record
	// unsaved says what is only in the guest.
	unsaved []string
}

// rescue fetches all the work in the clones of a record, and fails unless all of it is on the host.
// If there is any clone, no VM runs afterwards.
func (s *Sandbox) rescue(ctx context.Context, record *state.Record) error {
	if len(record.Clones) == 0 {
		return nil
	}
	r := &rescuer{Sandbox: s, record: record}
	cause := r.fetchAll(ctx)
	if errors.Is(cause, errNoDisk) && len(record.CloneVolumes()) == 0 {
		cause = nil
	}
	cause = cmp.Or(cause, context.Cause(ctx))
	// A guest that hangs can use up all the time, and must still be stopped.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
	defer cancel()
	if err := r.stopAll(ctx); err != nil {
		return errors.Join(cause, fmt.Errorf("its disk is kept, because its VM could not be stopped: %w", err))
	}
	if cause != nil || len(r.unsaved) > 0 {
		return unsavedWork{s.Name, r.unsaved, cause}
	}
	return nil
}

func (r *rescuer) fetchAll(ctx context.Context) error {
	// A kill can leave a VM running whose processes have been ended, and such a VM must not count as active.
	if r.record.VM != nil && r.record.VM.Boot != nil {
		r.record.VM.Boot = nil
		_ = r.Save() // A full disk must not keep a destroy from freeing it, and Save marks its own failure.
	}
	vm, err := r.quietVM(ctx)
	if err != nil {
		return err
	}
	r.fetchFrom(ctx, vm, r.Name)
	earlier, err := r.disk().Displaced(r.VM)
	if err != nil {
		return err
	}
	for _, file := range earlier {
		if err := r.stopAll(ctx); err != nil {
			return err
		}
		if vm, err = r.disk().BootHelper(ctx, r.helper(r.record.Spec.Image, file)); err != nil {
			return fmt.Errorf("no VM could be started from the earlier disk %s: %w", file, err)
		}
		r.fetchFrom(ctx, vm, r.Name+"-earlier")
	}
	return nil
}

func (r *rescuer) fetchFrom(ctx context.Context, vm, namespace string) {
	for _, fetched := range r.fetch(ctx, vm, namespace, r.destinations(r.record)) {
		r.Outcome.Saved, r.unsaved = append(r.Outcome.Saved, fetched.Saved...), append(r.unsaved, fetched.Unsaved...)
	}
}

// stopAll stops the sandbox's VM, and removes its helper.
func (r *rescuer) stopAll(ctx context.Context) (err error) {
	if r.VM != nil {
		err = r.Inspect(ctx)
	}
	if err != nil || (r.VM != nil && !r.VM.Halted()) {
		if err = r.Msb.Sandboxes.Stop(ctx, r.Name); err == nil {
			err = r.Settle(ctx, r.ID)
		}
	}
	// The helper runs the guest's programs too, so it goes whatever has happened to the VM.
	return errors.Join(err, r.disk().RemoveHelper(ctx))
}

// quietVM gives the name of a VM that runs from the sandbox's disk, and in which nothing else runs.
func (r *rescuer) quietVM(ctx context.Context) (string, error) {
	if r.VM != nil && r.VM.Status == microvm.StatusRunning && r.quiesce(ctx) {
		return r.Name, nil
	}
	root, err := r.disk().Inspect(r.VM)
	if err != nil {
		return "", err
	}
	if !root.Exists() {
		return "", errNoDisk
	}
	// Stopping a paused VM would lose what it has in memory.
	if r.VM != nil && r.VM.Status == microvm.StatusPaused && r.mayBoot() && r.Msb.Sandboxes.Resume(ctx, r.Name) == nil && r.quiesce(ctx) {
		return r.Name, nil
	}
	if err := r.stopAll(ctx); err != nil {
		return "", err
	}
	if err := r.Msb.CheckHypervisor(); err != nil {
		return "", err
	}
	if root.Obstacle == "" {
		return r.startHelper(ctx, root)
	}
	return r.Name, r.startOwnVM(ctx, root)
}

func (r *rescuer) quiesce(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, halfTheTime(ctx))
	defer cancel()
	return r.guest().Quiesce(ctx)
}

func (r *rescuer) mayBoot() bool { return r.Records.Goal(r.record.Spec, r.ID.Owner).MayBoot(r.VM) }

// startOwnVM is for a disk that no other VM can have. The VM runs no on_start, and has no secret's value.
func (r *rescuer) startOwnVM(ctx context.Context, root plan.Disk) error {
	switch {
	case r.VM == nil:
		return errors.New(root.Obstacle)
	case !r.mayBoot():
		return fmt.Errorf("its VM has an earlier policy or earlier mounts, so it is not started, and no other VM can have its disk: %s", root.Obstacle)
	}
	values := msb.SecretValues{}
	for _, use := range r.VM.Secrets {
		values[use.Name] = rand.Text()
	}
	err := r.Msb.Sandboxes.Start(ctx, r.Name, values)
	if msb.DiskGone(err) {
		return errNoDisk
	}
	return err
}

// helperOn describes a VM for the sandbox's disk, which needs neither the policy nor the host's mounts.
func (r *rescuer) helperOn(ctx context.Context, root plan.Disk) (helper msb.NewSandbox, err error) {
	digests, err := r.Msb.Images.Digests(ctx)
	if err != nil {
		return helper, err
	}
	image, found := plan.ImageDigests(digests).NameOf(root)
	if !found && digests[image] == "" {
		image = r.record.Spec.Image // Any image that has git will do, since the helper only reads.
	}
	helper = r.helper(image, "")
	helper.Volumes, err = r.Volumes.List(ctx)
	helper.Mounts = slices.DeleteFunc(r.record.CloneVolumes(), func(m microvm.Mount) bool { _, exists := helper.Volumes[m.Volume]; return !exists })
	return helper, err
}

func (r *rescuer) startHelper(ctx context.Context, root plan.Disk) (string, error) {
	helper, err := r.helperOn(ctx, root)
	if err != nil {
		return "", err
	}
	if r.VM != nil {
		if _, err := r.disk().Take(r.VM, disk.OriginOf(r.record.VM, r.VM)); err != nil {
			return "", err
		}
	}
	name, err := r.disk().BootHelper(ctx, helper)
	if err != nil {
		return "", fmt.Errorf("no VM could be started from its disk: %w", err)
	}
	return name, nil
}

// helper describes a VM on a displaced disk's file. With no file, the VM is on the kept disk.
func (r *rescuer) helper(image, file string) msb.NewSandbox {
	return msb.NewSandbox{Machine: microvm.Machine{Image: image}, Settings: microvm.Settings{Memory: r.record.Spec.Memory}, RootDiskFile: file}
}

// unsavedWork is why a disk stays that was to go.
type unsavedWork struct {
	sandbox  string
	failures []string
	cause    error
}

func (u unsavedWork) Unwrap() error { return u.cause }

func (u unsavedWork) Error() string {
	failures := slices.Clone(u.failures)
	if u.cause != nil {
		failures = append(failures, u.cause.Error())
	}
	return fmt.Sprintf(`the work in its clones could not all be saved, so the VM is stopped and its disk is kept:
  %s

Do one of these, and then run this again:
  - If the host's repository has moved, move it back, or correct the host in clones and apply that.
  - If the guest hung or the time ran out, nothing more may be needed, since the next try starts a fresh VM. The sandbox's timeouts give it longer.
  - To look into it, apply the configuration that the sandbox had, which starts it. Then mend the cause in the guest, or fetch more than the limit with: msbtf fetch --max-size SIZE %s
  - To give the work up, set force_destroy = true on the sandbox, and apply that first, because a destroy sees only the state. With enabled = false too, that apply boots nothing`,
		strings.Join(failures, "\n  "), u.sandbox)
}
