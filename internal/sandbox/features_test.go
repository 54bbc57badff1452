package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func withSecrets(t *testing.T, passthrough []string, uses ...microvm.Secret) spec.Spec {
	config := spec.Config{Name: "dev", Image: "a:1", PassthroughHosts: passthrough}
	for _, use := range uses {
		use.Headers = true
		config.Secrets = append(config.Secrets, secret.Bind(secret.Use{Secret: use}, "aaaaaaaaaaaaaaaa.bbbbbbbbbb"))
	}
	s, k := config.Check("me")
	require.Empty(t, k.Problems)
	return s
}

func TestPlaceholdersPassToAllSecretsHostsAndValuesToTheirOwn(t *testing.T) {
	s := withSecrets(t, []string{"Local.Test", "host"}, microvm.Secret{Name: "GIT", Hosts: []string{"git.test"}, Passthrough: []string{"own.test"}}, microvm.Secret{Name: "MODEL", Hosts: []string{"*.model.test"}})
	assert.Equal(t, []microvm.Secret{
		{Name: "GIT", Headers: true, Hosts: []string{"git.test"}, Passthrough: []string{"*.model.test", "git.test", "host.microsandbox.internal", "local.test", "own.test"}},
		{Name: "MODEL", Headers: true, Hosts: []string{"*.model.test"}, Passthrough: []string{"*.model.test", "git.test", "host.microsandbox.internal", "local.test"}},
	}, s.SecretsFor(true))
	assert.Equal(t, []string{"allow@*.model.test:tcp:443", "allow@git.test:tcp:443"}, s.Policy.RulesWithoutMode(), "a passthrough host is not opened")
}

func TestAnMsbWithoutPassthroughIsWarnedOfOnlyWhereItCuts(t *testing.T) {
	old, model := msb.FeaturesOf("0.6.18"), microvm.Secret{Name: "MODEL", Hosts: []string{"model.test"}}
	assert.Empty(t, cutRequests(withSecrets(t, nil, model), old))
	assert.Empty(t, cutRequests(withSecrets(t, nil, model, microvm.Secret{Name: "OTHER", Hosts: model.Hosts}), old))

	two := withSecrets(t, nil, model, microvm.Secret{Name: "GIT", Hosts: []string{"git.test"}})
	assert.Empty(t, cutRequests(two, msb.FeaturesOf("0.7.2")))
	require.Len(t, cutRequests(two, old), 1)
	assert.Contains(t, cutRequests(two, old)[0], "msb 0.6.18 cuts a request that carries the placeholder of GIT to model.test, or of MODEL to git.test")
	assert.Empty(t, two.SecretsFor(false)[0].Passthrough)
}
