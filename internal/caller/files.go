package caller

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/files"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// usualHomes stand in for the guest's home, which only a running guest can tell.
var usualHomes = []string{"/home/agent", "/root"}

// guard knows the files of the secrets on record, of this run of Terraform, and of the given sources.
func (s Site) guard(ctx context.Context, sources []secret.Source) files.Guard {
	secrets := declared.Secrets()
	recorded, _ := s.Home.Secrets.Files(ctx) // The plan reports a damaged record.
	maps.Copy(secrets, recorded)
	for _, from := range sources {
		if from.Path() != "" && secrets[from.Path()] == "" {
			secrets[from.Path()] = "of this sandbox"
		}
	}
	return files.NewGuard(secrets)
}

// resolveFiles gives each of the goal's files its paths and its digest.
func resolveFiles(guard func() files.Guard, k *spec.Checker, r *host.Resolution, mounted map[microvm.Mount]*hostfile.Place) {
	taken := map[string]strict.Path{}
	for i := range r.Goal.Files {
		at, f := strict.Path("files").Index(i), &r.Goal.Files[i]
		var err error
		f.Host, err = hostfile.Absolute("", f.Host)
		if k.Add(at.Key("host"), err); k.Touch(at) || !k.Known(at, "host", "guest") {
			continue
		}
		checkTarget(k, at, f, r.Goal.Mounts, taken)
		if !r.Goal.Enabled || !k.Known("", "enabled") || k.Touch(at) {
			continue
		}
		tree, err := files.Collect(f.Host, guard())
		if k.Add(at.Key("host"), err); err != nil {
			continue
		}
		f.Digest, r.LeftOut = tree.Digest(), append(r.LeftOut, tree.LeftOut...)
		// The guest could put a link to any file of the host's there, and the next apply would hand that file over.
		for _, path := range append(tree.Links, f.Host) {
			for mount, dir := range mounted {
				if place := hostfile.Locate(path); !k.Touch(at) && (place.Overlaps(dir) || place.LinkIn(dir) != "") {
					k.Addf(at.Key("host"), "the guest could change %s through the mount of %s: remove one of them, or make the mount read-only", path, mount.Host)
				}
			}
		}
	}
}

func checkTarget(k *spec.Checker, at strict.Path, f *spec.File, mounts []microvm.Mount, taken map[string]strict.Path) {
	if f.Guest == "" {
		if f.Guest = hostfile.Abbreviate(f.Host); !strings.HasPrefix(f.Guest, spec.Home+"/") || strings.ContainsAny(f.Guest, "\r\n\\") {
			k.Addf(at.Key("guest"), "is required, because %s is not a plain path inside your home directory: give its path in the guest", f.Host)
			return
		}
	}
	if taken[f.Guest] != "" {
		k.Addf(at.Key("guest"), "%s is also the target of %s: give each its own", f.Guest, taken[f.Guest])
	}
	taken[f.Guest] = at
	for _, mount := range mounts {
		overlaps := func(home string) bool {
			target := f.Guest
			if below, inHome := strings.CutPrefix(target, spec.Home); inHome {
				target = home + below
			}
			return lexical.Within(target, mount.Guest) || lexical.Within(mount.Guest, target)
		}
		if mount.Host != "" && !k.Touch(at) && slices.ContainsFunc(usualHomes, overlaps) {
			k.Addf(at.Key("guest"), "%s meets the mount at %s, so the copy would change the host's own files: choose another path", f.Guest, mount.Guest)
		}
	}
}

func copyFiles(ctx context.Context, g guest, guard files.Guard, wanted []spec.File) (warnings []string, err error) {
	var copies []files.Copy
	for _, f := range wanted {
		tree, err := files.Collect(f.Host, guard)
		if err != nil {
			return nil, err
		}
		// Only the files that were checked may go.
		if tree.Digest() != f.Digest {
			return nil, fmt.Errorf("%s has changed during the apply: apply again", f.Host)
		}
		copies = append(copies, files.Copy{Tree: tree, Guest: f.Guest})
	}
	return files.Sync(ctx, func(ctx context.Context, args []string, stdin io.Reader) (string, error) {
		return clone.Answer(ctx, g, clone.Command{Args: args, Stdin: stdin})
	}, copies)
}
