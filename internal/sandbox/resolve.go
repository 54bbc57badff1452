package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Resolve checks c against this host's files, and changes nothing. With any problem the Spec
// must not be booted.
func (m *Manager) Resolve(c Config, owner string) (spec Spec, warnings []string, problems strict.Problems) {
	spec, k := c.check()
	if k.tooLarge {
		return spec, nil, k.Problems
	}
	if spec.DockerDisk > 0 {
		// The size is in the name, because another size needs another volume.
		name := fmt.Sprintf("%s%.8s", spec.dockerDiskPrefix(), lexical.Key(fmt.Sprint(owner, " ", spec.Name, " ", spec.DockerDisk)))
		spec.Mounts = append(spec.Mounts, microvm.Mount{Volume: name, Guest: dockerDir})
	}
	shared := k.hostMounts(c.Mounts, spec.Mounts)
	for _, mount := range shared {
		spec.Mounts = append(spec.Mounts, mount.Mount)
	}
	// Two worktrees can share a repository, which is writable if either is.
	for _, mount := range slices.Concat(only(shared, false), only(shared, true)) {
		if warning := spec.addGitMounts(mount.Mount, c.Mounts[mount.index].WritableHooks); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	spec.Mounts = sortedMounts(spec.Mounts)
	places, earlier := placesOf(spec.Mounts, shared), len(k.Problems)
	// Advice on expose would mislead where no entry can help.
	if m.refuseSecrets(k, spec, places); len(shared) > 0 && len(k.Problems) == earlier {
		k.refuseHazards(shared, c.Mounts, m.hazards())
	}
	m.checkClones(k, spec, places)
	k.totals(spec)
	return spec, warnings, k.Problems
}

// Standing sets apart the problems that come from the host, with arguments that the last apply
// had too, such as a mounted directory that has since moved. They must not keep a VM running.
func (c Config) Standing(earlier Config, problems strict.Problems) (standing, others strict.Problems) {
	sameMount := func(a, b MountConfig) bool { return a.Host == b.Host && reflect.DeepEqual(a.Guest, b.Guest) }
	unchanged := map[string]bool{
		"mounts":          isSubset(c.Mounts, earlier.Mounts, sameMount),
		"clones":          isSubset(c.Clones, earlier.Clones, func(a, b CloneConfig) bool { return reflect.DeepEqual(a, b) }),
		"env_passthrough": isSubset(c.EnvPassthrough, earlier.EnvPassthrough, func(a, b string) bool { return a == b }),
	}
	for _, problem := range problems {
		if unchanged[problem.Path.Root()] {
			standing = append(standing, problem)
		} else {
			others = append(others, problem)
		}
	}
	return standing, others
}

func isSubset[T any](part, whole []T, same func(T, T) bool) bool {
	return !slices.ContainsFunc(part, func(a T) bool { return !slices.ContainsFunc(whole, func(b T) bool { return same(a, b) }) })
}

func sortedMounts(mounts []microvm.Mount) []microvm.Mount {
	return slices.SortedFunc(slices.Values(mounts), func(a, b microvm.Mount) int { return strings.Compare(a.Guest, b.Guest) })
}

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

func (k *checker) hostMounts(configs []MountConfig, volumes []microvm.Mount) []hostMount {
	taken := map[string]strict.Path{}
	for _, volume := range volumes {
		taken[volume.Guest] = strict.Path("the volume " + volume.Volume)
	}
	var mounts, missing []hostMount
	for i, c := range configs {
		mount := hostMount{index: i, Mount: microvm.Mount{ReadOnly: c.ReadOnly}}
		if k.Touch(mount.at()) || !k.known(mount.at(), "guest", "read_only") {
			continue
		}
		if err := mount.locate(c.Host); err != nil {
			k.add(mount.at().Key("host"), err)
			// It stays in the Spec, which then still says what a VM may have.
			mount.Host, mount.isDir, mount.missing = canonical(mount.written), true, true
			mount.Guest = filepath.Clean(valueOr(c.Guest, mount.Host))
			missing = append(missing, mount)
			continue
		}
		mount.Guest = k.target(mount.at(), valueOr(c.Guest, mount.Host), taken)
		mount.Quota = k.size(mount.at().Key("quota"), c.Quota, 0, 1)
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

// canonical resolves the links in as much of path as exists.
func canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(canonical(filepath.Dir(path)), filepath.Base(path))
}
