package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// supplies are what a boot needs from the host. They are gathered while a running VM is still untouched.
type supplies struct {
	features msb.Features
	secrets  msb.SecretValues
	volumes  map[string]microvm.Volume
	// image and rootDisk are for a new VM. rootDisk is empty for a new disk.
	image    microvm.ImageDefaults
	rootDisk string
}

// gather does its work once, so that a password manager does not ask again for each plan of an apply.
func (b *supplies) gather(ctx context.Context, s *Sandbox, goal plan.Goal) (err error) {
	if b.secrets != nil {
		return nil
	}
	b.features, err = s.features(ctx, goal)
	if err := errors.Join(s.Msb.CheckHypervisor(), err, checkPorts(goal.Ports, s.VM)); err != nil {
		return err
	}
	if b.secrets, err = s.secretValues(ctx, goal.Secrets); err != nil {
		return err
	}
	for _, certificate := range goal.Policy.UpstreamCAs {
		if err := writeCA(ctx, s.Msb.Files(), goal.CAPath(certificate), certificate); err != nil {
			return err
		}
	}
	if err := mount.MakeHookDirs(goal.Mounts); err != nil {
		return err
	}
	return b.findVolumes(ctx, s, goal)
}

// writeCA takes a lock of its own, because sandboxes share the files of certificates.
func writeCA(ctx context.Context, files hostfile.FS, path, certificate string) error {
	unlock, err := hostfile.Lock(ctx, filepath.Dir(path)+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	return files.Write(path, []byte(certificate), 0o600)
}

// secretValues gives values for msb, and for nothing else. The store has a write-only value, and the caller reads any other.
func (s *Sandbox) secretValues(ctx context.Context, bindings []secret.Binding) (msb.SecretValues, error) {
	values := msb.SecretValues{}
	for _, binding := range bindings {
		source, err := s.Secrets.SourceOf(binding)
		if err != nil {
			return nil, err
		}
		answer := Answer{Value: source.Value}
		if answer.Value == "" {
			answer = s.Ask(Need{Secret: &source})
		}
		if err := answer.err(); err != nil {
			return nil, fmt.Errorf("the secret %s: %w", binding.Name, err)
		}
		if err := s.Secrets.NoteDelivery(ctx, binding.Revision, answer.Value); err != nil {
			return nil, err
		}
		if values[binding.Name], answer.Delivery.Revision = answer.Value, binding.Revision; s.read == nil {
			s.read = map[string]secret.Delivery{}
		}
		answer.Delivery.Fingerprint = s.Secrets.Fingerprint(binding.Revision, answer.Value)
		last := s.Record.Deliveries[binding.Name]
		answer.Delivery.Strayed = last.Revision == binding.Revision && (last.Strayed || last.Fingerprint != answer.Delivery.Fingerprint) &&
			!source.Renews() && s.Secrets.IsBorrowed(binding.Revision)
		s.read[binding.Name] = answer.Delivery
	}
	return values, nil
}

// forgetStrays makes the plan of a record rotate each secret whose value has strayed, and names those.
func forgetStrays(r *state.Record) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Deliveries)) {
		if r.Deliveries[name].Strayed {
			names = append(names, name)
			if delete(r.Deliveries, name); r.VM != nil && r.VM.Boot != nil {
				delete(r.VM.Boot.Secrets, name)
			}
		}
	}
	return names
}

// ShowStrays is for the report of a refresh, which is never saved. The sandbox stays active, as it does when a secret's own record has seen another value.
func (s *Sandbox) ShowStrays(report *Report) {
	if !report.Active {
		return
	}
	if names := forgetStrays(s.Record); names != nil {
		report.Problem = "it was started with another value of " + strings.Join(names, ", ") + " than it was applied with"
	}
}

// noteDeliveries follows a call in which msb has taken the values that were read.
func (s *Sandbox) noteDeliveries() {
	if s.Record.Deliveries == nil {
		s.Record.Deliveries = map[string]secret.Delivery{}
	}
	maps.Copy(s.Record.Deliveries, s.read)
}

func (b *supplies) findImage(ctx context.Context, client *msb.Client, goal plan.Goal, image string) error {
	defaults, err := client.Images.Defaults(ctx, image)
	if defaults == nil && err == nil && goal.Pull {
		if err = client.Images.Pull(ctx, image); err == nil {
			defaults, err = client.Images.Defaults(ctx, image)
		}
	}
	switch {
	case err != nil:
		return err
	case defaults != nil:
		b.image = *defaults
		return nil
	case image != goal.Image:
		return fmt.Errorf(`on_image_change keeps the sandbox on the image %s, which msb's store no longer has. Load it again, which keeps the whole disk. With on_image_change = "recreate", only the paths in keep would stay`, image)
	}
	return fmt.Errorf("msb's store has no image %s. Give the reference of an msb_image, not its name, or set pull = true to get it from its registry", image)
}

// findVolumes makes Docker's volume and requires the others, because msb would silently make a volume that is missing.
func (b *supplies) findVolumes(ctx context.Context, s *Sandbox, goal plan.Goal) (err error) {
	wanted := slices.DeleteFunc(slices.Clone(goal.Mounts), func(m microvm.Mount) bool { return m.Volume == "" })
	if len(wanted) == 0 {
		return nil
	}
	if b.volumes, err = s.Volumes.List(ctx); err != nil {
		return err
	}
	for _, m := range wanted {
		// A volume that the VM has is fit to use again, even if its claim has been deleted.
		_, exists := b.volumes[m.Volume]
		if attached := exists && s.VM != nil && slices.Contains(s.VM.Mounts, m); goal.IsDockerDisk(m) && !attached {
			// The claim has no holder, so the volume is collected once this sandbox no longer has it.
			if b.volumes[m.Volume], _, err = s.Volumes.Acquire(ctx, claim.Claimant{Claim: claim.Claim{Owner: goal.Owner}}, m.Volume, goal.DockerDisk); err != nil {
				return err
			}
		} else if !exists {
			return fmt.Errorf("msb has no volume %q: declare it as an msb_volume with the same host, and refer to that resource's name", m.Volume)
		}
	}
	return nil
}

// checkPorts finds a port that is taken, which msb would only note in its log. vm may be nil.
func checkPorts(ports []microvm.Port, vm *microvm.Sandbox) error {
	for _, port := range ports {
		if vm != nil && vm.Booted() && slices.ContainsFunc(vm.Ports, port.Collides) {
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
