// Package mount finds what a sandbox's host paths resolve to, and what they would expose. It reads the
// files of the machine that has the VM, and changes none but a missing directory of hooks.
package mount

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Guard knows the places that no mount may open by accident.
type Guard struct {
	Msb     *msb.Client
	Secrets secretstore.Store
	// Loans are the secrets that the apply will bring from another store.
	Loans []secretstore.Loan
	// Served means that Terraform runs on another machine, so that this one has no root module.
	Served bool
}

// Origin is empty for a secret that is not made yet. The apply checks again.
func (g Guard) Origin(binding secret.Binding) secret.Source {
	if at := slices.IndexFunc(g.Loans, func(loan secretstore.Loan) bool { return loan.Revision == binding.Revision }); at >= 0 {
		return secretstore.OriginOf(g.Loans[at].Source)
	}
	origin, _ := g.Secrets.Origin(binding.Revision)
	return origin
}

// Resolve adds the host's mounts to s, and their problems to k.
func (g Guard) Resolve(k *spec.Checker, s *spec.Spec, configs []spec.MountConfig) (warnings []string) {
	shared := hostMounts(k, configs, s.Mounts)
	all := table(s.Mounts)
	for _, mount := range shared {
		all = append(all, mount.Mount)
	}
	// Two worktrees can share a repository, which must be writable if either worktree is. So those come first.
	for _, mount := range slices.Concat(only(shared, false), only(shared, true)) {
		if warning := all.addGitMounts(mount.Mount, configs[mount.index].WritableHooks); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	s.Mounts = microvm.SortedMounts(all)
	earlier := len(k.Problems)
	// No entry of expose allows a secret's value, so advice on expose would mislead after such a problem.
	if g.refuseSecrets(k, *s, placesOf(s.Mounts, shared)); len(shared) > 0 && len(k.Problems) == earlier {
		refuseHazards(k, shared, configs, g.hazards())
	}
	return warnings
}

// hostMount is an entry of mounts, with what this machine has at its path.
type hostMount struct {
	microvm.Mount
	index   int
	written string // absolute, with its links unresolved
	place   *hostfile.Place
	isDir   bool
	missing bool
}

// placesOf locates the mounts by their host paths. Each is located once, because a Place keeps what it has searched.
func placesOf(mounts []microvm.Mount, located []hostMount) map[string]*hostfile.Place {
	places := map[string]*hostfile.Place{}
	for _, mount := range located {
		places[mount.Host] = mount.place
	}
	for _, mount := range mounts {
		if mount.Host != "" && places[mount.Host] == nil {
			places[mount.Host] = hostfile.Locate(mount.Host)
		}
	}
	return places
}

func only(mounts []hostMount, readOnly bool) []hostMount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m hostMount) bool { return m.ReadOnly != readOnly })
}

func (h hostMount) at() strict.Path { return strict.Path("mounts").Index(h.index) }

func hostMounts(k *spec.Checker, configs []spec.MountConfig, volumes []microvm.Mount) []hostMount {
	taken := map[string]strict.Path{}
	for _, volume := range volumes {
		taken[volume.Guest] = strict.Path("the volume " + volume.Volume)
	}
	var mounts, missing []hostMount
	for i, c := range configs {
		mount := hostMount{index: i, Mount: microvm.Mount{ReadOnly: c.ReadOnly}}
		if k.Touch(mount.at()) || !k.Known(mount.at(), "guest", "read_only") {
			continue
		}
		if err := mount.locate(c.Host); err != nil {
			k.Add(mount.at().Key("host"), err)
			// The mount stays in the Spec, or a running VM would seem to lose it, and would be stopped.
			mount.Host, mount.isDir, mount.missing = hostfile.Canonical(mount.written), true, true
			mount.Guest = filepath.Clean(*cmp.Or(c.Guest, &mount.Host))
			missing = append(missing, mount)
			continue
		}
		mount.Guest = k.Target(mount.at(), *cmp.Or(c.Guest, &mount.Host), taken)
		mount.Quota = k.Size(mount.at().Key("quota"), c.Quota, 0, 1)
		mounts = append(mounts, mount)
	}
	for _, mount := range mounts {
		for _, outer := range mounts {
			if !outer.isDir && outer.Guest != mount.Guest && lexical.Within(mount.Guest, outer.Guest) {
				k.Addf(mount.at().Key("guest"), "%s lies below the file that %s mounts: choose another path", mount.Guest, outer.at())
			}
			if link := mount.place.LinkIn(outer.place); link != "" && !outer.ReadOnly {
				k.Addf(mount.at().Key("host"), "goes through the symbolic link %s, which the guest can repoint through %s: give the real path", link, outer.at())
			}
		}
	}
	return append(mounts, slices.DeleteFunc(missing, func(m hostMount) bool { return m.written == "" })...)
}

func (h *hostMount) locate(written string) (err error) {
	if h.written, err = hostfile.Absolute("", written); err != nil {
		return err
	}
	h.place = hostfile.Locate(h.written)
	var info fs.FileInfo
	if h.Host, err = hostfile.RealPath(h.written); err == nil {
		info, err = os.Stat(h.Host)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist: create it, or correct the path", h.written)
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s is a socket, a pipe or a device, which a guest cannot share: mount a directory or a regular file", h.written)
	}
	h.isDir = info.IsDir()
	return microvm.CheckMountPath(h.Host)
}
