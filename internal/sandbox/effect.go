package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// maxRuleChanges keeps a reason short enough to read in a plan.
const maxRuleChanges = 5

// Effect is what an apply does to a sandbox that exists.
type Effect struct {
	change
	enabled bool
	// Running and Paused describe the VM before the apply. A paused one counts as running.
	Running, Paused bool
	// Disk is the root disk before the apply.
	Disk disk.Facts
	// Loss is what the apply takes of it. Turning off takes nothing.
	Loss disk.Loss
	// Narrows means that the VM runs with more than it is to have, so that it stops even if the apply fails.
	Narrows bool
	// ImageMoved means that the sandbox gets another image under the same reference.
	ImageMoved bool
	// Status and Image are the VM's afterwards. Image is empty when there is none.
	Status, Image string

	target  disk.Target
	lossWhy string
	// dropsDocker means that Docker's disk goes with the VM.
	dropsDocker bool
	// keptImageGone means that the sandbox is to stay on an image that has lost its last name.
	keptImageGone bool
}

// assess says what it takes to bring what was seen to s.
func (m *Manager) assess(s Spec, owner string, seen Observation) Effect {
	return m.assessAs(s, s.shape(), owner, seen)
}

// assessAs is assess for a Spec whose paths were changed after its shape was taken.
func (m *Manager) assessAs(s Spec, shape, owner string, seen Observation) Effect {
	e := Effect{enabled: s.Enabled, Disk: seen.Disk, target: s.diskTarget(seen), Status: microvm.StatusRunning}
	vm, root := seen.VM, seen.Disk
	if vm == nil {
		e.cost = Recreate
		e.note(root.Size > 0 && root.Image != e.target.Image && !root.IsOn(e.target), Recreate, imageChanges, root.Image, e.target.Image)
		e.note(root.Size > 0 && s.RootDisk > root.Size, Recreate, diskGrows, root.Size, s.RootDisk)
		e.note(seen.Policy != nil && len(s.Policy.Changes(*seen.Policy)) > 0, Recreate, policyDiffers)
	} else {
		e.change = m.compare(s, owner, seen.Known, vm)
		e.Running, e.Paused, e.Image = isBooted(vm), vm.Status == microvm.StatusPaused, vm.Image
		e.Narrows = m.runsWider(s, vm)
		e.note(e.Running && s.Enabled && seen.Unready, Restart, "what on_start or docker started is not ready")
		e.note(e.Running && s.Enabled && seen.Known.Boot != nil && seen.Known.Boot.RestartFor == shape, Restart, "the last apply found that it takes a restart")
		e.note(e.Paused && s.Enabled && e.Narrows, Restart, "it is paused, and must not resume with what it loses")
		e.note(root.Detached, Recreate, "the move of its disk to a new VM has begun")
		e.dropsDocker = e.note(slices.ContainsFunc(vm.Mounts, s.dropsDockerDisk), Recreate, "Docker's disk is deleted")
	}
	if s.Enabled && root.Exists() && !s.KeepImage && root.Image == s.Image && seen.Digests.moved(root) {
		e.ImageMoved = e.note(true, Recreate, "the image %s changes from %.19s to %.19s", s.Image, root.Digest, e.target.Digest)
	}
	if seen.Policy != nil {
		e.nameRules(s.Policy.Changes(*seen.Policy))
	}
	switch {
	case !s.Enabled && vm != nil && (e.cost < Recreate || s.spares(e)):
		if e.Status = vm.Status; e.Running {
			e.Status = microvm.StatusStopped
		}
	case !s.Enabled:
		e.Status, e.Image = StatusAbsent, ""
	case e.cost == Recreate:
		if e.Loss, e.lossWhy = root.Loss(e.target); e.Loss == disk.Everything {
			e.target.Image, e.target.Digest = s.Image, seen.Digests[s.Image]
		}
		e.keptImageGone = s.KeepImage && e.Loss == disk.Nothing && e.target.Image == root.Image && seen.Digests.moved(root)
		e.Image = e.target.Image
	}
	return e
}

// spares reports whether a disabled sandbox must keep a VM that is out of date.
func (s Spec) spares(e Effect) bool {
	return e.Disk.Obstacle != "" || (e.dropsDocker && s.PreventRecreate)
}

// nameRules puts the rules that change in place of the general reason.
func (c *change) nameRules(changes []string) {
	at := slices.Index(c.reasons, policyDiffers)
	if at < 0 || len(changes) == 0 {
		return
	}
	if c.reasons[at] = strings.Join(changes[:min(len(changes), maxRuleChanges)], ", "); len(changes) > maxRuleChanges {
		c.reasons[at] += fmt.Sprintf(" and %d more", len(changes)-maxRuleChanges)
	}
}

// Cost is the least that msb needs.
func (e Effect) Cost() Cost { return e.cost }

// Why lists the differences that are the cause of Cost.
func (e Effect) Why() string { return e.why() }

// Lost says what the root disk loses, and is empty if nothing.
func (e Effect) Lost() string {
	switch e.Loss {
	case disk.Unkept:
		return "lost outside " + e.kept()
	case disk.Everything:
		return "lost, because " + e.lossWhy
	}
	return ""
}

func (e Effect) kept() string {
	places := slices.Clone(e.target.Keep)
	if e.target.Workdirs {
		places = append(places, "the workdir")
	}
	last := len(places) - 1
	return strings.TrimPrefix(strings.Join(places[:last], ", ")+" and "+places[last], " and ")
}

// Summary is one line for a reviewer, as in "restart, disk kept: allow + pypi.org".
func (e Effect) Summary() string {
	fate := "disk " + cmp.Or(e.Lost(), "kept")
	if !e.Disk.Exists() {
		fate = "new disk"
	}
	var what string
	switch {
	case !e.enabled && !e.Disk.Exists():
		return "stays stopped"
	case !e.enabled && e.Running:
		what = "stop, " + fate
	case !e.enabled:
		what = "stays stopped, " + fate
	case !e.Running:
		what = "start, " + fate
	case e.cost >= Restart:
		what = "restart, " + fate
	case e.Paused:
		what = "resume"
	case e.cost == Live:
		what = "live"
	default:
		return "no restart"
	}
	return strings.TrimSuffix(what+": "+e.why(), ": ")
}

// Predict is the Effect that a refresh gave reason to expect. The paths that the host resolves
// count as unchanged if their arguments are, since an apply may run in another directory.
func (m *Manager) Predict(s Spec, owner string, seen Observation, sameMounts, sameClones bool) Effect {
	shape := s.shape()
	if seen.VM != nil && sameMounts {
		s.Mounts = sortedMounts(seen.VM.Mounts)
	}
	if seen.VM != nil && seen.Known.Boot != nil && sameClones {
		s.Clones = seen.Known.Boot.Clones
	}
	return m.assessAs(s, shape, owner, seen)
}
