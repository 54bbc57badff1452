package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/backup"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// restoring is the record's failure while the storage is half replaced.
const restoring = "a restore was cut short. Run it again, with --replace"

// Restore gives the sandbox a backup's disk and volumes, and leaves it with no VM. It changes nothing
// before the whole backup has been read and checked. Without replace it refuses a sandbox that has data.
func (s *Sandbox) Restore(ctx context.Context, from io.Reader, replace bool) error {
	if s.Record == nil {
		return fmt.Errorf("%s has no record of it. Apply its configuration first, with enabled = false", s.Msb.Home())
	}
	if err := s.Own(ctx); err != nil {
		return err
	}
	reader, err := backup.Open(from)
	if err != nil {
		return err
	}
	defer reader.Close()
	mounts, err := s.checkRestore(ctx, reader.Manifest, replace)
	if err != nil {
		return err
	}
	// Each part is unpacked on the file system that it belongs on, so that it takes its place by a rename.
	rootDir, removeRoot, err := hostfile.Scratch(ctx, filepath.Join(filepath.Dir(s.Msb.DisksDir()), "restoring"))
	if err != nil {
		return err
	}
	defer removeRoot()
	volumesDir, removeVolumes, err := hostfile.Scratch(ctx, s.Msb.Volumes.Path(".restoring"))
	if err != nil {
		return err
	}
	defer removeVolumes()
	if err := reader.Unpack(ctx, rootDir, volumesDir); err != nil {
		return err
	}
	// The old data goes next, so the new must have reached the disk.
	syscall.Sync()
	if err := s.vacate(ctx); err != nil {
		return err
	}
	return s.install(ctx, reader.Manifest, mounts, rootDir, volumesDir)
}

