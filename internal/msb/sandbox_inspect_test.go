package msb

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// The files are what each release printed for the same `msb create`.
func TestEachReleaseReportsTheSameSandbox(t *testing.T) {
	for _, version := range []string{"0.7.2", "0.6.18"} {
		out, err := os.ReadFile("testdata/inspect-" + version + ".json")
		require.NoError(t, err)
		report, err := parseJSON[sandboxReport]("inspect", out)
		require.NoError(t, err)
		sandbox, err := report.sandbox()
		require.NoError(t, err)

		assert.Equal(t, microvm.StatusRunning, sandbox.Status)
		assert.Equal(t, []string{"deny@meta", "allow@a.test:tcp:443", "allow@[2001:db8::/32]:any:1-5", "allow@dns", "allow@*.b.test"}, sandbox.Network.Rules, version)
		assert.False(t, sandbox.Network.OpenByDefault)
		assert.ElementsMatch(t, []microvm.Mount{
			{Volume: "d", Guest: "/data"}, {Host: "/w", Guest: "/workspace", Quota: 8192},
			{Host: "/w/f", Guest: "/etc/f", ReadOnly: true}, {Host: "/w/.git/hooks", Guest: "/workspace/.git/hooks", ReadOnly: true},
		}, sandbox.Mounts, version)
		assert.Equal(t, []microvm.Port{{Address: "127.0.0.1", Host: 8080, Guest: 80, Protocol: "tcp"}}, sandbox.Ports, version)
		assert.Equal(t, FeaturesOf(version).SecretOptions, sandbox.SecretOptions, version)
		secret := microvm.Secret{Name: "TOK", Hosts: []string{"*.b.test", "a.test"}, Headers: true}
		if FeaturesOf(version).SecretOptions {
			secret.Query, secret.Body, secret.Passthrough = true, true, []string{"*.y.test", "x.test"}
		}
		assert.Equal(t, []microvm.Secret{secret}, sandbox.Secrets, version)
	}
}
