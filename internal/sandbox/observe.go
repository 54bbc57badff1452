package sandbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux"
)

// Report is how a sandbox stands.
type Report struct {
	state.Status
	// Claim is that of whoever asked.
	Claim claim.Claim
	// Seen is fit for Terraform's state. It is nil unless the sandbox is held and on record.
	Seen *plan.Observation
	// Disk is set for a kept disk that is all that is left of the sandbox.
	Disk plan.Disk
	// Shell is the path of the script that runs commands in the sandbox.
	Shell          string
	ShellInstalled bool
	// Sessions name those that run in the guest.
	Sessions []string
	// Troubles say which of a running VM's secrets are not being renewed.
	Troubles []string
}

// Report follows Inspect. It changes nothing.
func (s *Sandbox) Report(ctx context.Context) (report Report, err error) {
	if s.ID.Holder == "" {
		s.Record = nil // The record is that of an earlier VM of this name.
	}
	report = s.describe(ctx)
	if s.Record == nil && s.VM == nil {
		if report.Disk, err = s.disk().Inspect(nil); err != nil {
			return Report{}, err
		}
	}
	// A plan must show the restart of a guest that is not ready, also after an apply that failed.
	if (report.Active || report.Seen != nil) && report.VMStatus == microvm.StatusRunning && s.Record.VM.Boot != nil {
		boot := s.Record.VM.Boot
		if err := s.guest().Probe(ctx, boot.ID, boot.OnStart, s.Record.Spec.DockerDisk > 0); err != nil {
			if report.Active, report.Problem = false, cmp.Or(report.Problem, state.FirstLine(err)); report.Seen != nil {
				report.Seen.Unready = guest.Answered(err)
			}
		}
	}
	if report.VMStatus == microvm.StatusRunning && report.Spec != nil {
		report.Troubles = s.Record.Troubles(time.Now())
		if report.Sessions = tmux.Running(ctx, s.Msb, s.Entry); report.Seen != nil {
			report.Seen.Sessions = report.Sessions
		}
	}
	return report, ctx.Err()
}

// describe is Report without a word to the guest.
func (s *Sandbox) describe(ctx context.Context) Report {
	script, r := s.shell(s.ID.Owner), s.Record
	report := Report{Status: s.Status(s.ID), Claim: s.ID.Claim, Shell: script.Path(), ShellInstalled: script.Installed()}
	if r == nil || r.Holder != s.ID.Holder || (s.VM != nil && (r.VM == nil || !s.HasVMOf(s.ID))) {
		return report
	}
	seen, err := s.observation(r.VM)
	if err == nil {
		seen.Digests, err = s.digestsFor(ctx, r.Spec.Image, seen.Disk)
	}
	// A plan that needs the disk reports the error.
	if err == nil {
		report.Seen = new(seen.Redacted(r.Spec.Env))
	}
	return report
}

// observation puts the record, the VM and the disk together. known is what is known of the VM.
func (s *Sandbox) observation(known *plan.VMRecord) (seen plan.Observation, err error) {
	if s.VM != nil {
		seen.VM, seen.Known = s.VM, known
	}
	if r := s.Record; r != nil {
		seen.Clones, seen.CloneVolumes = spec.GuestPaths(r.Clones), r.CloneVolumes()
		seen.UnsettledClones = known != nil && known.Boot != nil && !slices.Equal(r.Clones, known.Boot.Clones)
	}
	seen.Policy = s.policy()
	seen.Disk, err = s.disk().Inspect(s.VM)
	return seen, err
}

// policy is that of the record, and nil if the VM is under another policy.
func (s *Sandbox) policy() *egress.Policy {
	if s.Record == nil || (s.VM != nil && !s.Goal().Enforces(s.VM)) {
		return nil
	}
	return &s.Record.Spec.Policy
}

// digestsFor keeps the references that bear on a disk and on the image that is wanted for that disk.
func (s *Sandbox) digestsFor(ctx context.Context, wanted string, root plan.Disk) (plan.ImageDigests, error) {
	if root.Digest == "" {
		return nil, nil
	}
	digests, err := s.Msb.Images.Digests(ctx)
	maps.DeleteFunc(digests, func(reference, digest string) bool {
		return reference != wanted && reference != root.Image && digest != root.Digest
	})
	return digests, err
}

// vmRecord is the record's part about the VM. A VM that was imported, or whose record is lost, gets one from what msb knows.
func (s *Sandbox) vmRecord(ctx context.Context, id state.Identity, goal plan.Goal) (*plan.VMRecord, error) {
	switch {
	case s.VM == nil:
		return nil, nil
	case s.HasRecordOf(id) && s.Record.VM != nil && (s.Record.VM.CreatedAt == s.VM.CreatedAt || id.Adopt != s.VM.CreatedAt):
		return s.Record.VM, nil
	case s.VM.Image == "":
		// The VM boots from a directory or a disk, and will be recreated.
		return goal.RecordOfFound(s.VM, microvm.ImageDefaults{}), nil
	}
	defaults, err := s.Msb.Images.Defaults(ctx, s.VM.Image)
	return goal.RecordOfFound(s.VM, *cmp.Or(defaults, &microvm.ImageDefaults{})), err
}
