package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func withSecrets(t *testing.T, passthrough []string, uses ...microvm.Secret) Spec {
	config := Config{Name: "dev", Image: "a:1", PassthroughHosts: passthrough}
	for _, use := range uses {
		use.Headers = true
		config.Secrets = append(config.Secrets, secret.Bind(secret.Use{Secret: use}, someRevision))
	}
	spec, k := config.check()
	require.Empty(t, k.Problems)
	return spec
}

func TestPlaceholdersPassToAllSecretsHostsAndValuesToTheirOwn(t *testing.T) {
	spec := withSecrets(t, []string{"Local.Test", "host"}, microvm.Secret{Name: "GIT", Hosts: []string{"git.test"}, Passthrough: []string{"own.test"}}, microvm.Secret{Name: "MODEL", Hosts: []string{"*.model.test"}})
	assert.Equal(t, []microvm.Secret{
		{Name: "GIT", Headers: true, Hosts: []string{"git.test"}, Passthrough: []string{"*.model.test", "git.test", "host.microsandbox.internal", "local.test", "own.test"}},
		{Name: "MODEL", Headers: true, Hosts: []string{"*.model.test"}, Passthrough: []string{"*.model.test", "git.test", "host.microsandbox.internal", "local.test"}},
	}, spec.secretsFor(true))
	assert.Equal(t, []string{"allow@*.model.test:tcp:443", "allow@git.test:tcp:443"}, spec.Policy.RulesWithoutMode(), "a passthrough host is not opened")
}

func TestAnMsbWithoutPassthroughIsWarnedOfOnlyWhereItCuts(t *testing.T) {
	old, model := msb.FeaturesOf("0.6.18"), microvm.Secret{Name: "MODEL", Hosts: []string{"model.test"}}
	assert.Empty(t, withSecrets(t, nil, model).cutRequests(old))
	assert.Empty(t, withSecrets(t, nil, model, microvm.Secret{Name: "OTHER", Hosts: model.Hosts}).cutRequests(old))

	two := withSecrets(t, nil, model, microvm.Secret{Name: "GIT", Hosts: []string{"git.test"}})
	assert.Empty(t, two.cutRequests(msb.FeaturesOf("0.7.2")))
	require.Len(t, two.cutRequests(old), 1)
	assert.Contains(t, two.cutRequests(old)[0], "msb 0.6.18 cuts a request that carries the placeholder of GIT to model.test, or of MODEL to git.test")
	assert.Empty(t, two.secretsFor(false)[0].Passthrough)
}
