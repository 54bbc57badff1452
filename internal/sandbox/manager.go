package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
)

const (
	ownerLabel = "terraform.owner"

	settleTimeout = 2 * time.Minute
	settlePoll    = time.Second
)

// Manager keeps the sandboxes of one msb store, and the secrets and volumes that they use.
type Manager struct {
	Secrets secret.Store
	Volumes volume.Store
	// SweepImages, when set, removes the images that were only waiting for a VM to go.
	SweepImages func(context.Context) error
	msb         *msb.Client
	// leaving names a sandbox whose record no longer keeps anything.
	leaving string
}

// New makes a Manager without touching the store.
func New(client *msb.Client) *Manager {
	m := &Manager{msb: client}
	m.Secrets = secret.Store{Dir: filepath.Join(client.RecordsDir(), "secrets"), Files: client.Files(), Users: m.secretUsers}
	m.Volumes = volume.Store{Msb: client, Users: m.volumeUsers}
	return m
}

// CheckHypervisor says why no sandbox can boot here.
func (m *Manager) CheckHypervisor() error { return m.msb.CheckHypervisor() }

// Identity says who is asking about which sandbox.
type Identity struct {
	Name  string
	Owner string
	// Holder tells one owner's resources apart, so that destroying an old one spares the
	// sandbox that its successor has taken over.
	Holder string
	// Adopt is the creation time of a VM that the user has imported, whoever made it.
	Adopt string
}

func (id Identity) owns(vm *msb.Sandbox) bool {
	return vm.Labels[ownerLabel] == id.Owner || vm.CreatedAt == id.Adopt
}

func (id Identity) ownsRecord(r *record) bool { return r != nil && r.Owner == id.Owner }

func notOurs(vm *msb.Sandbox) error {
	whose := "was not made by Terraform"
	if owner := vm.Labels[ownerLabel]; owner != "" {
		whose = fmt.Sprintf("belongs to the owner %q", owner)
	}
	return fmt.Errorf("the sandbox %q in msb %s, so it is left alone. Choose another name, import it, or remove it with: msb rm --force %[1]s", vm.Name, whose)
}

// checkAvailable makes sure that id may have the name that r and vm are found under.
func (m *Manager) checkAvailable(id Identity, r *record, vm *msb.Sandbox) error {
	switch {
	case vm != nil && !id.owns(vm):
		return notOurs(vm)
	case vm == nil && r != nil && r.Owner != id.Owner && r.VM == nil:
		return fmt.Errorf("the name %q is held by the owner %q, whose sandbox has not booted yet. Choose another name, or if that configuration is gone, delete %s",
			id.Name, r.Owner, m.recordPath(id.Name))
	}
	return nil
}

func checkStatusKnown(vm *msb.Sandbox) error {
	if vm == nil || slices.Contains([]string{msb.StatusRunning, msb.StatusPaused, msb.StatusStopped, msb.StatusCrashed}, vm.Status) || isTransient(vm) {
		return nil
	}
	return fmt.Errorf("msb reports the status %q for the sandbox %q, which this release does not know, so nothing was changed. Upgrade the provider, or look with: msb inspect %[2]s", vm.Status, vm.Name)
}

func isBooted(vm *msb.Sandbox) bool {
	return vm.Status == msb.StatusRunning || vm.Status == msb.StatusPaused
}

func isTransient(vm *msb.Sandbox) bool { return slices.Contains(msb.TransientStatuses, vm.Status) }

// settled inspects a sandbox, and if it is id's, waits for it to leave a transient status.
func (m *Manager) settled(ctx context.Context, id Identity) (*msb.Sandbox, error) {
	deadline := time.Now().Add(settleTimeout)
	if limit, ok := ctx.Deadline(); ok {
		// Giving up early leaves time to say why.
		deadline = time.Now().Add(min(settleTimeout, time.Until(limit)/2))
	}
	for {
		vm, err := m.msb.InspectSandbox(ctx, id.Name)
		switch {
		case vm == nil || !id.owns(vm):
			return vm, err
		case !isTransient(vm):
			return vm, checkStatusKnown(vm)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the sandbox %q stays in the status %q, so nothing was changed. End it with `msb stop --force %[1]s`, or remove it with `msb rm --force %[1]s`, and try again", id.Name, vm.Status)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(settlePoll):
		}
	}
}

func (m *Manager) records() ([]record, error) {
	records, err := hostfile.LoadAll[record](m.recordsDir())
	return slices.DeleteFunc(records, func(r record) bool { return r.Spec.Name == m.leaving }), err
}

func (m *Manager) secretUsers(id string) ([]string, error) {
	records, err := m.records()
	var users []string
	for _, r := range records {
		if slices.ContainsFunc(r.Spec.Secrets, func(b secret.Binding) bool { return b.Revision.ID() == id }) {
			users = append(users, r.Spec.Name)
		}
	}
	return users, err
}

// volumeUsers counts our records as well as msb's sandboxes, for those that have no VM at present.
func (m *Manager) volumeUsers(ctx context.Context) (map[string][]volume.User, error) {
	users := map[string][]volume.User{}
	add := func(user volume.User, mounts []msb.Mount) {
		for _, mount := range mounts {
			users[mount.Volume] = append(users[mount.Volume], user)
		}
	}
	records, err := m.records()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		add(volume.User{Sandbox: r.Spec.Name, Owner: r.Owner}, r.Spec.Mounts)
	}
	names, err := m.msb.SandboxNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		vm, err := m.msb.InspectSandbox(ctx, name)
		if err != nil {
			return nil, err
		}
		if vm != nil {
			add(volume.User{Sandbox: name, Owner: vm.Labels[ownerLabel]}, vm.Mounts)
		}
	}
	return users, nil
}

// sweep removes the secrets and volumes that were only waiting for a sandbox to let go of them.
func (m *Manager) sweep(ctx context.Context, owner string) error {
	return errors.Join(m.Secrets.Sweep(ctx), m.Volumes.Sweep(ctx, owner))
}

func unswept(err error) (warnings []string) {
	if err != nil {
		return []string{fmt.Sprintf("A secret or volume that is no longer needed could not be removed, and the next change to a sandbox tries again: %v", err)}
	}
	return nil
}

func (m *Manager) sweepImages(ctx context.Context) (warnings []string) {
	if m.SweepImages == nil {
		return nil
	}
	if err := m.SweepImages(ctx); err != nil {
		return []string{fmt.Sprintf("An unused image was not removed: %v\nRemove it later with: terraform-provider-msb prune", err)}
	}
	return nil
}
