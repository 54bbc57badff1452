// Package plan decides what brings a sandbox to its spec. A Terraform plan, an apply and `start` all ask
// Make, so they cannot disagree. It touches no file, process or clock.
package plan

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Plan is what an apply does to a sandbox.
type Plan struct {
	// Steps are carried out in order. They are empty for a sandbox that is at its spec.
	Steps []Step
	// Refusal is why the apply fails once the Steps are done, and empty if it need not fail.
	Refusal string

	// Cost is the least that msb needs, and Reasons are the differences that cause it.
	Cost    Cost
	Reasons []string
	// Loss is what the apply takes of the root disk, and Lost says so in words. Turning off takes nothing.
	Loss Loss
	Lost string
	// Summary is one line for a reviewer, as in "restart, disk kept: allow + pypi.org".
	Summary string

	// Running, Paused and Disk describe the sandbox before the apply. A paused VM counts as running.
	Running, Paused bool
	Disk            Disk
	// Narrows means that the VM runs with more than it is to have, so that it stops even if the apply fails.
	Narrows bool
	// ImageMoved means that the sandbox gets another image under the same reference.
	ImageMoved bool
	// DiskGone means that a removal which was cut short has taken the root disk already.
	DiskGone bool

	// Status and Image are the VM's after the apply. Image is empty when there is no VM.
	Status, Image string
	// KeepsOutdatedVM means that a disabled sandbox keeps a VM that is out of date, because a disk would go with that VM.
	KeepsOutdatedVM bool

	// Modification is for the steps ModifyLive and ModifyStopped. msb may keep a secret's old options, so
	// ModifyStopped first removes the secrets in Narrowed, which lose an option.
	Modification microvm.Modification
	Narrowed     []string
	// Target is the disk and the image of the new VM.
	Target DiskTarget
}

// Make plans the least disruptive way from what was seen to the goal.
func Make(goal Goal, seen Observation) Plan { return makePlan(goal, goal.Shape(), seen) }

// Predict is Make for an observation that Terraform's state has kept. A saved plan may be applied in
// another directory, so the paths that the host resolves count as unchanged if their arguments are.
func Predict(goal Goal, seen Observation, sameMounts, sameClones bool) Plan {
	shape := goal.Shape()
	if seen.VM != nil && sameMounts {
		goal.Mounts = microvm.SortedMounts(seen.VM.Mounts)
	}
	if seen.VM != nil && seen.Known.Boot != nil && sameClones {
		goal.Clones = seen.Known.Boot.Clones
	}
	// A file can be edited between a plan and its apply too, and copying it again costs nothing that a user must accept.
	if seen.VM != nil && seen.Known.Boot != nil {
		goal.Files = slices.Clone(goal.Files)
		for i, wanted := range goal.Files {
			if at := slices.IndexFunc(seen.Known.Boot.Files, func(had spec.File) bool { return had.Guest == wanted.Guest }); at >= 0 {
				goal.Files[i] = seen.Known.Boot.Files[at]
			}
		}
	}
	return makePlan(goal, shape, seen)
}

// planner is one call of Make.
type planner struct {
	Plan
	goal Goal
	seen Observation
	// setUpGit means that git's settings in a running guest are out of date.
	setUpGit bool
	// dropsDocker means that Docker's disk goes with the VM.
	dropsDocker bool
}

func makePlan(goal Goal, shape string, seen Observation) Plan {
	if seen.Incomplete {
		// The VM has either the kept disk, which outlives it, or a new disk that nothing has run on.
		if seen.VM, seen.Known, seen.Incomplete, seen.Unbootable = nil, nil, false, ""; seen.Disk.Owner == "" {
			seen.Disk = Disk{}
		}
		rest := makePlan(goal, shape, seen)
		rest.Steps = append([]Step{DiscardVM, Observe}, rest.Steps...)
		rest.Reasons = append(rest.Reasons, "the creation of its VM was cut short")
		return rest
	}
	p := planner{Plan: Plan{Disk: seen.Disk, Target: goal.diskTarget(seen), Status: microvm.StatusRunning}, goal: goal, seen: seen}
	p.findCost(shape)
	p.findOutcome()
	p.Summary = p.summary()
	p.Refusal = p.refusal()
	p.chooseSteps()
	return p.Plan
}

