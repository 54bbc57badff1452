// Package disk keeps a sandbox's root disk while its VM is replaced.
//
// The disk holds all that the guest has changed in its image. msb removes it with the first VM,
// so it is linked into a directory of ours before that, and every later VM boots from there.
// Nothing is copied, and the host never reads what is on it.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	continuity "github.com/containerd/continuity/fs"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	recordName = "disk.json"
	keptPrefix = "root-"
	// asidePrefix marks a kept disk that a VM made by hand has displaced. Only Remove deletes it.
	asidePrefix = "earlier-"
)

// Store is the kept disk of one sandbox. The caller holds that sandbox's name and its lock.
type Store struct {
	Msb            *msb.Client
	Sandbox, Owner string
}

// Origin is what a disk was written on.
type Origin struct {
	Image string `json:"image"`
	// Digest is that of Image. It is empty where msb has not reported one.
	Digest  string `json:"digest,omitempty"`
	Home    string `json:"home,omitempty"`
	Workdir string `json:"workdir,omitempty"`
}

func (o Origin) isOn(image, digest string) bool {
	return plan.Disk{Image: o.Image, Digest: o.Digest}.IsOn(plan.DiskTarget{Image: image, Digest: digest})
}

// OriginOf is what vm's disk was written on. known may be nil.
func OriginOf(known *plan.VMRecord, vm *microvm.Sandbox) Origin {
	origin := Origin{Image: vm.Image, Digest: vm.ImageDigest, Home: "/root", Workdir: vm.Workdir}
	if known != nil {
		if user, _, _ := strings.Cut(known.Defaults.User, ":"); spec.UserName().MatchString(user) && user != "root" {
			origin.Home = "/home/" + user
		}
	}
	origin.Home = cmp.Or(vm.Env["HOME"], origin.Home)
	return origin
}

