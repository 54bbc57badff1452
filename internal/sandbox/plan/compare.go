package plan

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

// Differences compares a goal with a VM alone, whatever the guest and the disk are like.
func Differences(goal Goal, known *VMRecord, vm *microvm.Sandbox) (cost Cost, why string) {
	p := planner{goal: goal}
	p.compare(known, vm)
	return p.Cost, p.Why()
}

// compare goes by what msb reports wherever it can, so that a change made by hand counts like
// a change in the configuration.
func (p *planner) compare(known *VMRecord, vm *microvm.Sandbox) {
	goal := p.goal
	p.note(known.CreatedAt != vm.CreatedAt, Recreate, "the VM was recreated outside Terraform")
	p.compareMachine(goal.Machine(), vm.Machine)
	p.compareResources(known, vm)
	p.compareEnvironment(known, vm)
	p.compareSecrets(known, vm)
	if goal.Enabled && vm.Booted() {
		p.note(vm.HasPendingChanges, Restart, "msb holds changes for the next boot")
		if !p.note(known.Boot == nil, Restart, "its last boot was not completed by Terraform") {
			p.note(!slices.Equal(known.Boot.OnStart, goal.OnStart), Restart, "on_start differs")
			p.setUpGit = p.note(known.Boot.Git != goal.GitRevision(), Live, "git in the guest is set up anew")
			p.compareClones(goal.Clones, known.Boot.Clones)
			p.compareFiles(goal.Files, known.Boot.Files)
		}
	}
}

func (p *planner) compareMachine(want, have microvm.Machine) {
	p.note(want.Image != have.Image && !p.goal.KeepImage, Recreate, imageChanges, have.Image, want.Image)
	// Only a new VM can turn interception off. It gives the guest no more access, so a VM keeps it when its last secret is removed.
	p.note(want.Network.InterceptTLS && !have.Network.InterceptTLS, Recreate, "TLS interception must be turned on")
	p.note(!sameNetwork(want.Network, have.Network), Recreate, policyDiffers)
	p.note(!slices.Equal(want.Mounts, microvm.SortedMounts(have.Mounts)), Recreate, "the mounts or volumes differ")
	p.note(!slices.Equal(want.Ports, microvm.SortedPorts(have.Ports)), Recreate, "the ports differ")
}

// sameNetwork ignores whether TLS is intercepted.
func sameNetwork(a, b microvm.Network) bool {
	return a.OpenByDefault == b.OpenByDefault && slices.Equal(a.Rules, b.Rules) &&
		slices.Equal(a.DNSServers, b.DNSServers) && a.PrivateAnswers == b.PrivateAnswers && slices.Equal(a.OtherTLSPorts, b.OtherTLSPorts) &&
		slices.Equal(a.UpstreamCAs, b.UpstreamCAs) && a.TrustHostCAs == b.TrustHostCAs && a.Strict == b.Strict && a.Limits == b.Limits
}

func (p *planner) compareResources(known *VMRecord, vm *microvm.Sandbox) {
	set := &p.Modification.Set
	if p.note(p.goal.MaxCPUs != vm.MaxCPUs, Restart, "the most processors that it can have goes from %d to %d", vm.MaxCPUs, p.goal.MaxCPUs) {
		set.CPUs, set.MaxCPUs = p.goal.CPUs, p.goal.MaxCPUs
	}
	if p.note(p.goal.CPUs != vm.CPUs, Live, "cpus goes from %d to %d", vm.CPUs, p.goal.CPUs) {
		set.CPUs = p.goal.CPUs
	}
	if p.note(p.goal.MaxMemory != vm.MaxMemory, Restart, "the most memory that it can have goes from %s to %s", vm.MaxMemory, p.goal.MaxMemory) {
		set.Memory, set.MaxMemory = p.goal.Memory, p.goal.MaxMemory
	}
	cost := Live
	if known.Boot != nil && p.goal.Memory < known.Boot.Memory {
		cost = Restart // A guest gives back only the memory that it got after booting.
	}
	if p.note(p.goal.Memory != vm.Memory, cost, "memory goes from %s to %s", vm.Memory, p.goal.Memory) {
		set.Memory = p.goal.Memory
	}
	p.note(p.goal.RootDisk > 0 && p.goal.RootDisk < vm.RootDisk, Recreate, "the root disk shrinks from %s to %s", vm.RootDisk, p.goal.RootDisk)
	if cost = Restart; vm.RootDiskKind == microvm.RootDiskImage {
		cost = Recreate // msb grows only a disk that it made.
	}
	if p.note(p.goal.RootDisk > vm.RootDisk, cost, diskGrows, vm.RootDisk, p.goal.RootDisk) {
		set.RootDisk = p.goal.RootDisk
	}
}

