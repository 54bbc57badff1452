package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// ErrShutOff ends the error of an apply that could not narrow what a VM had.
var ErrShutOff = errors.New("\nThis apply takes access away, so the VM was stopped, and its disk is kept")

// Accepted is the most that an apply may do, because its plan showed it.
type Accepted struct {
	Loss Loss
	// Restart allows the processes of a running VM to be ended.
	Restart bool
	// NewVM allows a VM to be made.
	NewVM bool
}

// Anything is accepted where no plan can be compared.
var Anything = Accepted{Loss: LosesEverything, Restart: true, NewVM: true}

// Accepted is what a user accepts who has been shown p. A new VM on the same disk is only a restart to a user.
func (p Plan) Accepted() Accepted {
	return Accepted{Loss: p.Loss, Restart: !p.Running || p.Cost >= Restart, NewVM: true}
}

// Within is p if the user has accepted that much. Otherwise it is a refusal, which still shuts off a VM that is to lose access.
func (p Plan) Within(accepted Accepted) Plan {
	shutOff := slices.DeleteFunc(slices.Clone(p.Steps), func(step Step) bool { return step != ShutOff })
	switch {
	case p.Cost == Recreate && !accepted.NewVM:
		p.Steps, p.Refusal = nil, fmt.Sprintf("it needs a new VM, because %s. Run terraform apply", p.Why())
	case p.Refusal != "":
	case p.Loss > accepted.Loss && !p.DiskGone:
		p.Steps, p.Refusal = shutOff, fmt.Sprintf("the root disk would be %s (%s), which the plan did not say. Make a new plan, with a refresh", p.Lost, p.Why())
	case p.Running && p.Status == microvm.StatusRunning && p.Cost >= Restart && !accepted.Restart:
		p.Steps, p.Refusal = slices.Concat(shutOff, []Step{DeferRestart}), UnplannedRestart(p.Why())
	}
	return p
}

// UnplannedRestart words the refusal of a restart that the user has not accepted.
func UnplannedRestart(why string) string {
	return fmt.Sprintf("the VM would have to restart, which ends its processes, and the plan did not say so: %s. Make a new plan, which shows the restart", why)
}

// refusal is what the host, prevent_recreate or on_image_change has against the change.
func (p *planner) refusal() string {
	goal := p.goal
	switch {
	case p.seen.DiskError != "" || !goal.Enabled:
		return p.seen.DiskError
	case goal.KeepImage && p.Cost == Recreate && p.Loss == LosesNothing && p.Target.Image == p.Disk.Image && p.seen.Digests.moved(p.Disk):
		return fmt.Sprintf(`it needs a new VM, and on_image_change keeps it on the image %.19s. The reference %s has moved to another image, and msb can make a VM only from a reference. `+
			`Load the old image again under any name, or set on_image_change = "recreate"`, p.Disk.Digest, p.Disk.Image)
	case goal.PreventRecreate && (p.Loss != LosesNothing || p.dropsDocker):
		why := p.Why()
		if p.Loss != LosesNothing {
			why = strings.TrimPrefix(why+"; its root disk is "+p.Lost, "; ")
		}
		return fmt.Sprintf("the VM would have to be recreated (%s), and prevent_recreate forbids that. Undo the change, or save what would be lost and set prevent_recreate = false", why)
	}
	return p.seen.Unbootable
}

// MayLose reports whether another value of an argument can cost some of the root disk, or Docker's disk.
func (p Plan) MayLose(argument string) bool {
	return slices.Contains([]string{"image", "on_image_change", "root_disk", "docker"}, argument) ||
		(p.Loss != LosesNothing && slices.Contains([]string{"keep", "clones", "enabled"}, argument)) ||
		(p.Disk.Obstacle != "" && slices.Contains([]string{"egress", "secrets", "mounts", "volumes", "ports", "env_passthrough"}, argument))
}
