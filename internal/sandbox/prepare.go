package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// prepareBoot gathers all that a boot needs from the host, while a running VM is still untouched.
func (a *applier) prepareBoot(ctx context.Context) (msb.SecretValues, map[string]microvm.Volume, error) {
	var err error
	a.features, err = a.Manager.features(ctx, a.spec)
	if err := errors.Join(a.msb.CheckHypervisor(), err, a.checkPorts()); err != nil {
		return nil, nil, err
	}
	if a.vm != nil {
		if err := a.msb.CheckStorage(ctx, a.id.Name); err != nil {
			return nil, nil, err
		}
	}
	values, err := a.values(ctx, a.spec.Secrets)
	if err != nil {
		return nil, nil, err
	}
	for _, certificate := range a.spec.Policy.UpstreamCAs {
		if err := a.writeCA(ctx, certificate); err != nil {
			return nil, nil, err
		}
	}
	for _, dir := range a.spec.hookDirs {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, nil, err
		}
	}
	volumes, err := a.volumes(ctx)
	return values, volumes, err
}

// writeCA takes a lock of its own, because sandboxes share these files.
func (a *applier) writeCA(ctx context.Context, certificate string) error {
	path := a.caPath(certificate)
	unlock, err := hostfile.Lock(ctx, filepath.Dir(path)+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	return a.msb.Files().Write(path, []byte(certificate), 0o600)
}

func (a *applier) values(ctx context.Context, bindings []secret.Binding) (msb.SecretValues, error) {
	values := msb.SecretValues{}
	for _, binding := range bindings {
		value, err := a.Secrets.Value(ctx, binding)
		if err != nil {
			return nil, err
		}
		values[binding.Name] = value
	}
	return values, nil
}

func (a *applier) imageDefaults(ctx context.Context, image string) (*microvm.ImageDefaults, error) {
	defaults, err := a.msb.DefaultsOf(ctx, image)
	if defaults == nil && err == nil && a.spec.Pull {
		if err = a.msb.FetchImage(ctx, image); err == nil {
			defaults, err = a.msb.DefaultsOf(ctx, image)
		}
	}
	switch {
	case defaults != nil || err != nil:
		return defaults, err
	case image != a.spec.Image:
		return nil, fmt.Errorf(`on_image_change keeps the sandbox on the image %s, which msb's store no longer has. Load it again, which keeps the whole disk. With on_image_change = "recreate", only the paths in keep would stay`, image)
	}
	return nil, fmt.Errorf("msb's store has no image %s. Give the reference of an msb_image, not its name, or set pull = true to get it from its registry", image)
}

// volumes makes Docker's volume and finds the others, since msb would silently make a missing one.
func (a *applier) volumes(ctx context.Context) (map[string]microvm.Volume, error) {
	mounts := slices.DeleteFunc(slices.Clone(a.spec.Mounts), func(m microvm.Mount) bool { return m.Volume == "" })
	if len(mounts) == 0 {
		return nil, nil
	}
	volumes, err := a.Volumes.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, mount := range mounts {
		// One that our VM has is fit to use again, even if its claim has been deleted.
		_, exists := volumes[mount.Volume]
		if attached := exists && a.vm != nil && slices.Contains(a.vm.Mounts, mount); a.spec.isDockerDisk(mount) && !attached {
			// With no holder, it is swept once this sandbox no longer has it.
			if volumes[mount.Volume], _, err = a.Volumes.Acquire(ctx, claim.Claimant{Claim: claim.Claim{Owner: a.id.Owner}}, mount.Volume, a.spec.DockerDisk); err != nil {
				return nil, err
			}
		}
		if _, exists := volumes[mount.Volume]; !exists {
			return nil, fmt.Errorf("msb has no volume %q: declare it as an msb_volume, and refer to that resource's name", mount.Volume)
		}
	}
	return volumes, nil
}

func (s Spec) isDockerDisk(mount microvm.Mount) bool {
	return s.DockerDisk > 0 && mount.Guest == dockerDir
}

// dropsDockerDisk reports whether have is a volume that we made for Docker, and that s does without.
func (s Spec) dropsDockerDisk(have microvm.Mount) bool {
	return have.Guest == dockerDir && strings.HasPrefix(have.Volume, s.dockerDiskPrefix()) && !slices.Contains(s.Mounts, have)
}

func (s Spec) dockerDiskPrefix() string { return fmt.Sprintf("%.100s-docker-", s.Name) }

// checkPorts finds a port that is taken, which msb would only note in its log.
func (a *applier) checkPorts() error {
	for _, port := range a.spec.Ports {
		if a.vm != nil && isBooted(a.vm) && slices.ContainsFunc(a.vm.Ports, func(held microvm.Port) bool { return portsCollide(port, held) }) {
			continue
		}
		var listener io.Closer
		var err error
		if port.Protocol == "udp" {
			listener, err = net.ListenPacket("udp", port.HostAddress())
		} else {
			listener, err = net.Listen("tcp", port.HostAddress())
		}
		if err != nil {
			return fmt.Errorf("the guest's port %d cannot be published (%w): free the host's port, or choose another in ports", port.Guest, err)
		}
		_ = listener.Close()
	}
	return nil
}
