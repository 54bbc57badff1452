package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// features makes sure that this msb, as it is set up, can run the goal.
func (s *Sandbox) features(ctx context.Context, goal plan.Goal) (msb.Features, error) {
	features, err := s.Msb.Features(ctx)
	if err == nil && goal.Enabled {
		err = s.Msb.CheckSandbox(ctx, goal.Machine(), microvm.Settings{CPUs: goal.CPUs, Memory: goal.Memory, RootDisk: goal.RootDisk, Workdir: goal.Workdir})
	}
	if err != nil {
		return features, err
	}
	return features, checkFeatures(goal.Spec, features)
}

func checkFeatures(s spec.Spec, features msb.Features) error {
	if features.MaxConnections > 0 && s.Policy.Limits.Connections > features.MaxConnections {
		return fmt.Errorf("the policy's rate_limit.connections can be at most %d in msb %s. Lower it, or upgrade with: msb self update", features.MaxConnections, features.Version)
	}
	for _, use := range s.SecretUses() {
		if use.HasOptions() && !features.SecretOptions {
			return fmt.Errorf("the substitution and passthrough_hosts of the secret %s need msb %s or later, and this is %s. Remove them, or upgrade with: msb self update",
				use.Name, msb.FirstWith(func(f msb.Features) bool { return f.SecretOptions }), features.Version)
		}
	}
	return nil
}

// cutRequests says which of an agent's requests msb will cut.
func cutRequests(s spec.Spec, features msb.Features) (warnings []string) {
	if features.SecretOptions {
		if s.Enabled && slices.ContainsFunc(s.SecretHosts(), func(host string) bool { return !slices.Contains(s.PassthroughHosts, host) }) {
			return []string{"Its secrets have too many hosts for each placeholder to pass through to all of them. Put the model's host in passthrough_hosts."}
		}
		return nil
	}
	// With no passthrough, a placeholder may travel only to its secret's own hosts.
	var cut []string
	for _, use := range s.SecretUses() {
		others := slices.DeleteFunc(slices.Clone(s.PassthroughHosts), func(host string) bool { return egress.CoversHost(use.Hosts, host) })
		if len(others) > 0 {
			cut = append(cut, fmt.Sprintf("%s to %.200s", use.Name, strings.Join(others, " or ")))
		}
	}
	if len(cut) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("msb %s cuts a request that carries the placeholder of %.1000s. An agent sends one once it has printed its environment, "+
		"and its conversation then cannot go on. Upgrade to msb %s or later with: msb self update",
		features.Version, strings.Join(cut, ", or of "), msb.FirstWith(func(f msb.Features) bool { return f.SecretOptions }))}
}
