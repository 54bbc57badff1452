package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

// Cost is what it takes to bring a VM to a Spec.
type Cost int

// The costs, from the least to the most disruptive.
const (
	Nothing Cost = iota
	Live
	Restart
	// Recreate takes a new VM, to which the old one's disk moves.
	Recreate
)

// The reasons that a kept disk with no VM can have too.
const (
	imageChanges  = "the image changes from %s to %s"
	diskGrows     = "the root disk grows from %s to %s"
	policyDiffers = "the egress policy, with the secrets' hosts, differs"
)

// change is the difference between a Spec and a VM.
type change struct {
	cost Cost
	// reasons are the differences that need a boot, or with none of those the others.
	reasons []string
	modify  microvm.Modification
	// narrowed are the secrets in modify that lose an option.
	narrowed []string
	setUpGit bool
}

func (c *change) note(differs bool, cost Cost, format string, args ...any) bool {
	if differs && c.cost < Restart && cost > c.cost {
		c.reasons = nil
	}
	if differs && cost >= min(c.cost, Restart) {
		c.cost, c.reasons = max(c.cost, cost), append(c.reasons, fmt.Sprintf(format, args...))
	}
	return differs
}

func (c *change) sets(secret string) bool {
	return slices.ContainsFunc(c.modify.Set.Secrets, func(use microvm.Secret) bool { return use.Name == secret })
}

func (c *change) why() string { return strings.Join(c.reasons, "; ") }

func (m *Manager) caPath(certificate string) string {
	return filepath.Join(m.msb.RecordsDir(), "authorities", lexical.Key(certificate)+".pem")
}

func (m *Manager) machine(s Spec) microvm.Machine {
	p := s.Policy
	network := microvm.Network{
		Rules: p.MsbRules(), DNSServers: p.DNSServers, PrivateAnswers: len(p.InternalHosts) > 0,
		InterceptTLS: p.InterceptsTLS() || len(s.Secrets) > 0, OtherTLSPorts: p.OtherHTTPSPorts(),
		TrustHostCAs: p.TrustHostCAs, Strict: p.Mode != egress.Lax, Limits: microvm.RateLimits(p.Limits),
	}
	for _, certificate := range p.UpstreamCAs {
		network.UpstreamCAs = append(network.UpstreamCAs, m.caPath(certificate))
	}
	return microvm.Machine{Image: s.Image, Network: network, Mounts: s.Mounts, Ports: s.Ports, DebugLog: valueOr(s.LogBlocked, true)}
}

