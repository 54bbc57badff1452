package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// interrupted is the Failure from the start of an apply until its end, so that a crash counts as one.
const interrupted = "it was interrupted"

// record is what the host remembers of one sandbox.
type record struct {
	claim.Claim
	// Spec is what the last apply aimed at, whether or not it got there.
	Spec            Spec   `json:"spec"`
	DesiredRevision string `json:"desired_revision"`
	// AppliedRevision is that of the last apply that succeeded.
	AppliedRevision string    `json:"applied_revision,omitempty"`
	Failure         string    `json:"failure,omitempty"`
	VM              *vmRecord `json:"vm,omitempty"`
	// Clones are those that the guest has been given. Each stays on record until its last fetch has worked.
	Clones []clone.Spec `json:"clones,omitempty"`
	// LeavingVolumes hold clones, and are no longer asked for. They stay until those have been fetched.
	LeavingVolumes []microvm.Mount `json:"leaving_volumes,omitempty"`
	// Creating means that msb was asked for a VM when the name had no directory, so that any it has now is ours.
	Creating bool `json:"creating,omitempty"`
}

// vmRecord is what msb cannot tell us about a VM.
type vmRecord struct {
	CreatedAt   string                `json:"created_at"`
	Defaults    microvm.ImageDefaults `json:"defaults"`
	Passthrough []string              `json:"env_passthrough,omitempty"`
	// Unlogged means that it was made with log_blocked = false.
	Unlogged bool `json:"unlogged,omitempty"`
	// Spared is the creation time of a VM that a disabled sandbox keeps, out of date, for the sake of its disks.
	Spared string `json:"spared,omitempty"`
	// Boot is nil unless we booted the VM and everything that follows a boot succeeded.
	Boot *bootRecord `json:"boot,omitempty"`
}

type bootRecord struct {
	ID      string                     `json:"id"`
	Memory  microvm.MiB                `json:"memory_mib"`
	Secrets map[string]secret.Revision `json:"secrets,omitempty"`
	// Git is the revision of what git in the guest was given.
	Git     string         `json:"git,omitempty"`
	OnStart []StartCommand `json:"on_start,omitempty"`
	Clones  []clone.Spec   `json:"clones,omitempty"`
	// RestartFor is the shape of a Spec that an apply could not reach without a restart, which its plan had not shown.
	RestartFor string `json:"restart_for,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Owner == "" || r.Holder == "" || r.DesiredRevision == "" || (r.VM != nil && r.VM.CreatedAt == "") {
		return errors.New("it lacks an owner, a holder, a revision or its VM's identity")
	}
	return microvm.CheckObjectName(r.Spec.Name)
}

// unapplied says why the last apply does not count, and is empty when it does.
func (r record) unapplied() string {
	switch {
	case r.Failure != "":
		return "the last apply failed: " + r.Failure
	case r.AppliedRevision != r.DesiredRevision:
		return "its configuration is not applied"
	}
	return ""
}

// remedy is for a sandbox that should be active and is not.
func (r record) remedy() string {
	if r.unapplied() != "" {
		return "Run terraform apply"
	}
	return "Run terraform apply, or after a reboot or a crash: msbtf start " + r.Spec.Name
}

func (m *Manager) recordsDir() string { return filepath.Join(m.msb.RecordsDir(), "sandboxes") }

func (m *Manager) recordPath(name string) string { return filepath.Join(m.recordsDir(), name+".json") }

func (m *Manager) lockPath(name string) string { return filepath.Join(m.recordsDir(), name+".lock") }

// load gives nil when there is no record.
func (m *Manager) load(name string) (*record, error) {
	if err := microvm.CheckObjectName(name); err != nil {
		return nil, err
	}
	stored, found, err := hostfile.Load[record](m.recordPath(name))
	if !found {
		return nil, err
	}
	if lock, err := os.Stat(m.lockPath(name)); err == nil && lock.Size() > 0 && stored.Failure == "" {
		stored.Failure = "its record could not be written"
	}
	return &stored, nil
}

// save must not leave an older record in force when it fails. So it marks that in the length of
// the lock's file, which takes no space and no writable directory.
func (m *Manager) save(r *record) error {
	if err := hostfile.Save(m.msb.Files(), m.recordPath(r.Spec.Name), *r); err != nil {
		_ = os.Truncate(m.lockPath(r.Spec.Name), 1)
		return err
	}
	return os.Truncate(m.lockPath(r.Spec.Name), 0)
}

// lock makes the caller the sandbox's one writer.
func (m *Manager) lock(ctx context.Context, name string) (unlock func(), err error) {
	return hostfile.Lock(ctx, m.lockPath(name))
}
