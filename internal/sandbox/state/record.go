package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Interrupted is the Failure from the start of an apply until its end, so that a crash counts as a failure.
const Interrupted = "it was interrupted"

// Record is what the host remembers of one sandbox.
type Record struct {
	claim.Claim
	// Spec is what the last apply aimed at, whether or not it got there.
	Spec            spec.Spec `json:"spec"`
	DesiredRevision string    `json:"desired_revision"`
	// AppliedRevision is that of the last apply that succeeded.
	AppliedRevision string         `json:"applied_revision,omitempty"`
	Failure         string         `json:"failure,omitempty"`
	VM              *plan.VMRecord `json:"vm,omitempty"`
	// Clones are those that the guest has been given. Each stays on record until its last fetch has worked.
	Clones []spec.Clone `json:"clones,omitempty"`
	// LeavingVolumes hold clones, and are no longer asked for. They stay until their clones have been fetched.
	LeavingVolumes []microvm.Mount `json:"leaving_volumes,omitempty"`
	// A create that is cut short leaves a directory that msb does not list. Creating means that the name had no
	// directory when msb was asked for the VM, so a directory of that name is ours to remove.
	Creating bool `json:"creating,omitempty"`
	// HasFiles means that the guest may have files that were copied from the host.
	HasFiles bool `json:"has_files,omitempty"`

	// Deliveries describe the values that the VM was last given, by the secrets' names.
	Deliveries map[string]secret.Delivery `json:"deliveries,omitempty"`
	// HostBoot names the boot of the host in which the guest was last set up.
	HostBoot string `json:"host_boot,omitempty"`
	// Stopped means that a user has stopped the VM, which then stays off until start or an apply.
	Stopped bool `json:"stopped,omitempty"`
	// Paused means that a backup has paused the VM, which must be resumed even if the backup is killed.
	Paused   bool     `json:"paused,omitempty"`
	Recovery Recovery `json:"recovery,omitzero"`
}

// FormatVersion is that of hostfile.Record.
func (Record) FormatVersion() int { return 1 }

// Validate refuses a record that cannot say whose sandbox it describes.
func (r Record) Validate() error {
	if r.Owner == "" || r.Holder == "" || r.DesiredRevision == "" || (r.VM != nil && r.VM.CreatedAt == "") {
		return errors.New("it lacks an owner, a holder, a revision or its VM's identity")
	}
	return microvm.CheckObjectName(r.Spec.Name)
}

// unapplied says why the last apply does not count, and is empty when it does.
func (r Record) unapplied() string {
	switch {
	case r.Failure != "":
		return "the last apply failed: " + r.Failure
	case r.AppliedRevision != r.DesiredRevision:
		return "its configuration is not applied"
	}
	return ""
}

// Advice tells a user what to do about a sandbox that should be active and is not.
func (r Record) Advice() string {
	if r.unapplied() != "" || r.VM == nil {
		return "Run terraform apply"
	}
	return "Run terraform apply, or: msbtf start " + r.Spec.Name
}

// Troubles say which secrets of a running VM are not being renewed.
func (r Record) Troubles(now time.Time) (troubles []string) {
	for _, binding := range r.Spec.Secrets {
		if trouble := r.Deliveries[binding.Name].Trouble(now); trouble != "" {
			troubles = append(troubles, binding.Name+" "+trouble)
		}
	}
	return troubles
}

// CreatedAt is that of the VM on record, and empty without one.
func (r Record) CreatedAt() string { return cmp.Or(r.VM, &plan.VMRecord{}).CreatedAt }

// CloneVolumes are the volumes that hold a clone on record.
func (r Record) CloneVolumes() []microvm.Mount {
	var found []microvm.Mount
	for _, mount := range slices.Concat(r.LeavingVolumes, r.Spec.Mounts) {
		holds := slices.ContainsFunc(r.Clones, func(c spec.Clone) bool { return lexical.Within(c.Guest, mount.Guest) })
		if mount.Volume != "" && holds && !slices.ContainsFunc(found, func(other microvm.Mount) bool { return other.Guest == mount.Guest }) {
			found = append(found, mount)
		}
	}
	return found
}

// ForgetLeavingVolumes takes LeavingVolumes off the record, with the clones on them.
func (r *Record) ForgetLeavingVolumes() {
	r.Clones = slices.DeleteFunc(slices.Clone(r.Clones), func(c spec.Clone) bool {
		return slices.ContainsFunc(r.LeavingVolumes, func(volume microvm.Mount) bool { return lexical.Within(c.Guest, volume.Guest) })
	})
	r.LeavingVolumes = nil
}

// ErrDisabled refuses a command that needs a running VM.
var ErrDisabled = errors.New("it is disabled. Set enabled = true, and run terraform apply")

// FirstLine shortens an error to what a record and a status keep of it.
func FirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("%.1000s", line)
}

// BootID is that of the guest that has been set up, and empty without one.
func (r Record) BootID() string {
	if r.VM == nil || r.VM.Boot == nil {
		return ""
	}
	return r.VM.Boot.ID
}
