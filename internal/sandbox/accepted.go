package sandbox

import (
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// Accepted is the most that an apply may do, because its plan showed it.
type Accepted struct {
	Loss disk.Loss
	// Restart allows the processes of a running VM to be ended.
	Restart bool
}

// Anything is accepted where no plan can be compared.
var Anything = Accepted{Loss: disk.Everything, Restart: true}

// Accepted is what a user accepts with a plan that shows e.
func (e Effect) Accepted() Accepted {
	return Accepted{Loss: e.Loss, Restart: !e.Running || e.cost >= Restart}
}

// CheckLoss refuses a change that prevent_recreate or on_image_change forbids.
func (s Spec) CheckLoss(e Effect) error {
	if e.keptImageGone {
		return fmt.Errorf(`it needs a new VM, and on_image_change keeps it on the image %.19s. The reference %s has moved to another image, and msb can make a VM only from a reference. `+
			`Load the old image again under any name, or set on_image_change = "recreate"`, e.Disk.Digest, e.Disk.Image)
	}
	if !s.PreventRecreate || !s.Enabled || (e.Loss == disk.Nothing && !e.dropsDocker) {
		return nil
	}
	why := e.why()
	if e.Loss != disk.Nothing {
		why = strings.TrimPrefix(why+"; its root disk is "+e.Lost(), "; ")
	}
	return fmt.Errorf("the VM would have to be recreated (%s), and prevent_recreate forbids that. Undo the change, or save what would be lost and set prevent_recreate = false", why)
}

// checkAccepted refuses an effect that the configuration forbids, or that the plan did not show.
func (a *applier) checkAccepted(e Effect) error {
	switch forbidden := a.spec.CheckLoss(e); {
	case forbidden != nil:
		return forbidden
	case e.Loss > a.accepted.Loss:
		return fmt.Errorf("the root disk would be %s (%s), which the plan did not say. Make a new plan, with a refresh", e.Lost(), e.Why())
	case e.Running && e.cost >= Restart && !a.accepted.Restart:
		return a.refuseRestart(e.Why())
	}
	return nil
}

// refuseRestart ends an apply that has turned out to need a restart. The next plan shows it.
func (a *applier) refuseRestart(why string) error {
	if a.record.VM != nil && a.record.VM.Boot != nil {
		a.record.VM.Boot.RestartFor = a.spec.shape()
	}
	return fmt.Errorf("the VM would have to restart, which ends its processes, and the plan did not say so: %s. Make a new plan, which shows the restart", why)
}
