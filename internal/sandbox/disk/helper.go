package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const (
	helperMemory microvm.MiB = 512
	// msb only grows disks. helperDisk is the least that msb formats, so every size that a user asks for is larger than the helper's.
	helperDisk microvm.MiB = 128
)

// startHelper boots a VM that has no network and no secret. The VM is on record first, so that a kill leaves no stray VM.
func (s Store) startHelper(ctx context.Context, r *record, vm msb.NewSandbox) error {
	r.Helper = s.helperName()
	if err := s.save(*r); err != nil {
		return err
	}
	return s.createHelper(ctx, r.Helper, vm)
}

func (s Store) helperPrefix() string { return fmt.Sprintf("%.100s-disk-", s.Sandbox) }

func (s Store) helperName() string { return fmt.Sprintf("%s%.8s", s.helperPrefix(), claim.NewHolder()) }

func (s Store) createHelper(ctx context.Context, name string, vm msb.NewSandbox) error {
	vm.Name, vm.Settings = name, s.Msb.WithOverrides(microvm.Settings{CPUs: 1, Memory: cmp.Or(vm.Memory, helperMemory), RootDisk: helperDisk, Workdir: "/"})
	return s.Msb.Sandboxes.Create(ctx, vm, nil)
}

// BootHelper boots a helper VM from the kept disk, or from a displaced disk that vm names, and gives the
// helper's name. Of vm's settings, only the memory counts. The caller must call RemoveHelper.
func (s Store) BootHelper(ctx context.Context, vm msb.NewSandbox) (name string, err error) {
	if err := s.RemoveHelper(ctx); err != nil {
		return "", err
	}
	r, found, err := s.load()
	if !found {
		return "", cmp.Or(err, errors.New("no disk is kept"))
	}
	vm.RootDiskFile = cmp.Or(vm.RootDiskFile, s.path(r.File))
	err = s.startHelper(ctx, &r, vm)
	return r.Helper, err
}

// RemoveHelper ends the helper VM, if there is one.
func (s Store) RemoveHelper(ctx context.Context) error {
	if err := s.removeBorrower(ctx); err != nil {
		return err
	}
	r, _, err := s.load()
	if r.Helper == "" {
		return err
	}
	if err := s.removeVM(ctx, r.Helper); err != nil {
		return err
	}
	r.Helper = ""
	_ = s.save(r) // A destroy must work on a full disk, and the name is never used again.
	return nil
}

func (s Store) removeVM(ctx context.Context, helper string) error {
	vm, err := s.Msb.Sandboxes.Inspect(ctx, helper)
	if vm != nil && !vm.Halted() {
		err = s.Msb.Sandboxes.Stop(ctx, helper)
	}
	if vm != nil && err == nil {
		err = s.Msb.Sandboxes.Remove(ctx, helper)
	}
	if err == nil {
		err = os.RemoveAll(s.Msb.Sandboxes.Dir(helper))
	}
	if err != nil {
		return fmt.Errorf("the helper VM %s could not be removed: %w", helper, err)
	}
	return nil
}
