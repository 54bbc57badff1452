package state

import (
	"cmp"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// StatusForeign is the status of a sandbox whose name another owner's VM has taken.
const StatusForeign = "foreign"

// Status is how a sandbox stands.
type Status struct {
	// VMStatus is one of msb's, plan.StatusAbsent or StatusForeign.
	VMStatus string
	// Active means that commands run in the VM, under the configuration that was last asked for.
	Active bool
	// Problem says how the sandbox differs from that configuration. A disabled sandbox need have no problem.
	Problem string

	DesiredRevision, AppliedRevision string
	// VM is nil unless the sandbox has a VM of its own.
	VM *microvm.Sandbox
	// Policy is the encoded policy of the last apply, and empty if the VM is still under another policy.
	Policy string
	// Spec is nil unless the host has the sandbox's record.
	Spec *spec.Spec
}

// Status is the one place that decides whether a sandbox is active.
func (e *Entry) Status(id Identity) Status {
	s, r := Status{VMStatus: plan.StatusAbsent}, e.Record
	if e.HasVMOf(id) {
		s.VMStatus, s.VM = e.VM.Status, e.VM
	}
	if e.HasRecordOf(id) {
		s.DesiredRevision, s.AppliedRevision, s.Spec = r.DesiredRevision, r.AppliedRevision, &r.Spec
		if s.VM == nil || e.Goal().Enforces(s.VM) {
			s.Policy = r.Spec.Policy.Encode()
		}
	}
	switch {
	case e.VM != nil && s.VM == nil:
		s.VMStatus, s.Problem = StatusForeign, "a VM that is not this configuration's has its name"
	case s.Spec == nil:
		s.Problem = "this host has no record of an apply"
	case r.Holder != id.Holder:
		s.Problem = "it has been imported, and no apply has taken it over yet"
	default:
		s.Problem = cmp.Or(r.unapplied(), e.drift())
		s.Active = s.Problem == "" && r.Spec.Enabled
	}
	return s
}

// drift says how the VM differs from the record.
func (e *Entry) drift() string {
	r, vm := e.Record, e.VM
	switch {
	case vm == nil && r.Spec.Enabled && r.VM == nil:
		return "it has no VM until the next apply"
	case vm == nil && r.Spec.Enabled:
		return "its VM has been removed"
	case vm == nil:
		return ""
	case r.VM == nil:
		return "its VM was made outside Terraform"
	case r.Spec.Enabled && r.Stopped && vm.Halted():
		return "it has been stopped"
	case r.Spec.Enabled && vm.Status == microvm.StatusPaused:
		return "its VM is paused, which an apply or `msb resume " + vm.Name + "` ends"
	case r.Spec.Enabled && vm.Status != microvm.StatusRunning, !r.Spec.Enabled && !vm.Halted():
		return fmt.Sprintf("its VM's status is %s%s", vm.Status, r.Recovery.note())
	case r.VM.Boot == nil && r.Recovery.Failure != "":
		return "it has not come back from a crash: " + r.Recovery.Failure
	case !r.Spec.Enabled && r.VM.Outdated == vm.CreatedAt:
		return ""
	}
	_, why := plan.Differences(e.Goal(), r.VM, vm)
	return why
}