func (p *planner) compareEnvironment(known *VMRecord, vm *microvm.Sandbox) {
	env := p.goal.Environment(known.Defaults.Env)
	p.note(p.goal.displacesJavaTrust(known, vm), Recreate, "env gains %s", trust.JavaVariable)
	for _, name := range p.goal.Passthrough {
		// Only `msb create` takes a value without putting it on a command line.
		p.note(!slices.Contains(known.Passthrough, name), Recreate, "env_passthrough gains %s", p.goal.PassthroughName(name))
		if value, passed := vm.Env[name]; passed {
			env[name] = value
		}
	}
	var names []string
	p.Modification.Set.Env, p.Modification.RemoveEnv, names = difference(env, vm.Env)
	p.note(len(names) > 0, Restart, "the environment differs in %s", strings.Join(names, ", "))
	p.Modification.Set.Labels, p.Modification.RemoveLabels, names = difference(spec.Merged(known.Defaults.Labels, p.goal.labels()), vm.Labels)
	p.note(len(names) > 0, Restart, "the labels differ in %s", strings.Join(names, ", "))

	workdir := cmp.Or(p.goal.Workdir, known.Defaults.Workdir)
	// msb cannot unset a workdir, and with no workdir it uses the root directory.
	if workdir = filepath.Join("/", workdir); p.note(workdir != filepath.Join("/", vm.Workdir), Restart, "workdir becomes %s", workdir) {
		p.Modification.Set.Workdir = workdir
	}
}

// difference gives the entries to set and the keys to remove, so that have becomes want. keys has the keys of both kinds.
func difference(want, have map[string]string) (set map[string]string, remove, keys []string) {
	set = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(spec.Merged(want, have))) {
		wanted, isWanted := want[key]
		switch had, isHad := have[key]; {
		case !isWanted:
			remove = append(remove, key)
		case !isHad || had != wanted:
			set[key] = wanted
		default:
			continue
		}
		keys = append(keys, key)
	}
	return set, remove, keys
}

func (p *planner) compareSecrets(known *VMRecord, vm *microvm.Sandbox) {
	uses := p.goal.SecretsFor(vm.SecretOptions)
	for _, have := range vm.Secrets {
		wanted := slices.ContainsFunc(uses, func(use microvm.Secret) bool { return use.Name == have.Name })
		if p.note(!wanted, Live, "the secret %s is removed", have.Name) {
			p.Modification.RemoveSecrets = append(p.Modification.RemoveSecrets, have.Name)
		}
		p.note(wanted && vm.Placeholders[have.Name] != microvm.Placeholder(have.Name), Recreate, "the secret %s has another placeholder", have.Name)
	}
	// Setting a secret takes its value, which stopping a sandbox must not depend on.
	if !p.goal.Enabled {
		return
	}
	running := vm.Booted() && known.Boot != nil
	for i, use := range uses {
		at := slices.IndexFunc(vm.Secrets, func(have microvm.Secret) bool { return have.Name == use.Name })
		added := p.note(at < 0, Restart, "the secret %s is added", use.Name)
		differs := !added && p.compareSecret(use, vm.Secrets[at])
		rotated := p.note(running && known.Boot.Secrets[use.Name] != p.goal.Secrets[i].Revision, Live, "the secret %s is rotated", use.Name)
		if added || differs || rotated {
			p.Modification.Set.Secrets = append(p.Modification.Set.Secrets, use)
		}
		if at >= 0 && losesOption(use, vm.Secrets[at]) {
			p.Narrowed = append(p.Narrowed, use.Name)
		}
	}
}

// compareSecret reports whether two uses of a secret differ. Before 0.7.10 msb accepts new options for a running
// VM and reports them as in force, but the VM goes by the old ones until it boots again.
func (p *planner) compareSecret(want, have microvm.Secret) bool {
	hosts := p.note(!slices.Equal(want.Hosts, have.Hosts), Live, "the hosts of the secret %s differ", want.Name)
	have.Hosts = want.Hosts
	return p.note(!reflect.DeepEqual(want, have), Restart, "the passthrough hosts or the substitution of the secret %s differ", want.Name) || hosts
}

func (p *planner) compareClones(want, have []spec.Clone) {
	for _, wanted := range want {
		if !slices.ContainsFunc(have, func(had spec.Clone) bool { return had.Guest == wanted.Guest }) {
			p.note(true, Live, "a clone is made at %s", wanted.Guest)
		} else {
			p.note(!slices.Contains(have, wanted), Live, "the clone at %s gets another source, and keeps its files", wanted.Guest)
		}
	}
	for _, had := range have {
		p.note(!slices.ContainsFunc(want, func(wanted spec.Clone) bool { return had.Guest == wanted.Guest }), Live, "the clone at %s is fetched for the last time", had.Guest)
	}
}

func (p *planner) compareFiles(want, have []spec.File) {
	for _, wanted := range want {
		p.note(!slices.Contains(have, wanted), Live, "%s is copied in", wanted.Guest)
	}
	for _, had := range have {
		p.note(!slices.ContainsFunc(want, func(wanted spec.File) bool { return had.Guest == wanted.Guest }), Live, "the copy at %s is removed", had.Guest)
	}
}

// displacesJavaTrust reports whether the goal newly sets the variable that names Java's store of
// certificates. Only a new VM can get another variable for that store.
func (g Goal) displacesJavaTrust(known *VMRecord, vm *microvm.Sandbox) bool {
	wanted, set := g.Env[trust.JavaVariable]
	inherited, isDefault := known.Defaults.Env[trust.JavaVariable]
	have := vm.Env[trust.JavaVariable]
	return set && isDefault && have == inherited && have != wanted && vm.Network.InterceptTLS
}
