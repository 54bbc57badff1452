package plan

import "slices"

// Step is one thing that an apply does. After a kill at any step, a new plan goes on from there.
type Step string

// The steps that change no VM.
const (
	// Observe looks at the sandbox again, and makes a new plan. The steps after it are only a forecast.
	Observe Step = "observe"
	// PullImage gets the target's image from its registry.
	PullImage Step = "pull the image"
	// FindImage, CheckStorage and PrepareBoot gather all that a boot needs, while the old VM may still run.
	FindImage    Step = "find the image"
	CheckStorage Step = "check the storage"
	PrepareBoot  Step = "prepare the boot"
	// Probe asks the guest whether what was started in it is still ready.
	Probe Step = "probe"
	// DeferRestart records that the spec takes a restart, so that the next plan shows it.
	DeferRestart Step = "defer the restart"
)

// The steps on a running VM.
const (
	Resume      Step = "resume"
	ModifyLive  Step = "modify live"
	SetUpGit    Step = "set up git"
	PlaceClones Step = "place the clones"
	CopyFiles   Step = "copy the files"
	// ShutOff is Stop for a VM that runs with more than it is to have.
	ShutOff Step = "shut off"
	Stop    Step = "stop"
)

// The steps that save the work in the clones, and then take those clones off the record. A save leaves the VM stopped.
const (
	SaveWork      Step = "save the work"
	ForgetClones  Step = "forget the clones"
	SaveVolumes   Step = "save the work on volumes"
	ForgetVolumes Step = "forget the volumes"
)

// The steps on a stopped VM and on its disk.
const (
	RemoveHelper  Step = "remove the helper VM"
	ModifyStopped Step = "modify stopped"
	StartVM       Step = "start the VM"
	KeepDisk      Step = "keep the disk"
	RemoveVM      Step = "remove the VM"
	// DiscardVM removes a VM whose create was cut short. msb refuses to do anything else with such a VM.
	DiscardVM  Step = "discard the VM"
	DeleteDisk Step = "delete the disk"
	FitDisk    Step = "fit the disk"
	CreateVM   Step = "create the VM"
	SetUpGuest Step = "set up the guest"
)

func (p *planner) add(needed bool, steps ...Step) {
	if needed {
		p.Steps = append(p.Steps, steps...)
	}
}

func (p *planner) chooseSteps() {
	// The later steps can take long or be killed, and the VM must not keep meanwhile what it is to lose.
	p.add(p.Narrows && (p.Cost >= Restart || !p.goal.Enabled), ShutOff)
	if p.Refusal != "" {
		return
	}
	// The same apply may delete a volume that the sandbox gives up.
	if p.leavesVolumes() {
		p.add(!p.goal.ForceDestroy, SaveVolumes)
		p.add(true, ForgetVolumes, Observe)
	}
	switch {
	case !p.goal.Enabled:
		p.disable()
	case p.Cost == Recreate:
		p.recreate()
	case p.Cost == Restart || !p.Running:
		p.restart()
	default:
		p.changeLive()
	}
}

func (p *planner) changeLive() {
	p.add(p.Paused, Resume)
	// These come before the probe, so that removing a secret waits for no guest.
	p.add(!p.Modification.Empty(), ModifyLive)
	p.add(p.setUpGit, SetUpGit)
	p.add((len(p.goal.OnStart) > 0 || p.goal.DockerDisk > 0) && !p.seen.Ready, Probe)
	p.add(!slices.Equal(p.seen.Known.Boot.Clones, p.goal.Clones) || p.seen.UnsettledClones || (p.setUpGit && len(p.goal.Clones) > 0), PlaceClones)
	p.add(!slices.Equal(p.seen.Known.Boot.Files, p.goal.Files), CopyFiles)
}

func (p *planner) restart() {
	p.add(p.Running, CheckStorage)
	p.add(true, PrepareBoot)
	p.stop()
	// A stopped VM reports its next boot, which can differ from what was running.
	p.add(p.Running, Observe)
	p.add(p.Disk.Helper, RemoveHelper)
	p.add(!p.Modification.Empty(), ModifyStopped)
	p.add(true, StartVM, SetUpGuest)
}

// recreate removes the old VM only once the new VM has all that it needs.
func (p *planner) recreate() {
	// Only the digest of a pulled image tells whether the disk was written on that image.
	p.add(p.goal.Pull && !p.seen.Pulled && p.Disk.Digest != "" && p.seen.Digests[p.Target.Image] == "", PullImage, Observe)
	p.add(true, FindImage)
	p.add(p.Running, CheckStorage)
	p.add(true, PrepareBoot)
	keepsDisk := p.Loss < LosesEverything
	if !keepsDisk && len(p.seen.Clones) > 0 {
		p.add(!p.goal.ForceDestroy, SaveWork)
		p.add(true, ForgetClones)
	}
	p.stop()
	p.add(p.Disk.Helper, RemoveHelper)
	p.add(p.seen.VM != nil && keepsDisk, KeepDisk)
	p.add(p.seen.VM != nil, RemoveVM)
	p.add(!keepsDisk, DeleteDisk)
	p.add(keepsDisk && p.Disk.Exists(), FitDisk)
	p.add(true, CreateVM, SetUpGuest)
}

// disable removes an outdated VM at once if its disk can be kept, so that nobody can boot it by hand under its old policy.
func (p *planner) disable() {
	p.stop()
	p.add(p.Running, Observe)
	p.add(p.Disk.Helper, RemoveHelper)
	p.add(p.Cost < Recreate && !p.Modification.Empty(), ModifyStopped)
	p.add(p.Cost == Recreate && p.seen.VM != nil && !p.KeepsOutdatedVM, KeepDisk, RemoveVM)
}

// stop is also for a VM that is off while its boot is still on record, or its next boot would count as set up.
func (p *planner) stop() {
	p.add(p.seen.VM != nil && (p.Running || p.seen.Known.Boot != nil) && !slices.Contains(p.Steps, ShutOff), Stop)
}
