package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// runsWider reports whether vm runs with something that s takes away. In doubt it does.
func (m *Manager) runsWider(s Spec, vm *microvm.Sandbox) bool {
	want := m.machine(s)
	want.Network.Rules = s.Policy.RulesWithoutMode()
	return isBooted(vm) && (!s.Enabled || widerNetwork(vm.Network, want.Network) || s.widerSecrets(vm) || widerMounts(vm.Mounts, want.Mounts) ||
		slices.ContainsFunc(vm.Ports, func(port microvm.Port) bool { return !slices.Contains(want.Ports, port) }))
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

func (s Spec) widerSecrets(vm *microvm.Sandbox) bool {
	uses := s.secretsFor(vm.SecretOptions)
	return slices.ContainsFunc(vm.Secrets, func(have microvm.Secret) bool {
		at := slices.IndexFunc(uses, func(use microvm.Secret) bool { return use.Name == have.Name })
		return at < 0 || narrows(uses[at], have) || slices.ContainsFunc(have.Hosts, func(host string) bool { return !slices.Contains(uses[at].Hosts, host) })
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
	// A new read-only mount can cover part of a writable one.
	return slices.ContainsFunc(want, func(wanted microvm.Mount) bool {
		return wanted.ReadOnly && !slices.Contains(have, wanted) &&
			slices.ContainsFunc(have, func(had microvm.Mount) bool { return !had.ReadOnly && covers(had, wanted) })
	})
}

// errShutOff ends the error of an apply that could not narrow what a VM had.
var errShutOff = errors.New("so that it does not run on with more than was asked for, the VM was stopped, and its disk is kept")

// shutOff is the last step of an apply that has failed. It gives errShutOff if it stopped the VM.
func (m *Manager) shutOff(ctx context.Context, id Identity, r *record, s Spec, vm *microvm.Sandbox) error {
	if vm == nil || !id.owns(r, vm) || !m.runsWider(s, vm) {
		return nil
	}
	if err := m.msb.StopSandbox(ctx, id.Name); err != nil {
		return fmt.Errorf("the VM may still run with more than was asked for (%w). Stop it with: msb stop --force %s", err, id.Name)
	}
	return errShutOff
}
