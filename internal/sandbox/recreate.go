package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// recreate makes a new VM, on the old one's disk if there is one.
func (a *applier) recreate(ctx context.Context, e Effect) error {
	// Only once an image has been pulled is it known whether the disk was written on it.
	if a.spec.Pull && e.Disk.Digest != "" && a.digests[e.target.Image] == "" {
		if _, err := a.imageDefaults(ctx, e.target.Image); err != nil {
			return err
		}
		if err := a.lookUpImages(ctx); err != nil {
			return err
		}
		var err error
		if e, err = a.assess(); err != nil {
			return err
		}
		if err := a.checkAccepted(e); err != nil {
			return err
		}
	}
	return a.replace(ctx, e.target, e.Loss < disk.Everything)
}

// replaceHalfRemoved is for a VM that msb lists, and says that it has no files of.
func (a *applier) replaceHalfRemoved(ctx context.Context) error {
	e, err := a.assess()
	if err != nil {
		return err
	}
	if e.Disk.Obstacle == "" {
		return a.replace(ctx, e.target, true)
	}
	e.Loss, e.lossWhy = disk.Everything, "a removal that was cut short has taken it"
	if err := a.spec.CheckLoss(e); err != nil {
		return err
	}
	a.warn("The VM had to be recreated. Its root disk is %s.", e.Lost())
	e.target.Image, e.target.Digest = a.spec.Image, ""
	return a.replace(ctx, e.target, false)
}

// replace removes the old VM only once it has all that the new one needs.
func (a *applier) replace(ctx context.Context, target disk.Target, keepDisk bool) error {
	defaults, err := a.imageDefaults(ctx, target.Image)
	if err != nil {
		return err
	}
	values, volumes, err := a.prepareBoot(ctx)
	if err != nil {
		return err
	}
	if err := a.removeVM(ctx, keepDisk); err != nil {
		return err
	}
	s := a.spec
	s.Image, target.Workdir = target.Image, path.Join("/", cmp.Or(s.Workdir, defaults.Workdir))
	a.freedImage = true // The disk may have pinned one.
	root, err := a.disk(a.id).Fit(ctx, target)
	if err != nil {
		return err
	}
	_, err = os.Lstat(a.msb.SandboxDir(s.Name))
	a.record.Creating = errors.Is(err, fs.ErrNotExist)
	if err := a.save(a.record); err != nil {
		return err
	}
	env := s.environment(defaults.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { _, ours := s.Env[name]; return !ours })
	maps.Copy(env, a.trustEnvironment(s, defaults.Env))
	a.madeVM = true
	err = a.msb.CreateSandbox(ctx, msb.NewSandbox{
		Name: s.Name, Machine: a.machine(s), Passthrough: s.availablePassthrough(), Volumes: volumes, RootDiskFile: root,
		Settings: microvm.Settings{
			CPUs: s.CPUs, MaxCPUs: s.MaxCPUs, Memory: s.Memory, MaxMemory: s.MaxMemory, RootDisk: s.RootDisk,
			Workdir: s.Workdir, Env: env, Labels: s.labels(a.id.Owner), Secrets: s.secretsFor(a.features.SecretOptions),
		},
	}, values)
	if msb.NameTaken(err) {
		a.record.Creating = false
		return fmt.Errorf("%w\nIf `msb ls` does not list it, it is the directory %s that blocks the name: move that away", err, a.msb.SandboxDir(s.Name))
	}
	if err != nil {
		return err
	}
	if err := a.inspect(ctx); err != nil {
		return err
	}
	// What msb adds from its own configuration is a default too, and no drift.
	inherited := func(fromImage, have, ours map[string]string, passed []string) map[string]string {
		added := maps.Clone(have)
		maps.DeleteFunc(added, func(key, _ string) bool { _, isOurs := ours[key]; return isOurs || slices.Contains(passed, key) })
		return merged(fromImage, added)
	}
	defaults.Env = inherited(defaults.Env, a.vm.Env, s.Env, s.Passthrough)
	defaults.Labels = inherited(defaults.Labels, a.vm.Labels, s.labels(a.id.Owner), nil)
	if s.Workdir == "" {
		defaults.Workdir = a.vm.Workdir
	}
	a.record.Creating = false
	a.record.VM = &vmRecord{CreatedAt: a.vm.CreatedAt, Defaults: *defaults, Passthrough: s.Passthrough, Unlogged: !valueOr(s.LogBlocked, true)}
	if err := a.save(a.record); err != nil {
		return err
	}
	return a.afterBoot(ctx)
}

// removeVM leaves no VM. Without keepDisk it leaves no disk either, and saves the work in the clones first.
func (a *applier) removeVM(ctx context.Context, keepDisk bool) error {
	store := a.disk(a.id)
	if !keepDisk {
		// A clone on a volume outlasts a root disk that is gone already.
		if err := a.saveWork(ctx); err != nil && !errors.Is(err, errNoDisk) {
			return err
		}
		a.record.Clones = nil
		if err := a.save(a.record); err != nil {
			return err
		}
	}
	if a.vm != nil {
		if err := a.stop(ctx); err != nil {
			return err
		}
		if keepDisk {
			aside, err := store.Take(a.vm, diskOrigin(a.record.VM, a.vm))
			if aside != "" {
				a.warn("The VM was made outside Terraform, and its disk is now the sandbox's. The earlier disk stays in %s until a destroy.", aside)
			}
			if err != nil {
				return err
			}
		}
		if err := a.destroy(ctx, a.vm); err != nil {
			return err
		}
		a.vm, a.record.VM, a.freedImage = nil, nil, true
	}
	if !keepDisk {
		if err := store.Remove(ctx); err != nil {
			return err
		}
	}
	return a.save(a.record)
}
