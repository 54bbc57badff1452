package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// never is a number of steps that no apply reaches.
const never = 1000

// world is a sandbox that does what each step says, and refuses a step that msb or a rule would refuse.
// The model in internal/test runs the real steps.
type world struct {
	t *testing.T
	// seen has the VM, its record and the disk. The other fields of an observation follow from the fields below.
	seen Observation
	// given and volumes are the record's clones, and the mounts that held them.
	given   []spec.Clone
	volumes []microvm.Mount
	policy  *egress.Policy
	digests ImageDigests
	// work names the disk, and changes when a disk is new. unsaved means that the clones have work that the host lacks.
	work          int
	pruned        bool
	kept, unsaved bool
	clock         int

	// These last for one apply.
	hasImage, prepared bool
	done               []Step
}

func newWorld(t *testing.T) *world {
	return &world{t: t, digests: ImageDigests{"a:1": "sha256:1", "a:2": "sha256:2"}}
}

func imageDefaults() microvm.ImageDefaults {
	return microvm.ImageDefaults{Env: map[string]string{"PATH": "/bin"}, Workdir: "/workspace"}
}

// copy shares nothing with w that a step changes.
func (w *world) copy() *world {
	other := *w
	other.seen, other.digests = w.observe(), maps.Clone(w.digests)
	return &other
}

// observe passes the observation through JSON, as Terraform's state does.
func (w *world) observe() (seen Observation) {
	o := w.seen
	o.Policy, o.Digests, o.Clones, o.CloneVolumes = w.policy, w.digests, spec.GuestPaths(w.given), w.volumes
	o.UnsettledClones = o.VM != nil && o.Known.Boot != nil && !slices.Equal(w.given, o.Known.Boot.Clones)
	text, err := json.Marshal(o)
	require.NoError(w.t, err)
	require.NoError(w.t, json.Unmarshal(text, &seen))
	return seen
}

// apply carries plans out as the product does, and is killed after the given number of steps. It gives a refusal, or "killed".
func (w *world) apply(goal Goal, accepted Accepted, steps int) (ending string) {
	w.hasImage, w.prepared, w.done = false, false, nil
	w.seen.Ready, w.seen.Pulled = false, false
plans:
	for range 8 {
		p := Make(goal, w.observe()).Within(accepted)
		for _, step := range p.Steps {
			if len(w.done) == steps {
				return "killed"
			}
			if w.done = append(w.done, step); step == Observe {
				continue plans
			}
			w.do(step, p, goal)
		}
		if p.Refusal == "" {
			w.policy = &goal.Policy
			if w.seen.VM != nil {
				w.seen.Known.Settle(goal, p, w.seen.VM)
			}
		}
		return p.Refusal
	}
	require.FailNow(w.t, "the plans do not end", "%v", w.done)
	return ""
}

func (w *world) do(step Step, p Plan, goal Goal) {
	vm, known, root := w.seen.VM, w.seen.Known, &w.seen.Disk
	need := func(holds bool, what string) { require.True(w.t, holds, "%q needs %s, after %q", step, what, w.done) }
	running, halted := vm != nil && vm.Status == microvm.StatusRunning, vm != nil && vm.Halted()
	switch step {
	case PullImage:
		w.seen.Pulled, w.digests[p.Target.Image] = true, "sha256:3"
	case FindImage:
		w.hasImage = true
	case CheckStorage, DeferRestart:
		need(vm != nil, "a VM")
	case PrepareBoot:
		w.prepared = true
	case Probe:
		need(running, "a guest")
		w.seen.Ready = true
	case Resume:
		need(vm.Status == microvm.StatusPaused && !p.Narrows, "a paused VM that loses nothing")
		vm.Status = microvm.StatusRunning
	case ModifyLive:
		m := p.Modification
		need(running && len(m.Set.Env)+len(m.RemoveEnv)+len(m.Set.Labels)+m.Set.MaxCPUs == 0 && m.Set.MaxMemory+m.Set.RootDisk == 0, "a change that msb makes live")
		w.modify(m)
		known.Boot.Secrets = goal.SecretRevisions()
	case SetUpGit:
		need(running, "a guest")
		known.Boot.Git = goal.GitRevision()
	case PlaceClones:
		need(running, "a guest")
		w.place(goal)
		known.Boot.Clones = goal.Clones
	case CopyFiles:
		need(running, "a guest")
		known.Boot.Files = goal.Files
	case ShutOff, Stop:
		w.stop()
	case SaveWork, SaveVolumes:
		w.stop()
		w.unsaved = false
	case ForgetClones, ForgetVolumes:
		need(!w.unsaved || goal.ForceDestroy, "the work to be saved")
		if w.unsaved, w.volumes = false, nil; step == ForgetClones {
			w.given = nil
		}
	case RemoveHelper:
		root.Helper = false
	case ModifyStopped:
		need(halted && (w.prepared || len(p.Modification.Set.Secrets) == 0), "a stopped VM, and the values of its secrets")
		known.DropPassthrough(goal)
		w.modify(p.Modification)
	case StartVM:
		need(halted && w.prepared && !root.Helper && !root.Detached && known.Boot == nil, "a stopped VM that alone has its disk, and no earlier boot on record")
		vm.Status = microvm.StatusRunning
	case KeepDisk:
		need(halted && root.Obstacle == "", "a stopped VM whose disk can move")
		w.kept, root.Owner, root.Detached = true, "me", true
	case RemoveVM, DiscardVM:
		need(halted && (!goal.Enabled || step == DiscardVM || (w.hasImage && w.prepared)), "a stopped VM, and all that its successor needs")
		if w.seen.VM, w.seen.Known, w.seen.Incomplete, root.Detached = nil, nil, false, false; !w.kept {
			w.deleteDisk()
		}
	case DeleteDisk:
		need(vm == nil, "no VM")
		w.deleteDisk()
	case FitDisk:
		need(vm == nil && w.kept && root.Obstacle == "", "a kept disk")
		w.pruned = w.pruned || !root.IsOn(p.Target)
		root.Image, root.Digest, root.Size = p.Target.Image, w.digests[p.Target.Image], max(root.Size, p.Target.Size)
	case CreateVM:
		need(vm == nil && w.hasImage && w.prepared && !root.Helper && (!root.Exists() || root.IsOn(p.Target)), "a free name, and a disk that fits the image")
		w.create(goal, p.Target.Image)
	case SetUpGuest:
		need(running && known.Boot == nil, "a fresh boot")
		known.Boot, w.seen.Ready, w.seen.Unready = goal.RecordOfBoot("boot"), true, false
		w.place(goal)
	default:
		require.FailNow(w.t, "unknown step", step)
	}
}