// record stands beside its disk, so that losing the sandbox's own record loses no work.
type record struct {
	Owner string `json:"owner"`
	File  string `json:"file"`
	// From is the creation time of the last VM that gave the disk up.
	From string `json:"from"`
	Origin
	// Pruning means that the deletion of the old image's files has begun. The disk no longer fits that image, so the deletion must be finished.
	Pruning bool `json:"pruning,omitempty"`
	// Helper names a VM of ours that may still exist.
	Helper string `json:"helper,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Owner == "" || r.Image == "" || (r.Helper != "" && microvm.CheckObjectName(r.Helper) != nil) {
		return errors.New("it lacks an owner or an image")
	}
	return microvm.CheckObjectName(r.File)
}

// Dir holds the disk.
func (s Store) Dir() string { return filepath.Join(s.Msb.DisksDir(), s.Sandbox) }

func (s Store) path(file string) string { return filepath.Join(s.Dir(), file) }

func (s Store) load() (record, bool, error) {
	r, found, err := hostfile.Load[record](s.path(recordName))
	if found && r.Digest == "" {
		// 0.2.0 wrote the digest only into the pin, and only with on_image_change = "keep".
		pinned, _ := os.ReadFile(s.path(PinFile))
		r.Digest = string(pinned)
	}
	return r, found, err
}

func (s Store) save(r record) error {
	r.Owner = s.Owner
	return hostfile.Save(s.Msb.Files(), s.path(recordName), r)
}

// Inspect describes the disk of vm, or with a nil vm the disk that is kept.
func (s Store) Inspect(vm *microvm.Sandbox) (f plan.Disk, err error) {
	r, found, err := s.load()
	hasHelper := r.Helper != "" || s.borrower() != ""
	switch {
	case err != nil:
		return f, err
	case found && (vm == nil || s.isOf(vm, r)):
		f = plan.Disk{Size: msb.FileSize(s.path(r.File)), Image: r.Image, Digest: r.Digest, Owner: r.Owner, Pruning: r.Pruning}
		f.Detached = vm != nil && (vm.CreatedAt == r.From || !r.isOn(vm.Image, vm.ImageDigest) || r.Pruning || f.Size == 0)
		if vm != nil && r.isOn(vm.Image, vm.ImageDigest) {
			f.Image, f.Digest = vm.Image, cmp.Or(r.Digest, vm.ImageDigest)
		}
		if f.Size == 0 && vm != nil && !vm.Halted() {
			f.Obstacle = "its file was deleted while the VM ran"
		}
	case vm != nil:
		file, err := s.fileOf(vm)
		if msb.Undecided(err) {
			return f, err
		}
		if err != nil {
			return plan.Disk{Image: vm.Image, Digest: vm.ImageDigest, Helper: hasHelper, Obstacle: err.Error()}, nil //nolint:nilerr // the plan reports it as a lost disk
		}
		f = plan.Disk{Size: msb.FileSize(file), Image: vm.Image, Digest: vm.ImageDigest}
	}
	f.Helper = hasHelper
	if err := s.Msb.CheckRootDiskFile(); err != nil && f.Size > 0 {
		f.Obstacle = err.Error()
	}
	return f, nil
}

// isOf reports whether the kept disk is vm's.
func (s Store) isOf(vm *microvm.Sandbox, r record) bool {
	return vm.CreatedAt == r.From || filepath.Base(vm.RootDiskFile) == r.File
}

func (s Store) fileOf(vm *microvm.Sandbox) (string, error) {
	switch vm.RootDiskKind {
	case microvm.RootDiskManaged:
		return s.Msb.Sandboxes.ManagedDisk(vm.Name)
	case microvm.RootDiskImage:
		// A file in our directory is the sandbox's even if its record is lost.
		path := s.path(filepath.Base(vm.RootDiskFile))
		file, _ := os.Stat(vm.RootDiskFile)
		if own, err := os.Stat(path); err == nil && os.SameFile(file, own) {
			return path, nil
		}
	}
	return "", errors.New("it is of a kind that Terraform does not make")
}

// Take makes the disk of a stopped VM outlive the VM. If another disk was kept before, that disk is renamed, and aside is its path.
func (s Store) Take(vm *microvm.Sandbox, origin Origin) (aside string, err error) {
	r, found, err := s.load()
	if err != nil {
		return "", err
	}
	file := s.path(r.File)
	switch {
	case found && s.isOf(vm, r):
		// An earlier apply may have pruned the disk for another image already. The record then has the true origin, and the VM does not.
		if r.Pruning || !r.isOn(origin.Image, origin.Digest) {
			origin = r.Origin
		}
	default:
		if file, err = s.fileOf(vm); err != nil {
			return "", fmt.Errorf("the root disk cannot be kept, so the VM was not removed: %w", err)
		}
		if r.Pruning = false; found && msb.FileSize(s.path(r.File)) > 0 {
			aside = s.path(asidePrefix + r.File)
			if err := os.Rename(s.path(r.File), aside); err != nil {
				return "", err
			}
		}
	}
	if err := s.pin(origin.Digest); err != nil {
		return aside, err
	}
	r.From, r.Origin = vm.CreatedAt, origin
	return aside, s.adopt(file, r)
}

// adopt makes file the kept disk, in one step: the write of the record.
func (s Store) adopt(file string, r record) error {
	if r.File = filepath.Base(file); filepath.Dir(file) != s.Dir() {
		r.File = keptPrefix + claim.NewHolder() + ".img"
		if err := hostfile.MakeDir(s.Dir()); err != nil {
			return hostfile.Explain(err)
		}
		if err := link(file, s.path(r.File)); err != nil {
			return hostfile.Explain(errors.Join(err, hostfile.Remove(s.path(r.File))))
		}
	}
	if err := s.save(r); err != nil {
		return err
	}
	return s.removeSuperseded(r)
}

// removeSuperseded deletes the files that the kept disk has replaced.
func (s Store) removeSuperseded(r record) error {
	entries, err := os.ReadDir(s.Dir())
	for _, entry := range entries {
		if entry.Name() != r.File && strings.HasPrefix(entry.Name(), keptPrefix) {
			err = errors.Join(err, s.Msb.Files().Remove(s.path(entry.Name())))
		}
	}
	return err
}

// link gives a disk a second name. A hard link cannot cross file systems, so link copies where msb's sandboxes have their own.
func link(from, to string) error {
	err := os.Link(from, to)
	if errors.Is(err, syscall.EXDEV) {
		err = continuity.CopyFile(to, from)
	}
	if err != nil {
		return err
	}
	return os.Chmod(to, 0o600)
}

// A VM that a user makes by hand brings its own disk. Displaced gives the files of the earlier disks, which stay beside it. vm may be nil.
func (s Store) Displaced(vm *microvm.Sandbox) (files []string, err error) {
	r, found, err := s.load()
	if !found {
		return nil, err
	}
	if vm != nil && !s.isOf(vm, r) && msb.FileSize(s.path(r.File)) > 0 {
		files = append(files, s.path(r.File))
	}
	entries, err := os.ReadDir(s.Dir())
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), asidePrefix) {
			files = append(files, s.path(entry.Name()))
		}
	}
	return files, err
}

// Remove deletes the kept disk, if there is one.
func (s Store) Remove(ctx context.Context) error {
	if err := s.RemoveHelper(ctx); err != nil {
		return err
	}
	return hostfile.Explain(os.RemoveAll(s.Dir()))
}
