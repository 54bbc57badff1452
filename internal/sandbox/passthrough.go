package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// maxSharedPassthrough is the part of msb's command line that the default may take.
const maxSharedPassthrough = 100 << 10

// passthrough lets every placeholder travel to the hosts of all secrets. An agent shows its
// environment to its model, and resends its history, so one request that msb cuts ends the conversation.
func (k *checker) passthrough(c Config, s *Spec) {
	hosts := strict.Each(&k.Problems, "passthrough_hosts", c.PassthroughHosts, egress.ParseHost)
	// A disabled sandbox's secrets are brought up to date when it next boots.
	if len(s.Secrets) == 0 || !s.Enabled {
		return
	}
	// Each secret's flag repeats them all.
	if all := s.secretHosts(); len(s.Secrets)*len(strings.Join(all, ",passthrough=")) <= maxSharedPassthrough {
		hosts = append(hosts, all...)
	}
	s.PassthroughHosts = sortedSet(hosts)
}

func (s Spec) secretHosts() (hosts []string) {
	for _, binding := range s.Secrets {
		hosts = append(hosts, binding.Hosts...)
	}
	return sortedSet(hosts)
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// secretUses is how each secret asks to be used. The bindings were checked when s was made.
func (s Spec) secretUses() []secret.Use {
	var uses []secret.Use
	for _, binding := range s.Secrets {
		use, _ := binding.Use()
		uses = append(uses, use)
	}
	return uses
}

// secretsFor is secretUses with the sandbox's passthrough hosts, if msb has such a thing.
func (s Spec) secretsFor(hasPassthrough bool) (uses []microvm.Secret) {
	for _, use := range s.secretUses() {
		if hasPassthrough {
			use.Passthrough = sortedSet(slices.Concat(use.Passthrough, s.PassthroughHosts))
		}
		uses = append(uses, use.Secret)
	}
	return uses
}

// cutRequests says which of an agent's requests msb will cut.
func (s Spec) cutRequests(features msb.Features) (warnings []string) {
	if features.SecretOptions {
		if s.Enabled && slices.ContainsFunc(s.secretHosts(), func(host string) bool { return !slices.Contains(s.PassthroughHosts, host) }) {
			return []string{"Its secrets have too many hosts for each placeholder to pass through to all of them. Put the model's host in passthrough_hosts."}
		}
		return nil
	}
	// With no passthrough, a placeholder may travel only to its secret's own hosts.
	var cut []string
	for _, use := range s.secretUses() {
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

// narrows reports whether want lacks an option that have has. `msb modify` may keep those.
func narrows(want, have microvm.Secret) bool {
	return (have.Query && !want.Query) || (have.Body && !want.Body) || (have.Headers && !want.Headers) ||
		slices.ContainsFunc(have.Passthrough, func(host string) bool { return !slices.Contains(want.Passthrough, host) })
}