func (w *world) stop() {
	if vm := w.seen.VM; vm != nil {
		if w.seen.Known.Boot = nil; vm.Booted() {
			vm.Status = microvm.StatusStopped
		}
	}
}

func (w *world) deleteDisk() {
	require.False(w.t, w.unsaved, "saved work: the disk goes after %q", w.done)
	w.seen.Disk, w.kept, w.work = Disk{}, false, 0
}

func (w *world) place(goal Goal) {
	w.given, w.unsaved, w.volumes = goal.Clones, len(goal.Clones) > 0, nil
	for _, m := range goal.Mounts {
		if m.Volume != "" && slices.Contains(spec.GuestPaths(goal.Clones), m.Guest) {
			w.volumes = append(w.volumes, m)
		}
	}
}

func (w *world) create(goal Goal, image string) {
	w.clock++
	vm := &microvm.Sandbox{
		Status: microvm.StatusRunning, CreatedAt: strconv.Itoa(w.clock), Machine: goal.Machine(), Settings: goal.Settings(imageDefaults().Env, true),
		SecretOptions: true, Placeholders: map[string]string{}, RootDiskKind: microvm.RootDiskImage,
	}
	vm.Image, vm.Env, vm.Workdir = image, spec.Merged(imageDefaults().Env, vm.Env), cmp.Or(vm.Workdir, imageDefaults().Workdir)
	for _, name := range goal.Passed() {
		vm.Env[name] = "passed"
	}
	for _, name := range []string{"A", "B"} {
		vm.Placeholders[name] = microvm.Placeholder(name)
	}
	if !w.seen.Disk.Exists() {
		w.seen.Disk, w.work, vm.RootDiskKind = Disk{Size: cmp.Or(goal.RootDisk, 4096), Image: image, Digest: w.digests[image]}, w.clock, microvm.RootDiskManaged
	}
	vm.RootDisk = w.seen.Disk.Size
	w.seen.VM, w.seen.Known = vm, goal.RecordOfNew(vm, imageDefaults())
}

func (w *world) modify(m microvm.Modification) {
	vm, set := w.seen.VM, m.Set
	vm.CPUs, vm.MaxCPUs, vm.Workdir = cmp.Or(set.CPUs, vm.CPUs), cmp.Or(set.MaxCPUs, vm.MaxCPUs), cmp.Or(set.Workdir, vm.Workdir)
	vm.Memory, vm.MaxMemory, vm.RootDisk = cmp.Or(set.Memory, vm.Memory), cmp.Or(set.MaxMemory, vm.MaxMemory), cmp.Or(set.RootDisk, vm.RootDisk)
	w.seen.Disk.Size = vm.RootDisk
	vm.Env, vm.Labels = spec.Merged(vm.Env, set.Env), spec.Merged(vm.Labels, set.Labels)
	maps.DeleteFunc(vm.Env, func(name, _ string) bool { return slices.Contains(m.RemoveEnv, name) })
	maps.DeleteFunc(vm.Labels, func(name, _ string) bool { return slices.Contains(m.RemoveLabels, name) })
	kept := slices.DeleteFunc(slices.Clone(vm.Secrets), func(s microvm.Secret) bool { return m.Sets(s.Name) || slices.Contains(m.RemoveSecrets, s.Name) })
	vm.Secrets = slices.Concat(kept, set.Secrets)
}
