package spec

import (
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// maxSharedPassthrough is how much of msb's command line the hosts of all secrets may take as passthrough hosts.
const maxSharedPassthrough = 100 << 10

// An agent shows its environment to its model and resends its history, so a single request that msb cuts
// for a placeholder ends the conversation. passthrough therefore lets every placeholder travel to the hosts of all secrets.
func (k *Checker) passthrough(c Config, s *Spec) {
	hosts := strict.Each(&k.Problems, "passthrough_hosts", c.PassthroughHosts, egress.ParseHost)
	// A disabled sandbox's secrets are brought up to date when it next boots.
	if len(s.Secrets) == 0 || !s.Enabled {
		return
	}
	// Each secret's flag repeats all of these hosts, and a command line has a limit.
	if all := s.SecretHosts(); len(s.Secrets)*len(strings.Join(all, ",passthrough=")) <= maxSharedPassthrough {
		hosts = append(hosts, all...)
	}
	s.PassthroughHosts = sortedSet(hosts)
}

// SecretHosts are the hosts that receive any of the secrets.
func (s Spec) SecretHosts() (hosts []string) {
	for _, binding := range s.Secrets {
		hosts = append(hosts, binding.Hosts...)
	}
	return sortedSet(hosts)
}

// SecretUses is how each secret asks to be used. The bindings were checked when s was made.
func (s Spec) SecretUses() []secret.Use {
	var uses []secret.Use
	for _, binding := range s.Secrets {
		use, _ := binding.Use()
		uses = append(uses, use)
	}
	return uses
}

// SecretsFor gives the secrets as msb is told of them. An msb before 0.7 has no passthrough hosts.
func (s Spec) SecretsFor(hasPassthrough bool) (uses []microvm.Secret) {
	for _, use := range s.SecretUses() {
		if hasPassthrough {
			use.Passthrough = sortedSet(slices.Concat(use.Passthrough, s.PassthroughHosts))
		}
		uses = append(uses, use.Secret)
	}
	return uses
}

// SecretRevisions gives each secret's revision by its name.
func (s Spec) SecretRevisions() map[string]secret.Revision {
	revisions := map[string]secret.Revision{}
	for _, binding := range s.Secrets {
		revisions[binding.Name] = binding.Revision
	}
	return revisions
}