// checkRestore gives the sandbox's mount for each of the manifest's volumes.
func (s *Sandbox) checkRestore(ctx context.Context, manifest backup.Manifest, replace bool) (mounts []microvm.Mount, err error) {
	wanted := s.Record.Spec
	if wanted.RootDisk > 0 && wanted.RootDisk < manifest.RootSize {
		return nil, fmt.Errorf("the backup's disk has %s, and msb cannot shrink it. Set root_disk to at least that, and apply first", manifest.RootSize)
	}
	root, err := s.disk().Inspect(s.VM)
	switch {
	case err != nil:
		return nil, err
	case root.Exists() && !replace:
		return nil, errors.New("it has a disk already. To put the backup's in its place, add --replace")
	case root.Obstacle != "":
		return nil, fmt.Errorf("its disk cannot be set aside, because %s", root.Obstacle)
	}
	volumes, err := s.Volumes.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, saved := range manifest.Volumes {
		at := slices.IndexFunc(wanted.Mounts, func(m microvm.Mount) bool { return m.Volume != "" && m.Guest == saved.Guest })
		if at < 0 {
			return nil, fmt.Errorf("the backup has a volume at %.200q, and the sandbox has none there. Add it to the configuration, and apply first", saved.Guest)
		}
		mount := wanted.Mounts[at]
		volume, exists := volumes[mount.Volume]
		size := volume.Size()
		if !exists && wanted.IsDockerDisk(mount) {
			size = wanted.DockerDisk
		} else if !exists {
			return nil, fmt.Errorf("msb has no volume %q. Run terraform apply first", mount.Volume)
		}
		switch other, err := s.otherRunningUser(ctx, mount.Volume); {
		case err != nil:
			return nil, err
		case other != "":
			return nil, fmt.Errorf("the sandbox %s runs with the volume %s too. Stop it first", other, mount.Volume)
		case size != saved.Size:
			return nil, fmt.Errorf("the backup's volume at %s is %s, and the sandbox's is %s. Make them the same, and apply first", mount.Guest, kindOf(saved.Size), kindOf(size))
		case exists && !replace && !s.Msb.Volumes.IsUnused(volume):
			return nil, fmt.Errorf("the volume %s has data already. To put the backup's in its place, add --replace", mount.Volume)
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func kindOf(size microvm.MiB) string {
	if size == 0 {
		return "a directory"
	}
	return "a disk of " + size.String()
}

// vacate removes the VM, and keeps its disk.
func (s *Sandbox) vacate(ctx context.Context) error {
	r := s.Record
	// The old root disk stays until a destroy has fetched it, but the volumes' old data goes now.
	if len(r.CloneVolumes()) > 0 && !r.Spec.ForceDestroy && r.Failure != restoring {
		if err := s.rescue(ctx, r); err != nil && !errors.Is(err, errNoDisk) {
			return err
		}
	}
	if s.VM != nil {
		if err := s.halt(ctx, "for a restore"); err != nil {
			return err
		}
	}
	if err := s.disk().RemoveHelper(ctx); err != nil || s.VM == nil {
		return err
	}
	if _, err := s.disk().Take(s.VM, disk.OriginOf(r.VM, s.VM)); err != nil {
		return err
	}
	s.keepRefusals(ctx)
	return s.destroyVM(ctx)
}

func (s *Sandbox) install(ctx context.Context, manifest backup.Manifest, mounts []microvm.Mount, rootDir, volumesDir string) error {
	r := s.Record
	failure := strings.TrimPrefix(r.Failure, restoring)
	r.Failure, r.VM, r.Stopped, r.HasFiles = restoring, nil, false, true
	for _, c := range r.Spec.Clones {
		if !slices.ContainsFunc(r.Clones, c.SamePlaces) {
			r.Clones = append(r.Clones, c)
		}
	}
	if err := s.Save(); err != nil {
		return err
	}
	for i, mount := range mounts {
		if err := s.installVolume(ctx, mount, filepath.Join(volumesDir, backup.VolumeName(i))); err != nil {
			return err
		}
	}
	aside, err := s.disk().Replace(filepath.Join(rootDir, backup.RootName), manifest.Origin, manifest.Pruning)
	if err != nil {
		return err
	}
	if aside != "" {
		s.Warn(fmt.Sprintf("The earlier disk stays in %s until a destroy. Delete that file to free its space, and to give its work up.", aside))
	}
	s.warnOfDifferences(ctx, manifest)
	s.Journal().Note(journal.Restore, "of a backup of %s from %s", manifest.Sandbox, manifest.Time.Local().Format(time.DateTime))
	r.Failure = failure
	return s.Save()
}

func (s *Sandbox) installVolume(ctx context.Context, mount microvm.Mount, unpacked string) error {
	path := s.Msb.Volumes.Path(mount.Volume)
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) && s.Record.Spec.IsDockerDisk(mount) {
		if _, _, err := s.Volumes.Acquire(ctx, claim.Claimant{Claim: claim.Claim{Owner: s.ID.Owner}}, mount.Volume, s.Record.Spec.DockerDisk); err != nil {
			return err
		}
	}
	if err := os.Rename(path, unpacked+".replaced"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(unpacked, path)
}

// warnOfDifferences says what of the backup the next apply would not keep.
func (s *Sandbox) warnOfDifferences(ctx context.Context, manifest backup.Manifest) {
	wanted := s.Record.Spec
	if digests, err := s.Msb.Images.Digests(ctx); err == nil && !wanted.KeepImage && digests[wanted.Image] != manifest.Origin.Digest {
		s.Warn(fmt.Sprintf("The backup was made on another image (%.200q), so the next apply keeps only the paths in keep. Its plan says which.", manifest.Origin.Image+"@"+manifest.Origin.Digest))
	}
	for _, clone := range manifest.Clones {
		if !slices.Contains(spec.GuestPaths(s.Record.Clones), clone) {
			s.Warn(fmt.Sprintf("The backup has a clone at %.200q, which the sandbox's clones do not name, so nothing fetches it.", clone))
		}
	}
}
