package disk

import (
	"errors"
	"io/fs"
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

// OriginNow is what the disk of vm, or with a nil vm the kept disk, was written on. pruning means that it fits no image.
func (s Store) OriginNow(known *plan.VMRecord, vm *microvm.Sandbox) (origin Origin, pruning bool, err error) {
	r, found, err := s.load()
	if found && (vm == nil || (s.isOf(vm, r) && (r.Pruning || !r.isOn(vm.Image, vm.ImageDigest)))) {
		return r.Origin, r.Pruning, nil
	}
	if vm == nil {
		return origin, false, err
	}
	return OriginOf(known, vm), false, err
}

// Replace makes file the kept disk. No VM may have the old disk, which stays at aside until a destroy.
func (s Store) Replace(file string, origin Origin, pruning bool) (aside string, err error) {
	old, found, err := s.load()
	if err != nil {
		return "", err
	}
	// A second name keeps the old disk the sandbox's until the record is written.
	if found && msb.FileSize(s.path(old.File)) > 0 {
		aside = s.path(asidePrefix + old.File)
		if err := os.Link(s.path(old.File), aside); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	if err := s.adopt(file, record{Origin: origin, Pruning: pruning}); err != nil {
		return aside, err
	}
	return aside, s.pin(origin.Digest)
}
