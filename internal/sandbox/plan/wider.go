package plan

import (
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Narrows reports whether vm runs with something that the goal takes away. In doubt the answer is yes.
func (g Goal) Narrows(vm *microvm.Sandbox) bool {
	want := g.Machine()
	// Strict mode's own denials follow from the allowed names, so one more allowed name must not count as a loss.
	want.Network.Rules = g.Policy.RulesWithoutMode()
	return vm.Booted() && (!g.Enabled || widerMachine(vm.Machine, want) || g.widerSecrets(vm) ||
		slices.ContainsFunc(vm.Ports, func(port microvm.Port) bool { return !slices.Contains(want.Ports, port) }))
}

// MayBoot reports whether a stopped VM would have no more of the network and of the host's files than the goal gives.
func (g Goal) MayBoot(vm *microvm.Sandbox) bool { return !widerMachine(vm.Machine, g.Machine()) }

// Enforces reports whether vm is under the goal's policy.
func (g Goal) Enforces(vm *microvm.Sandbox) bool { return sameNetwork(g.Machine().Network, vm.Network) }

func widerMachine(have, want microvm.Machine) bool {
	return widerNetwork(have.Network, want.Network) || widerMounts(have.Mounts, want.Mounts)
}

// widerNetwork is false only if want is have with more allows or fewer denials.
func widerNetwork(have, want microvm.Network) bool {
	without := func(rules []string, action string, others []string) []string {
		shared := map[string]bool{}
		for _, rule := range others {
			shared[rule] = true
		}
		return slices.DeleteFunc(slices.Clone(rules), func(rule string) bool { return strings.HasPrefix(rule, action) && !shared[rule] })
	}
	have.Rules, want.Rules = without(have.Rules, "deny@", want.Rules), without(want.Rules, "allow@", have.Rules)
	return !sameNetwork(have, want)
}

func (g Goal) widerSecrets(vm *microvm.Sandbox) bool {
	uses := g.SecretsFor(vm.SecretOptions)
	return slices.ContainsFunc(vm.Secrets, func(have microvm.Secret) bool {
		at := slices.IndexFunc(uses, func(use microvm.Secret) bool { return use.Name == have.Name })
		return at < 0 || losesOption(uses[at], have) || slices.ContainsFunc(have.Hosts, func(host string) bool { return !slices.Contains(uses[at].Hosts, host) })
	})
}

func widerMounts(have, want []microvm.Mount) bool {
	covers := func(outer, inner microvm.Mount) bool {
		return outer.Volume == inner.Volume && (inner.Volume != "" || lexical.Within(inner.Host, outer.Host))
	}
	for _, had := range have {
		if !slices.ContainsFunc(want, func(wanted microvm.Mount) bool { return covers(wanted, had) && (had.ReadOnly || !wanted.ReadOnly) }) {
			return true
		}
	}
	// A new read-only mount can cover part of a writable mount.
	return slices.ContainsFunc(want, func(wanted microvm.Mount) bool {
		return wanted.ReadOnly && !slices.Contains(have, wanted) &&
			slices.ContainsFunc(have, func(had microvm.Mount) bool { return !had.ReadOnly && covers(had, wanted) })
	})
}

// losesOption reports whether want lacks an option that have has. `msb modify` may keep such an option.
func losesOption(want, have microvm.Secret) bool {
	return (have.Query && !want.Query) || (have.Body && !want.Body) || (have.Headers && !want.Headers) ||
		slices.ContainsFunc(have.Passthrough, func(host string) bool { return !slices.Contains(want.Passthrough, host) })
}
