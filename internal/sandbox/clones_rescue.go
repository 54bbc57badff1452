package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// rescue fetches what is committed on a disk that is about to go. vm may be nil.
// It gives the VM as it is afterwards, or an error if it was interrupted: the disk then stays.
func (m *Manager) rescue(ctx context.Context, id Identity, r *record, vm *msb.Sandbox) (warnings []string, after *msb.Sandbox, err error) {
	if r == nil || len(r.Clones) == 0 {
		return nil, vm, nil
	}
	if name, err := m.wake(ctx, id, r, vm); err != nil {
		paths := Spec{Clones: r.Clones}.ClonePaths()
		warnings = []string{fmt.Sprintf("Nothing could be fetched from %s, because its VM could not be started: %v.", strings.Join(paths, " and "), err)}
	} else {
		warnings = describeFetch(lastFetch(ctx, runningGuest{m.msb, name}, id.Name, r.Clones), "was not saved")
	}
	if vm != nil {
		vm, err = m.settled(ctx, id, r)
	}
	return warnings, vm, cmp.Or(context.Cause(ctx), err, m.disk(id).RemoveHelper(ctx))
}

// wake gives the name of a VM that runs from the sandbox's disk. One that it boots has no
// on_start and no secret's value, and nothing that the last apply took away.
func (m *Manager) wake(ctx context.Context, id Identity, r *record, vm *msb.Sandbox) (string, error) {
	if vm != nil && vm.Status == msb.StatusRunning {
		return vm.Name, nil
	}
	ctx, cancel := halfOf(ctx, rescueTimeout)
	defer cancel()
	root, err := m.disk(id).Inspect(vm)
	if err := cmp.Or(err, m.msb.CheckHypervisor()); err != nil {
		return "", err
	}
	switch want := m.machine(r.Spec); {
	case root.Size > 0 && root.Obstacle == "":
		return m.visit(ctx, id, r, vm, root.Image)
	case vm == nil:
		return "", errors.New(cmp.Or(root.Obstacle, "it is gone, with its disk"))
	case widerNetwork(vm.Network, want.Network) || widerMounts(vm.Mounts, want.Mounts):
		return "", errors.New("it has an earlier policy or earlier mounts")
	case vm.Status == msb.StatusPaused:
		return vm.Name, m.msb.ResumeSandbox(ctx, vm.Name)
	}
	// Should the destroy end here, this boot must not count as one of an apply.
	if r.VM != nil {
		r.VM.Boot = nil
	}
	if err := m.save(r); err != nil {
		return "", err
	}
	values := msb.SecretValues{}
	for _, use := range vm.Secrets {
		values[use.Name] = rand.Text()
	}
	return vm.Name, m.msb.StartSandbox(ctx, vm.Name, values)
}

// visit boots a helper VM, which needs neither the policy nor the host's mounts.
func (m *Manager) visit(ctx context.Context, id Identity, r *record, vm *msb.Sandbox, image string) (string, error) {
	store := m.disk(id)
	if vm != nil {
		if isBooted(vm) {
			if err := m.msb.StopSandbox(ctx, vm.Name); err != nil {
				return "", err
			}
		}
		if _, err := store.Take(vm, r.Spec.diskOrigin(r.VM, vm)); err != nil {
			return "", err
		}
	}
	defaults, err := m.msb.DefaultsOf(ctx, image)
	if err != nil {
		return "", err
	}
	if defaults == nil {
		image = r.Spec.Image // A disabled sandbox does not keep its old image in the store.
	}
	helper := msb.NewSandbox{Machine: msb.Machine{Image: image}, Settings: msb.Settings{Memory: r.Spec.Memory}}
	if helper.Volumes, err = m.Volumes.List(ctx); err != nil {
		return "", err
	}
	for _, mount := range r.Spec.Mounts {
		_, exists := helper.Volumes[mount.Volume]
		if exists && slices.ContainsFunc(r.Clones, func(c clone.Spec) bool { return hostfile.Within(c.Guest, mount.Guest) }) {
			helper.Mounts = append(helper.Mounts, mount)
		}
	}
	return store.Visit(ctx, helper)
}
