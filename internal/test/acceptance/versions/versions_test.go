package versions_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestEachVersionMakesTheSandboxThatWeAskFor(t *testing.T) {
	t.Parallel()
	stores := map[string]testenv.Msb{}
	for _, version := range testenv.MsbVersions {
		stores[version] = testenv.NewMsb(t, version)
	}
	for _, version := range []string{"0.7.3", "0.7.9", msb.NewestKnown} {
		stores["as-"+version] = testenv.NewMsb(t, testenv.PinnedMsb).As(t, version)
	}
	for version, store := range stores {
		t.Run(version, func(t *testing.T) {
			client := open(t, store)
			load(t, client)
			plain := microvm.Secret{Name: "TOK", Hosts: []string{"a.test"}, Headers: true}
			for _, strict := range []bool{false, true} {
				network := microvm.Network{Rules: []string{"allow@a.test:tcp:443"}, InterceptTLS: true, OtherTLSPorts: []int{80, 8443}, Strict: strict, Limits: microvm.RateLimits{Connections: 9}}
				made := create(t, client, msb.NewSandbox{Name: fmt.Sprint(strict), Machine: microvm.Machine{Network: network}, Settings: microvm.Settings{Secrets: []microvm.Secret{plain}}})
				assert.Equal(t, network.Rules, made.Network.Rules)
				assert.Equal(t, network.Limits, made.Network.Limits)
				assert.Equal(t, network.OtherTLSPorts, made.Network.OtherTLSPorts)
				assert.Equal(t, strict, made.Network.Strict)
				assert.Equal(t, []microvm.Secret{plain}, made.Secrets)
			}
			if !inspect(t, client, "true").SecretOptions {
				require.Equal(t, "0.6.18", version)
				return
			}
			// Each step takes away something that the one before gave.
			for _, secret := range []microvm.Secret{
				{Query: true},
				{Headers: true},
				{Headers: true, Query: true, Body: true, Passthrough: []string{"x.test", "y.test"}},
				{Body: true, Passthrough: []string{"y.test"}},
				{Headers: true, Passthrough: []string{"a.test", "z.test"}},
			} {
				secret.Name, secret.Hosts = plain.Name, plain.Hosts
				require.NoError(t, client.Sandboxes.Modify(t.Context(), "true", microvm.Modification{Set: microvm.Settings{Secrets: []microvm.Secret{secret}}}, values))
				assert.Equal(t, []microvm.Secret{secret}, inspect(t, client, "true").Secrets)
			}
		})
	}
}

// Without this, the test above could pass because the stand-in differs in nothing.
func TestTheStandInPunishesTheOldSpelling(t *testing.T) {
	t.Parallel()
	store := testenv.NewMsb(t, testenv.PinnedMsb).As(t, msb.NewestKnown)
	client := open(t, store.Behind(t, `if [ "$1" = --version ]; then echo 'msb 0.7.2'; exit; fi`))
	load(t, client)
	wide := microvm.Settings{Secrets: []microvm.Secret{{Name: "TOK", Hosts: []string{"a.test"}, Headers: true, Body: true}}}
	assert.True(t, create(t, client, msb.NewSandbox{Name: "a", Settings: wide}).Network.Strict)

	narrow := microvm.Settings{Secrets: slices.Clone(wide.Secrets)}
	narrow.Secrets[0].Body = false
	require.NoError(t, client.Sandboxes.Modify(t.Context(), "a", microvm.Modification{Set: narrow}, values))
	assert.Equal(t, wide.Secrets, inspect(t, client, "a").Secrets)
}

func TestDoctorWarnsAndDoesNotRefuse(t *testing.T) {
	t.Parallel()
	store := testenv.NewMsb(t, testenv.PinnedMsb)
	examine := func(version string) string {
		cmd := exec.Command(testenv.Provider(t), "doctor", "--json")
		cmd.Env = slices.Concat(os.Environ(), store.As(t, version).Env(), []string{"BUILDKIT_HOST=unix://" + t.TempDir() + "/absent", "XDG_CACHE_HOME=" + t.TempDir()})
		var report struct {
			Checks []struct{ Name, Status, Detail string }
		}
		require.NoError(t, json.Unmarshal([]byte(testenv.Run(t, cmd).Stdout), &report))
		require.Equal(t, "msb", report.Checks[0].Name)
		return report.Checks[0].Status + ": " + report.Checks[0].Detail
	}
	assert.Contains(t, examine(msb.NewestKnown), "ok: "+msb.NewestKnown)
	testenv.RequireAll(t, examine("9.0.0"), "warning: 9.0.0", "knows msb up to "+msb.NewestKnown)

	configure(t, store, `{"paths": {"volumes": "here"}}`)
	testenv.RequireAll(t, examine(msb.NewestKnown), "warning: ", "paths.volumes", store.Home+"/config.json")
}
