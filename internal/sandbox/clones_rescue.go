package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// quiesceTimeout is how long a guest has to end its processes. After that it counts as hung.
const quiesceTimeout = 90 * time.Second

// errNoDisk means that the root disk is gone already.
var errNoDisk = errors.New("its VM is gone, with its root disk")

// rescuer saves the work in a sandbox's clones before their storage goes. It holds the sandbox's lock.
type rescuer struct {
	*Manager
	id     Identity
	record *record
	// vm is nil where the sandbox has none of its own.
	vm *microvm.Sandbox
	// saved says where the work is on the host, and unsaved what is only in the guest.
	saved, unsaved []string
}

// rescue fetches all the work in r's clones, and fails unless all of it is on the host. Either
// way no VM runs afterwards. It returns notes for the user, and the sandbox's VM as it is then.
func (m *Manager) rescue(ctx context.Context, id Identity, r *record, vm *microvm.Sandbox) (notes []string, after *microvm.Sandbox, err error) {
	if r == nil || len(r.Clones) == 0 {
		return nil, vm, nil
	}
	s := &rescuer{Manager: m, id: id, record: r, vm: vm}
	cause := s.fetchAll(ctx)
	if errors.Is(cause, errNoDisk) && len(r.cloneVolumes()) == 0 {
		cause = nil
	}
	cause = cmp.Or(cause, context.Cause(ctx))
	// A guest that hangs can use up all the time, and must still be stopped.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := s.stopAll(ctx); err != nil {
		return s.saved, s.vm, errors.Join(cause, fmt.Errorf("its disk is kept, because its VM could not be stopped: %w", err))
	}
	if cause != nil || len(s.unsaved) > 0 {
		return s.saved, s.vm, unsavedWork{id.Name, s.unsaved, cause}
	}
	return s.saved, s.vm, nil
}

func (s *rescuer) fetchAll(ctx context.Context) error {
	// A kill can leave a VM running whose processes have been ended, and that must not count as active.
	if s.record.VM != nil && s.record.VM.Boot != nil {
		s.record.VM.Boot = nil
		_ = s.save(s.record) // A full disk must not keep a destroy from freeing it, and save marks its own failure.
	}
	name, err := s.runningVM(ctx)
	if err != nil {
		return err
	}
	s.fetch(ctx, name, s.id.Name)
	earlier, err := s.disk(s.id).Displaced(s.vm)
	if err != nil {
		return err
	}
	for _, file := range earlier {
		if err := s.stopAll(ctx); err != nil {
			return err
		}
		if name, err = s.disk(s.id).Visit(ctx, s.helper(s.record.Spec.Image, file)); err != nil {
			return fmt.Errorf("no VM could be started from the earlier disk %s: %w", file, err)
		}
		s.fetch(ctx, name, s.id.Name+"-earlier")
	}
	return nil
}

func (s *rescuer) fetch(ctx context.Context, vm, namespace string) {
	saved, unsaved := describeFetch(lastFetch(ctx, runningGuest{s.msb, vm}, namespace, s.record.destinations(ctx)))
	s.saved, s.unsaved = append(s.saved, saved...), append(s.unsaved, unsaved...)
}

// stopAll stops the sandbox's VM, and removes its helper.
func (s *rescuer) stopAll(ctx context.Context) (err error) {
	if s.vm != nil {
		s.vm, err = s.msb.InspectSandbox(ctx, s.id.Name)
	}
	if err != nil || (s.vm != nil && !isHalted(s.vm)) {
		if err = s.msb.StopSandbox(ctx, s.id.Name); err == nil {
			s.vm, err = s.settled(ctx, s.id, s.record)
		}
	}
	// The helper runs the guest's programs too, so it goes whatever has happened to the VM.
	return errors.Join(err, s.disk(s.id).RemoveHelper(ctx))
}

