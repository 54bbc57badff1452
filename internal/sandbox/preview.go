package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Preview is what Apply would do to the sandbox as it is now.
type Preview struct {
	Effect
	// Obstacle is why the apply would be refused, unless something else removes the cause first.
	Obstacle error
	// Warnings are what will not work on this msb.
	Warnings []string
}

// Preview changes nothing. ready is false when the last refresh found the guest not ready.
func (m *Manager) Preview(ctx context.Context, id Identity, spec Spec, ready bool) (Preview, error) {
	stored, err := m.load(id.Name)
	if err != nil {
		return Preview{}, err
	}
	features, err := m.features(ctx, spec)
	if err != nil {
		return Preview{}, err
	}
	vm, err := m.msb.InspectSandbox(ctx, id.Name)
	if err != nil {
		return Preview{}, err
	}
	preview, creating := Preview{Warnings: spec.cutRequests(features)}, id.Holder == ""
	if id, preview.Obstacle = id.acquire(stored, vm, creating); preview.Obstacle != nil {
		return preview, nil //nolint:nilerr // it may be gone by the apply
	}
	var known *vmRecord
	if vm != nil {
		if known, err = m.recall(ctx, id, stored, spec, vm); err != nil {
			return Preview{}, err
		}
	}
	seen, err := m.observe(id, stored, known, vm)
	if err == nil && spec.Enabled {
		seen.Digests, err = m.digestsFor(ctx, spec.Image, seen.Disk)
	}
	if err != nil && spec.Enabled {
		return Preview{}, err
	}
	switch {
	case err != nil:
		preview.Obstacle = err
	case stored == nil && vm == nil:
		preview.Obstacle = m.acquireDisk(id, seen.Disk, creating)
	default:
		preview.Obstacle = checkStatusKnown(vm)
	}
	seen.Unready = !ready
	preview.Effect = m.assess(spec, id.Owner, seen)
	return preview, nil
}

// UnknownArguments names the arguments that only the apply will know, apart from secrets' revisions.
func UnknownArguments(paths []strict.Path) []string {
	var names []string
	for _, at := range paths {
		if at.Root() != "secrets" || at != at.Parent().Key("revision") {
			names = append(names, at.Root())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// MayLose reports whether a change of the argument can cost some of the root disk, or Docker's.
func (p Preview) MayLose(argument string) bool {
	return slices.Contains([]string{"image", "on_image_change", "root_disk", "docker"}, argument) ||
		(p.Loss != disk.Nothing && slices.Contains([]string{"keep", "clones", "enabled"}, argument)) ||
		(p.Disk.Obstacle != "" && slices.Contains([]string{"egress", "secrets", "mounts", "volumes", "ports", "env_passthrough"}, argument))
}

// UnsetPassthrough lists the names in env_passthrough that have no value here.
func (s Spec) UnsetPassthrough() []string {
	unset := slices.DeleteFunc(slices.Clone(s.Passthrough), isSet)
	for i, name := range unset {
		unset[i] = passthroughName(name)
	}
	return unset
}

// passthroughName does not repeat what may be a value, given in place of its variable's name.
func passthroughName(name string) string {
	if strict.IsUsualName(name) || isSet(name) {
		return name
	}
	return "a name that looks like a value"
}

// availablePassthrough leaves out the names that are not set, which msb would fail on.
func (s Spec) availablePassthrough() []string {
	return slices.DeleteFunc(slices.Clone(s.Passthrough), func(name string) bool { return !isSet(name) })
}

func isSet(name string) bool {
	_, set := os.LookupEnv(name)
	return set
}

// features makes sure that this msb, as it is set up, can run spec.
func (m *Manager) features(ctx context.Context, spec Spec) (msb.Features, error) {
	features, err := m.msb.Features(ctx)
	if err == nil && spec.Enabled {
		err = m.msb.CheckSandbox(ctx, m.machine(spec), microvm.Settings{CPUs: spec.CPUs, Memory: spec.Memory, RootDisk: spec.RootDisk, Workdir: spec.Workdir})
	}
	if err != nil {
		return features, err
	}
	return features, spec.checkFeatures(features)
}

func (s Spec) checkFeatures(features msb.Features) error {
	if features.MaxConnections > 0 && s.Policy.Limits.Connections > features.MaxConnections {
		return fmt.Errorf("the policy's rate_limit.connections can be at most %d in msb %s. Lower it, or upgrade with: msb self update", features.MaxConnections, features.Version)
	}
	for _, use := range s.secretUses() {
		if use.HasOptions() && !features.SecretOptions {
			return fmt.Errorf("the substitution and passthrough_hosts of the secret %s need msb %s or later, and this is %s. Remove them, or upgrade with: msb self update",
				use.Name, msb.FirstWith(func(f msb.Features) bool { return f.SecretOptions }), features.Version)
		}
	}
	return nil
}

// recall is our record of the VM. For one that was imported, or whose record is lost, it is
// made up from what msb knows, with no boot to its credit.
func (m *Manager) recall(ctx context.Context, id Identity, stored *record, spec Spec, vm *microvm.Sandbox) (*vmRecord, error) {
	if id.holds(stored) && stored.VM != nil && (stored.VM.CreatedAt == vm.CreatedAt || id.Adopt != vm.CreatedAt) {
		return stored.VM, nil
	}
	known := &vmRecord{CreatedAt: vm.CreatedAt}
	for _, name := range spec.Passthrough {
		if _, passed := vm.Env[name]; passed || !isSet(name) {
			known.Passthrough = append(known.Passthrough, name)
		}
	}
	if vm.Image == "" {
		return known, nil // It boots from a directory or a disk, and will be recreated.
	}
	defaults, err := m.msb.DefaultsOf(ctx, vm.Image)
	if defaults != nil {
		known.Defaults = *defaults
	}
	recallTrust(known, vm)
	return known, err
}
