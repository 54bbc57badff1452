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
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
)

const (
	settleTimeout = 2 * time.Minute
	settlePoll    = time.Second
)

// Manager keeps the sandboxes of one msb store, and the secrets and volumes that they use.
type Manager struct {
	Secrets secret.Store
	Volumes volume.Store
	// SweepImages, when set, removes the images that were only waiting for a VM to go.
	SweepImages func(context.Context) error
	// DeclaredSecrets, when set, lists the files of the configuration's secrets, which need not be applied yet.
	DeclaredSecrets func() []string
	msb             *msb.Client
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

// Shell is the script that runs commands in id's sandbox.
func (m *Manager) Shell(id Identity) shell.Script {
	return shell.Script{Msb: m.msb, Sandbox: id.Name, Owner: id.Owner}
}

func checkStatusKnown(vm *microvm.Sandbox) error {
	if vm == nil || slices.Contains([]string{microvm.StatusRunning, microvm.StatusPaused, microvm.StatusStopped, microvm.StatusCrashed}, vm.Status) || isTransient(vm) {
		return nil
	}
	return fmt.Errorf("msb reports the status %q for the sandbox %q, which this release does not know, so nothing was changed. Upgrade the provider, or look with: msb inspect %[2]s", vm.Status, vm.Name)
}

func isBooted(vm *microvm.Sandbox) bool {
	return vm.Status == microvm.StatusRunning || vm.Status == microvm.StatusPaused
}

func isHalted(vm *microvm.Sandbox) bool {
	return vm.Status == microvm.StatusStopped || vm.Status == microvm.StatusCrashed
}

func isTransient(vm *microvm.Sandbox) bool { return vm.Transient() }

// settled inspects a sandbox, and if it is id's, waits for it to leave a transient status.
func (m *Manager) settled(ctx context.Context, id Identity, r *record) (*microvm.Sandbox, error) {
	deadline := time.Now().Add(settleTimeout)
	if limit, ok := ctx.Deadline(); ok {
		// Giving up early leaves time to say why.
		deadline = time.Now().Add(min(settleTimeout, time.Until(limit)/2))
	}
	for {
		vm, err := m.msb.InspectSandbox(ctx, id.Name)
		switch {
		case vm == nil || !id.owns(r, vm):
			return vm, err
		case !isTransient(vm):
			return vm, checkStatusKnown(vm)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the sandbox %q stays in the status %q, so nothing was changed. End it with `msb stop --force %[1]s`, which keeps its disk, and try again", id.Name, vm.Status)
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
	records, err := m.records()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		for _, mount := range slices.Concat(r.Spec.Mounts, r.LeavingVolumes) {
			users[mount.Volume] = append(users[mount.Volume], volume.User{Sandbox: r.Spec.Name, Owner: r.Owner})
		}
	}
	sandboxes, err := m.msb.SandboxUses(ctx)
	for name, uses := range sandboxes {
		for _, mount := range uses.Mounts {
			users[mount.Name] = append(users[mount.Name], volume.User{Sandbox: name, Owner: uses.Labels[ownerLabel]})
		}
	}
	return users, err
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
		return []string{fmt.Sprintf("An unused image was not removed: %v\nRemove it later with: msbtf prune", err)}
	}
	return nil
}