// runningVM gives the name of a VM that runs from the sandbox's disk, and in which nothing else runs.
func (s *rescuer) runningVM(ctx context.Context) (string, error) {
	if s.vm != nil && s.vm.Status == microvm.StatusRunning && s.quiesce(ctx) {
		return s.vm.Name, nil
	}
	store := s.disk(s.id)
	root, err := store.Inspect(s.vm)
	if err != nil {
		return "", err
	}
	if !root.Exists() {
		return "", errNoDisk
	}
	// Stopping a paused VM would lose what it has in memory.
	if s.vm != nil && s.vm.Status == microvm.StatusPaused && !s.hasOutdatedAccess() && s.msb.ResumeSandbox(ctx, s.vm.Name) == nil && s.quiesce(ctx) {
		return s.vm.Name, nil
	}
	if err := s.stopAll(ctx); err != nil {
		return "", err
	}
	if err := s.msb.CheckHypervisor(); err != nil {
		return "", err
	}
	if root.Obstacle == "" {
		return s.startHelper(ctx, root)
	}
	return s.startOwnVM(ctx, root)
}

// quiesce reports whether the guest has ended its processes.
func (s *rescuer) quiesce(ctx context.Context) bool {
	ctx, cancel := halfOf(ctx)
	defer cancel()
	command := guestScript(s.vm.Name, "quiesce")
	command.User, command.Workdir = "root", "/"
	out, err := s.inGuest(ctx, command, quiesceTimeout)
	return err == nil && out == "quiet\n"
}

func (s *rescuer) hasOutdatedAccess() bool {
	want := s.machine(s.record.Spec)
	return widerNetwork(s.vm.Network, want.Network) || widerMounts(s.vm.Mounts, want.Mounts)
}

// startOwnVM is for a disk that no other VM can have. It runs no on_start, and has no secret's value.
func (s *rescuer) startOwnVM(ctx context.Context, root disk.Facts) (string, error) {
	switch {
	case s.vm == nil:
		return "", errors.New(root.Obstacle)
	case s.hasOutdatedAccess():
		return "", fmt.Errorf("its VM has an earlier policy or earlier mounts, so it is not started, and no other VM can have its disk: %s", root.Obstacle)
	}
	values := msb.SecretValues{}
	for _, use := range s.vm.Secrets {
		values[use.Name] = rand.Text()
	}
	err := s.msb.StartSandbox(ctx, s.vm.Name, values)
	if msb.DiskGone(err) {
		err = errNoDisk
	}
	return s.vm.Name, err
}

// startHelper boots a helper VM, which needs neither the policy nor the host's mounts.
func (s *rescuer) startHelper(ctx context.Context, root disk.Facts) (string, error) {
	store := s.disk(s.id)
	digests, err := s.msb.ImageDigests(ctx)
	if err != nil {
		return "", err
	}
	image := root.Image
	if name, found := imageDigests(digests).nameOf(root); found {
		image = name
	} else if digests[image] == "" {
		image = s.record.Spec.Image // Any image that has git will do, since the helper only reads.
	}
	helper := s.helper(image, "")
	if helper.Volumes, err = s.Volumes.List(ctx); err != nil {
		return "", err
	}
	helper.Mounts = slices.DeleteFunc(s.record.cloneVolumes(), func(mount microvm.Mount) bool { _, exists := helper.Volumes[mount.Volume]; return !exists })
	if s.vm != nil {
		if _, err := store.Take(s.vm, diskOrigin(s.record.VM, s.vm)); err != nil {
			return "", err
		}
	}
	name, err := store.Visit(ctx, helper)
	if err != nil {
		return "", fmt.Errorf("no VM could be started from its disk: %w", err)
	}
	return name, nil
}

// helper is a VM on a disk's file, or with none on the kept disk.
func (s *rescuer) helper(image, file string) msb.NewSandbox {
	return msb.NewSandbox{Machine: microvm.Machine{Image: image}, Settings: microvm.Settings{Memory: s.record.Spec.Memory}, RootDiskFile: file}
}

// cloneVolumes are the volumes that hold a clone on record.
func (r *record) cloneVolumes() []microvm.Mount {
	var found []microvm.Mount
	for _, mount := range slices.Concat(r.LeavingVolumes, r.Spec.Mounts) {
		holds := slices.ContainsFunc(r.Clones, func(c clone.Spec) bool { return lexical.Within(c.Guest, mount.Guest) })
		if mount.Volume != "" && holds && !slices.ContainsFunc(found, func(other microvm.Mount) bool { return other.Guest == mount.Guest }) {
			found = append(found, mount)
		}
	}
	return found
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
