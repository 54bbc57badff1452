package disk

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// borrowerFile names a helper VM that has the disk of a stopped VM. Such a disk may still be msb's, and so have no record.
const borrowerFile = "borrower"

// File is that of vm's disk, or with a nil vm that of the kept disk.
func (s Store) File(vm *microvm.Sandbox) (string, error) {
	r, found, err := s.load()
	switch {
	case err != nil:
		return "", err
	case found && (vm == nil || s.isOf(vm, r)):
		return s.path(r.File), nil
	case vm == nil:
		return "", errors.New("no disk is kept")
	}
	return s.fileOf(vm)
}

// Lend is BootHelper for a disk that stays its VM's. vm is stopped, or nil. msb lets two VMs boot from one
// disk, so the helper is on record, and each boot of the sandbox removes it first.
func (s Store) Lend(ctx context.Context, vm *microvm.Sandbox, helper msb.NewSandbox) (name string, err error) {
	if err := s.RemoveHelper(ctx); err != nil {
		return "", err
	}
	if helper.RootDiskFile, err = s.File(vm); err != nil {
		return "", err
	}
	name = s.helperName()
	if err := s.Msb.Files().Write(s.path(borrowerFile), []byte(name), 0o600); err != nil {
		return "", err
	}
	return name, s.createHelper(ctx, name, helper)
}

func (s Store) borrower() string {
	name, _ := os.ReadFile(s.path(borrowerFile))
	if !strings.HasPrefix(string(name), s.helperPrefix()) || microvm.CheckObjectName(string(name)) != nil {
		return ""
	}
	return string(name)
}

func (s Store) removeBorrower(ctx context.Context) error {
	name := s.borrower()
	if name == "" {
		return nil
	}
	if err := s.removeVM(ctx, name); err != nil {
		return err
	}
	return s.Msb.Files().Remove(s.path(borrowerFile))
}