func (s Spec) labels(owner string) map[string]string {
	return merged(s.Labels, map[string]string{ownerLabel: owner})
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// compare goes by what msb reports wherever it can, so that a change made by hand counts like
// one made in the configuration.
func (m *Manager) compare(s Spec, owner string, known *vmRecord, vm *microvm.Sandbox) change {
	var c change
	c.note(known.CreatedAt != vm.CreatedAt, Recreate, "the VM was recreated outside Terraform")
	c.compareMachine(m.machine(s), vm.Machine, s.KeepImage)
	if s.LogBlocked != nil || known.Unlogged {
		c.note(valueOr(s.LogBlocked, true) != vm.DebugLog, Recreate, "log_blocked becomes %t", !vm.DebugLog)
	}
	c.compareResources(s, known, vm)
	c.compareEnvironment(s, owner, known, vm)
	c.compareSecrets(s, known, vm)
	if s.Enabled && isBooted(vm) {
		c.note(vm.HasPendingChanges, Restart, "msb holds changes for the next boot")
		if !c.note(known.Boot == nil, Restart, "its last boot was not completed by Terraform") {
			c.note(!slices.Equal(known.Boot.OnStart, s.OnStart), Restart, "on_start differs")
			c.setUpGit = c.note(known.Boot.Git != s.gitRevision(), Live, "git in the guest is set up anew")
			c.compareClones(s.Clones, known.Boot.Clones)
		}
	}
	return c
}

func (c *change) compareMachine(want, have microvm.Machine, keepImage bool) {
	c.note(want.Image != have.Image && !keepImage, Recreate, imageChanges, have.Image, want.Image)
	// Interception that only a removed secret needed widens nothing, and may stay.
	c.note(want.Network.InterceptTLS && !have.Network.InterceptTLS, Recreate, "TLS interception must be turned on")
	c.note(!sameNetwork(want.Network, have.Network), Recreate, policyDiffers)
	c.note(!slices.Equal(want.Mounts, sortedMounts(have.Mounts)), Recreate, "the mounts or volumes differ")
	c.note(!slices.Equal(want.Ports, sortedPorts(have.Ports)), Recreate, "the ports differ")
}

// sameNetwork ignores whether TLS is intercepted.
func sameNetwork(a, b microvm.Network) bool {
	return a.OpenByDefault == b.OpenByDefault && slices.Equal(a.Rules, b.Rules) &&
		slices.Equal(a.DNSServers, b.DNSServers) && a.PrivateAnswers == b.PrivateAnswers && slices.Equal(a.OtherTLSPorts, b.OtherTLSPorts) &&
		slices.Equal(a.UpstreamCAs, b.UpstreamCAs) && a.TrustHostCAs == b.TrustHostCAs && a.Strict == b.Strict && a.Limits == b.Limits
}

func (c *change) compareResources(s Spec, known *vmRecord, vm *microvm.Sandbox) {
	set := &c.modify.Set
	if c.note(s.MaxCPUs != vm.MaxCPUs, Restart, "the most processors that it can have goes from %d to %d", vm.MaxCPUs, s.MaxCPUs) {
		set.CPUs, set.MaxCPUs = s.CPUs, s.MaxCPUs
	}
	if c.note(s.CPUs != vm.CPUs, Live, "cpus goes from %d to %d", vm.CPUs, s.CPUs) {
		set.CPUs = s.CPUs
	}
	if c.note(s.MaxMemory != vm.MaxMemory, Restart, "the most memory that it can have goes from %s to %s", vm.MaxMemory, s.MaxMemory) {
		set.Memory, set.MaxMemory = s.Memory, s.MaxMemory
	}
	cost := Live
	if known.Boot != nil && s.Memory < known.Boot.Memory {
		cost = Restart // A guest gives back only the memory that it got after booting.
	}
	if c.note(s.Memory != vm.Memory, cost, "memory goes from %s to %s", vm.Memory, s.Memory) {
		set.Memory = s.Memory
	}
	c.note(s.RootDisk > 0 && s.RootDisk < vm.RootDisk, Recreate, "the root disk shrinks from %s to %s", vm.RootDisk, s.RootDisk)
	if cost = Restart; vm.RootDiskKind == microvm.RootDiskImage {
		cost = Recreate // msb grows only a disk that it made.
	}
	if c.note(s.RootDisk > vm.RootDisk, cost, diskGrows, vm.RootDisk, s.RootDisk) {
		set.RootDisk = s.RootDisk
	}
}

func (c *change) compareEnvironment(s Spec, owner string, known *vmRecord, vm *microvm.Sandbox) {
	env := s.environment(known.Defaults.Env)
	c.note(s.displacesJavaTrust(known, vm), Recreate, "env gains %s", trust.JavaVariable)
	for _, name := range s.Passthrough {
		// Only `msb create` takes a value without putting it on a command line.
		c.note(!slices.Contains(known.Passthrough, name), Recreate, "env_passthrough gains %s", passthroughName(name))
		if value, passed := vm.Env[name]; passed {
			env[name] = value
		}
	}
	var names []string
	c.modify.Set.Env, c.modify.RemoveEnv, names = difference(env, vm.Env)
	c.note(len(names) > 0, Restart, "the environment differs in %s", strings.Join(names, ", "))
	c.modify.Set.Labels, c.modify.RemoveLabels, names = difference(merged(known.Defaults.Labels, s.labels(owner)), vm.Labels)
	c.note(len(names) > 0, Restart, "the labels differ in %s", strings.Join(names, ", "))

	workdir := s.Workdir
	if workdir == "" {
		workdir = known.Defaults.Workdir
	}
	// msb cannot unset a workdir, and without one it uses the root directory.
	if workdir = filepath.Join("/", workdir); c.note(workdir != filepath.Join("/", vm.Workdir), Restart, "workdir becomes %s", workdir) {
		c.modify.Set.Workdir = workdir
	}
}

// difference is what turns have into want, and all the keys that this touches.
func difference(want, have map[string]string) (set map[string]string, remove, keys []string) {
	set = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(merged(want, have))) {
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

func (c *change) compareSecrets(s Spec, known *vmRecord, vm *microvm.Sandbox) {
	uses := s.secretsFor(vm.SecretOptions)
	for _, have := range vm.Secrets {
		wanted := slices.ContainsFunc(uses, func(use microvm.Secret) bool { return use.Name == have.Name })
		if c.note(!wanted, Live, "the secret %s is removed", have.Name) {
			c.modify.RemoveSecrets = append(c.modify.RemoveSecrets, have.Name)
		}
		c.note(wanted && vm.Placeholders[have.Name] != microvm.Placeholder(have.Name), Recreate, "the secret %s has another placeholder", have.Name)
	}
	// Setting a secret takes its value, which stopping a sandbox must not depend on.
	if !s.Enabled {
		return
	}
	running := isBooted(vm) && known.Boot != nil
	for i, use := range uses {
		at := slices.IndexFunc(vm.Secrets, func(have microvm.Secret) bool { return have.Name == use.Name })
		added := c.note(at < 0, Restart, "the secret %s is added", use.Name)
		differs := !added && c.compareSecret(use, vm.Secrets[at])
		rotated := c.note(running && known.Boot.Secrets[use.Name] != s.Secrets[i].Revision, Live, "the secret %s is rotated", use.Name)
		if added || differs || rotated {
			c.modify.Set.Secrets = append(c.modify.Set.Secrets, use)
		}
		if at >= 0 && narrows(use, vm.Secrets[at]) {
			c.narrowed = append(c.narrowed, use.Name)
		}
	}
}

// compareSecret reports whether the two differ. Before 0.7.10 msb accepts new options for a running
// VM and reports them as in force, but the VM goes by the old ones until it boots again.
func (c *change) compareSecret(want, have microvm.Secret) bool {
	hosts := c.note(!slices.Equal(want.Hosts, have.Hosts), Live, "the hosts of the secret %s differ", want.Name)
	have.Hosts = want.Hosts
	return c.note(!reflect.DeepEqual(want, have), Restart, "the passthrough hosts or the substitution of the secret %s differ", want.Name) || hosts
}
