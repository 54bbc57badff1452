package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/backup"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Backup writes the root disk and the volumes as they are at one moment. A VM that runs is paused meanwhile.
func (s *Sandbox) Backup(ctx context.Context, to io.Writer) (err error) {
	if err := s.Own(ctx); err != nil {
		return err
	}
	// A helper that a kill has left could write to the disk.
	if err := s.disk().RemoveHelper(ctx); err != nil {
		return err
	}
	manifest, root, dirs, err := s.describeStorage(ctx)
	if err != nil {
		return err
	}
	if s.VM != nil && s.VM.Status == microvm.StatusRunning {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
			defer cancel()
			err = errors.Join(err, s.EndPause(ctx))
		}()
		if err := s.pause(ctx); err != nil {
			return err
		}
	}
	manifest.Time = time.Now().UTC()
	if err := backup.Write(ctx, to, manifest, root, dirs); err != nil {
		s.Journal().NoteFailure(journal.Backup, "%v", err)
		return err
	}
	s.Journal().Note(journal.Backup, "of the root disk and any volumes")
	return nil
}

func (s *Sandbox) describeStorage(ctx context.Context) (manifest backup.Manifest, root string, dirs []string, err error) {
	found, err := s.disk().Inspect(s.VM)
	if err == nil && !found.Exists() {
		err = errors.New("it has no disk yet. Enable it, and run terraform apply")
	}
	if err == nil {
		root, err = s.disk().File(s.VM)
	}
	if err != nil {
		return manifest, "", nil, err
	}
	manifest = backup.Manifest{Sandbox: s.Name, RootSize: msb.FileSize(root), Clones: spec.GuestPaths(s.Record.Clones)}
	if manifest.Origin, manifest.Pruning, err = s.disk().OriginNow(s.Record.VM, s.VM); err != nil {
		return manifest, "", nil, err
	}
	volumes, err := s.Volumes.List(ctx)
	if err != nil {
		return manifest, "", nil, err
	}
	for _, mount := range s.Record.Spec.Mounts {
		volume, exists := volumes[mount.Volume]
		if !exists {
			continue
		}
		manifest.Volumes, dirs = append(manifest.Volumes, backup.Volume{Guest: mount.Guest, Size: volume.Size()}), append(dirs, s.Msb.Volumes.Path(mount.Volume))
		if other, err := s.otherRunningUser(ctx, mount.Volume); err != nil {
			return manifest, "", nil, err
		} else if other != "" {
			s.Warn(fmt.Sprintf("The sandbox %s has the volume %s too, and may have written to it during the backup. Stop that sandbox for a copy of one moment.", other, mount.Volume))
		}
	}
	return manifest, root, dirs, nil
}

// otherRunningUser is empty if no other sandbox runs with the volume.
func (s *Sandbox) otherRunningUser(ctx context.Context, volume string) (string, error) {
	statuses, err := s.Msb.Sandboxes.Statuses(ctx)
	for name, status := range statuses {
		if name == s.Name || (&microvm.Sandbox{Status: status}).Halted() {
			continue
		}
		vm, err := s.Msb.Sandboxes.Inspect(ctx, name)
		if err != nil || (vm != nil && slices.ContainsFunc(vm.Mounts, func(m microvm.Mount) bool { return m.Volume == volume })) {
			return name, err
		}
	}
	return "", err
}

// pause is on record first, so that the monitor resumes the VM if this process is killed.
func (s *Sandbox) pause(ctx context.Context) error {
	features, err := s.Msb.Features(ctx)
	if err != nil {
		return err
	}
	if !features.Resume {
		return fmt.Errorf("msb %s cannot hold a running VM still. Run `msbtf stop %s` first, or upgrade with: msb self update", features.Version, s.Name)
	}
	s.Record.Paused = true
	if err := s.SaveNotes(); err != nil {
		return err
	}
	return s.Msb.Sandboxes.Pause(ctx, s.Name)
}

// EndPause resumes a VM that a backup has paused.
func (s *Sandbox) EndPause(ctx context.Context) error {
	if s.Record == nil || !s.Record.Paused {
		return nil
	}
	if err := s.Own(ctx); err != nil {
		return err
	}
	if s.VM != nil && s.VM.Status == microvm.StatusPaused {
		if err := s.Msb.Sandboxes.Resume(ctx, s.Name); err != nil {
			return fmt.Errorf("the VM is still paused (%w). Try: msb resume %s", err, s.Name)
		}
	}
	s.Record.Paused = false
	return s.SaveNotes()
}