// findCost notes every difference between the goal and the sandbox.
func (p *planner) findCost(shape string) {
	goal, seen, vm, root := p.goal, p.seen, p.seen.VM, p.seen.Disk
	if vm == nil {
		p.Cost = Recreate
		p.note(root.Size > 0 && root.Image != p.Target.Image && !root.IsOn(p.Target), Recreate, imageChanges, root.Image, p.Target.Image)
		p.note(root.Size > 0 && goal.RootDisk > root.Size, Recreate, diskGrows, root.Size, goal.RootDisk)
		p.note(seen.Policy != nil && len(goal.Policy.Changes(*seen.Policy)) > 0, Recreate, policyDiffers)
	} else {
		p.compare(seen.Known, vm)
		p.Running, p.Paused, p.Image, p.Narrows = vm.Booted(), vm.Status == microvm.StatusPaused, vm.Image, goal.Narrows(vm)
		// The log is no part of Differences, because a VM that logs otherwise than it was asked to is still safe to use.
		p.note(bool(goal.Unlogged) == vm.DebugLog, Recreate, "log_blocked becomes %t", !vm.DebugLog)
		staysOn := p.Running && goal.Enabled
		p.note(staysOn && seen.Unready, Restart, "what on_start or docker started is not ready")
		p.note(staysOn && seen.Known.Boot != nil && seen.Known.Boot.RestartFor == shape, Restart, "the last apply found that it takes a restart")
		p.note(staysOn && p.Paused && p.Narrows, Restart, "it is paused, and must not resume with what it loses")
		if pod := seen.Pod; pod != nil && staysOn {
			p.note(pod.Outdated != "", Restart, "%s", pod.Outdated)
			p.note(!slices.Equal(pod.Secrets, goal.KubernetesKeys()), Restart, "its pod gets other Kubernetes Secrets")
		}
		p.note(root.Detached, Recreate, "the move of its disk to a new VM has begun")
		p.note(seen.HalfRemoved, Recreate, "a removal of its VM was cut short")
		p.dropsDocker = p.note(slices.ContainsFunc(vm.Mounts, goal.DropsDockerDisk), Recreate, "Docker's disk is deleted")
		p.note(staysOn && p.Cost < Restart && p.leavesVolumes() && !goal.ForceDestroy, Restart, "the clones on a volume that it gives up are saved")
	}
	if goal.Enabled && root.Exists() && !goal.KeepImage && root.Image == goal.Image && seen.Digests.moved(root) {
		p.ImageMoved = p.note(true, Recreate, "the image %s changes from %.19s to %.19s", goal.Image, root.Digest, p.Target.Digest)
	}
	if seen.Policy != nil {
		p.nameRules(goal.Policy.Changes(*seen.Policy))
	}
}

// leavesVolumes reports whether the goal does without a volume that holds a clone.
func (p *planner) leavesVolumes() bool {
	return slices.ContainsFunc(p.seen.CloneVolumes, func(volume microvm.Mount) bool { return !p.goal.Attaches(volume) })
}

// findOutcome says what the cost does to the VM and to its disk.
func (p *planner) findOutcome() {
	goal, vm := p.goal, p.seen.VM
	p.KeepsOutdatedVM = !goal.Enabled && vm != nil && p.Cost == Recreate && (p.Disk.Obstacle != "" || (p.dropsDocker && goal.PreventRecreate))
	switch {
	case !goal.Enabled && vm != nil && (p.Cost < Recreate || p.KeepsOutdatedVM):
		if p.Status = vm.Status; p.Running {
			p.Status = microvm.StatusStopped
		}
	case !goal.Enabled:
		p.Status, p.Image = StatusAbsent, ""
	case p.Cost == Recreate:
		if p.DiskGone = p.seen.HalfRemoved && p.Disk.Obstacle != ""; p.DiskGone {
			p.Disk.Obstacle = "a removal that was cut short has taken it"
		}
		if p.Loss, p.Lost = p.Disk.loss(p.Target); p.Loss == LosesEverything {
			p.Target.Image, p.Target.Digest = goal.Image, p.seen.Digests[goal.Image]
		}
		p.Image = p.Target.Image
	}
}

// diskTarget is what the goal's next VM needs of the disk that was seen.
func (g Goal) diskTarget(seen Observation) DiskTarget {
	t := DiskTarget{Image: g.Image, Digest: seen.Digests[g.Image], Size: g.RootDisk, Keep: g.Keep, Workdirs: g.Keep == nil}
	if g.Keep == nil {
		t.Keep = []string{spec.Home}
	}
	if len(t.Keep) > 0 {
		clones := slices.Sorted(slices.Values(slices.Concat(spec.GuestPaths(g.Clones), seen.Clones)))
		t.Keep = slices.Concat(t.Keep, slices.Compact(clones))
	}
	if g.KeepImage && seen.Disk.Size > 0 && !seen.Disk.Pruning {
		t.Image, _ = seen.Digests.NameOf(seen.Disk)
		t.Digest = seen.Disk.Digest
	}
	return t
}
