package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// CloneConfig is one repository.
type CloneConfig struct {
	Host  string  `yaml:"host" doc:"The top of a checkout on the host, or a bare repository. ‹~› is the home directory. Required."`
	Guest string  `yaml:"guest" doc:"The absolute path in the guest, usually the image's workdir. Required."`
	Ref   *string `yaml:"ref" doc:"The branch, tag or commit at which the clone starts. Default: the host's current branch."`
}

// ClonePaths are the places of the clones in the guest.
func (s Spec) ClonePaths() (paths []string) {
	for _, c := range s.Clones {
		paths = append(paths, c.Guest)
	}
	return paths
}

// clones keeps their order, which decides the names of two that share a repository.
func (k *checker) clones(configs []CloneConfig) (clones []clone.Spec) {
	taken := map[string]strict.Path{}
	for i, c := range configs {
		at := strict.Path("clones").Index(i)
		host, err := hostfile.Absolute("", c.Host)
		switch k.add(at.Key("host"), err); {
		case c.Host == "":
			k.Addf(at.Key("host"), "is required: give the path of a checkout on the host")
		case strings.Contains(c.Host, "://") || strings.HasPrefix(c.Host, "git@"):
			k.Addf(at.Key("host"), "is a URL: give the path of a checkout on the host, or run git clone in on_start")
		}
		if c.Ref != nil {
			k.add(at.Key("ref"), clone.CheckRef(*c.Ref))
		}
		clones = append(clones, clone.Spec{Host: host, Guest: k.target(at, c.Guest, taken), Ref: valueOr(c.Ref, "")})
	}
	return clones
}

// checkClones compares the clones with the mounts, and looks at the repositories of those that are still to be made.
func (m *Manager) checkClones(k *checker, spec Spec, mounted map[string]*hostfile.Place) {
	if len(spec.Clones) == 0 || !spec.Enabled || !k.known("", "enabled") {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	stored, _ := m.load(spec.Name) // The plan reports an unreadable record itself.
	for i, c := range spec.Clones {
		at := strict.Path("clones").Index(i)
		if k.Touch(at) || !k.known(at, "host", "guest", "ref") {
			continue
		}
		if k.checkApart(ctx, at, spec, c, mounted); k.Touch(at) {
			continue
		}
		// The guest's clone outlives the host's branch, and even its repository.
		if stored == nil || !slices.Contains(stored.Clones, c) {
			key, err := c.Check(ctx)
			k.add(at.Key(key), err)
		}
		for _, binding := range spec.Secrets {
			if origin, _ := m.Secrets.Origin(binding.Revision); origin.File != "" && isCommitted(ctx, origin.File, c) {
				k.Addf(at, "would show the guest %s, the value of the secret %s, because that file has been committed: keep a new value in a file outside the repository", origin.File, binding.Name)
			}
		}
	}
}

// isCommitted reports whether the clone's history has file, under any name that it has in the checkout.
func isCommitted(ctx context.Context, file string, c clone.Spec) bool {
	checkout := hostfile.Locate(c.Host)
	return slices.ContainsFunc(hostfile.Locate(file).NamesIn(checkout), func(name string) bool { return c.Holds(ctx, filepath.Join(checkout.Path, name)) })
}

// checkApart refuses a mount that would join the guest's clone to the host again.
func (k *checker) checkApart(ctx context.Context, at strict.Path, spec Spec, c clone.Spec, mounted map[string]*hostfile.Place) {
	var closest microvm.Mount
	for _, mount := range spec.Mounts {
		if mount.Host != "" && !mount.ReadOnly && writesRepository(ctx, mounted[mount.Host], c.Host) {
			k.Addf(at.Key("host"), "the guest could write this repository through the mount of %s: remove that mount, or make it read-only", mount.Host)
		}
		if lexical.Within(c.Guest, mount.Guest) && len(mount.Guest) > len(closest.Guest) {
			closest = mount
		}
	}
	if closest.Host != "" || closest.ReadOnly {
		k.Addf(at.Key("guest"), "%s lies in what is mounted at %s, and a clone needs the guest's own disk or a writable volume: choose another path", c.Guest, closest.Guest)
	}
}

// writesRepository asks git only once the paths show that the guest has not written what it would read first.
func writesRepository(ctx context.Context, mounted *hostfile.Place, checkout string) bool {
	if dotGit := hostfile.Locate(filepath.Join(checkout, ".git")); dotGit.Overlaps(mounted) || dotGit.LinkIn(mounted) != "" {
		return true
	}
	gitDir, err := clone.GitDir(ctx, checkout)
	return err == nil && (hostfile.Locate(gitDir).Overlaps(mounted) || hostfile.Locate(filepath.Join(gitDir, "config")).HardLinksIn(mounted) != nil)
}
