package disk

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	mountPoint = "/.kept-disk"
	// pruneTimeout is for deleting a full disk's files.
	pruneTimeout = 2 * time.Hour
)

//go:embed prune.sh
var pruneScript string

// Fit makes the kept disk ready for t and for the new workdir, and gives its file. The file is empty if
// no disk is kept. No VM may have the disk.
//
// A helper VM does the work. It has the new image and no network, and runs nothing from the
// disk. Each step leaves a disk that the next call can go on with.
func (s Store) Fit(ctx context.Context, t plan.DiskTarget, workdir string) (file string, err error) {
	if err := s.RemoveHelper(ctx); err != nil {
		return "", err
	}
	r, found, err := s.load()
	size := msb.FileSize(s.path(r.File))
	if !found || size == 0 {
		return "", err
	}
	// A growth may have been cut short just after its record was written.
	if err := s.removeSuperseded(r); err != nil {
		return "", err
	}
	if prune := !r.isOn(t.Image, t.Digest) || r.Pruning; prune || t.Size > size {
		err = s.startHelper(ctx, &r, msb.NewSandbox{Machine: microvm.Machine{Image: t.Image}, Disks: map[string]string{mountPoint: s.path(r.File)}})
		if err == nil && prune {
			err = s.prune(ctx, &r, t, workdir)
		}
		if err == nil && t.Size > size {
			err = s.grow(ctx, r, t.Size)
		}
		if err != nil {
			return "", fmt.Errorf("the root disk is kept in %s, and the next apply goes on with it: %w", s.Dir(), err)
		}
		if err := s.RemoveHelper(ctx); err != nil {
			return "", err
		}
		if r, _, err = s.load(); err != nil {
			return "", err
		}
	}
	// The same image can go by another name.
	if r.Image != t.Image {
		r.Image = t.Image
		err = s.save(r)
	}
	return s.path(r.File), err
}

func (s Store) prune(ctx context.Context, r *record, t plan.DiskTarget, workdir string) error {
	// Asking for the home also shows that the new image can run the script, before anything is deleted.
	ask := msb.GuestCommand{Sandbox: r.Helper, Args: []string{"/bin/sh", "-c", `command -v rm stat readlink >/dev/null && printf %s "$HOME"`}}
	home, err := s.Msb.Sandboxes.Exec(ctx, ask, pruneTimeout)
	if err != nil {
		return fmt.Errorf("the image %s cannot run a POSIX shell and its usual tools: %w", t.Image, err)
	}
	next := Origin{Image: t.Image, Digest: t.Digest, Home: home, Workdir: workdir}
	r.Pruning = true
	if err := s.save(*r); err != nil {
		return err
	}
	args := append([]string{"/bin/sh", "-c", pruneScript, "prune", path.Join(mountPoint, msb.UpperDir), ""}, keptPaths(t, r.Origin, next)...)
	if out, err := s.Msb.Sandboxes.Exec(ctx, msb.GuestCommand{Sandbox: r.Helper, User: "root", Args: args}, pruneTimeout); err != nil || out != "pruned\n" {
		return errors.Join(errors.New("what the old image left could not be removed"), err)
	}
	if err := s.pin(t.Digest); err != nil {
		return err
	}
	r.Origin, r.Pruning = next, false
	return s.save(*r)
}

// keptPaths are what to keep, for the user and the workdir of each image.
func keptPaths(t plan.DiskTarget, origins ...Origin) (paths []string) {
	for _, origin := range origins {
		for _, kept := range t.Keep {
			if below, inHome := strings.CutPrefix(kept, spec.Home); !inHome {
				paths = append(paths, kept)
			} else if path.IsAbs(origin.Home) && path.Clean(origin.Home+below) != "/" {
				paths = append(paths, path.Clean(origin.Home+below))
			}
		}
		// An image with no workdir must not keep the whole disk.
		if workdir := path.Join("/", origin.Workdir); t.Workdirs && workdir != "/" {
			paths = append(paths, workdir)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// msb grows only a root disk that it has made, so grow puts the kept disk in the place of the helper's own.
func (s Store) grow(ctx context.Context, r record, size microvm.MiB) error {
	if err := s.Msb.Sandboxes.Stop(ctx, r.Helper); err != nil {
		return err
	}
	lent, err := s.Msb.Sandboxes.ManagedDisk(r.Helper)
	if err != nil {
		return err
	}
	if err := os.Remove(lent); err != nil {
		return err
	}
	if err := link(s.path(r.File), lent); err != nil {
		return err
	}
	if err := s.Msb.Sandboxes.Modify(ctx, r.Helper, microvm.Modification{Set: microvm.Settings{RootDisk: size}}, nil); err != nil {
		return err
	}
	grown, err := s.Msb.Sandboxes.ManagedDisk(r.Helper)
	if err == nil && msb.FileSize(grown) != size {
		err = fmt.Errorf("msb did not grow it to %s: set root_disk back", size)
	}
	if err != nil {
		return err
	}
	return s.adopt(grown, r)
}
