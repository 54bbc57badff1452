package msb

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// configured gives a client whose msb has these settings, and must not be run.
func configured(t *testing.T, version, user, managed string) *Client {
	client, _ := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		t.Errorf("ran %v", cmd.Args)
		return 1, nil
	})
	dir := t.TempDir()
	client.version, client.configFile, client.managedFile = version, filepath.Join(dir, "config.json"), filepath.Join(dir, "managed.json")
	require.NoError(t, os.WriteFile(client.configFile, []byte(cmp.Or(user, "{}")), 0o600))
	require.NoError(t, os.WriteFile(client.managedFile, fmt.Appendf(nil, `{"version":1,"overrides":%s}`, cmp.Or(managed, "{}")), 0o600))
	return client
}

func TestASettingWorksOrIsNamed(t *testing.T) {
	const multiTenant = `{"deployment_profile":"multi-tenant"}`
	ports := microvm.Machine{Ports: []microvm.Port{{Host: 1, Guest: 1}}}
	connections := func(limit int64) microvm.Machine {
		return microvm.Machine{Network: microvm.Network{Limits: microvm.RateLimits{Connections: limit}}}
	}
	for _, c := range []struct {
		version, user, managed string
		machine                microvm.Machine
		refusal                string
	}{
		{user: `{"home":"/a","paths":{"volumes":null},"new_key":1,"sandbox_defaults":{"cpus":8,"oci":{"root_disk":{"kind":"tmpfs"}}}}`},
		{user: `{"home":"a"}`, refusal: `home = "a" in .*config.json is a relative path.*: write it as an absolute path`},
		{user: `{"paths":{"cache":"~/a"}}`, refusal: `paths.cache = "~/a" in .*config.json`},
		{user: `{"paths":{"sandboxes":""}}`, refusal: `paths.sandboxes = "" in .*config.json`},
		{managed: `{"paths":{"volumes":"a"}}`, refusal: `paths.volumes = "a" in .*managed.json.*administrator`},
		{user: `{"home":"a"}`, managed: `{"home":"/a"}`},
		{user: fmt.Sprintf(`{"home":"/%0*d"}`, maxHome, 0), refusal: `home = "/0+" in .*config.json has \d+ bytes.*shorter`},
		{user: `{"sandbox_defaults":{"cpus":"2"}}`, refusal: `config.json: .*sandbox_defaults.CPUs.*Correct the file`},
		{user: multiTenant},
		{user: multiTenant, machine: ports, refusal: `deployment_profile = "multi-tenant" in .*config.json makes msb ignore ports: remove`},
		{user: multiTenant, managed: `{"deployment_profile":null}`, machine: ports},
		{user: `{"deployment_profile":"single-tenant"}`, machine: ports},
		{
			managed: `{"deployment_profile":"multi_tenant"}`,
			machine: microvm.Machine{Network: microvm.Network{DNSServers: []string{"192.0.2.1:53"}, PrivateAnswers: true, TrustHostCAs: true, Limits: microvm.RateLimits{Connections: 257}}},
			refusal: `managed.json makes msb ignore dns_servers, internal_hosts, trust_host_cas: ask`,
		},
		{version: "0.6.18", user: multiTenant, machine: connections(256)},
		{version: "0.6.18", user: multiTenant, machine: connections(257), refusal: `makes msb ignore a limit of more than 256 connections`},
		{version: "0.7.0", user: multiTenant, machine: connections(5000)},
		{managed: `{"sandbox_defaults":{"cpus":2,"memory_mib":1024,"workdir":"/w","oci":{"root_disk":{"kind":"managed","size_mib":8192}}}}`},
		{managed: `{"sandbox_defaults":{"cpus":4}}`, refusal: `sandbox_defaults.cpus in .*managed.json.*set cpus = 4`},
		{managed: `{"sandbox_defaults":{"cpus":4}}`, version: "0.7.2"},
		{managed: `{"sandbox_defaults":{"memory_mib":512}}`, refusal: `set memory = "512M"`},
		{managed: `{"sandbox_defaults":{"workdir":"/app"}}`, refusal: `set workdir = "/app"`},
		{managed: `{"sandbox_defaults":{"oci":{"upper_size_mib":2048}}}`, refusal: `set root_disk = "2G"`},
		{managed: `{"sandbox_defaults":{"oci":{"root_disk":{"kind":"flat"}}}}`, refusal: `root_disk of kind "flat" in .*managed.json.*administrator`},
	} {
		client := configured(t, cmp.Or(c.version, NewestKnown), c.user, c.managed)
		settings := microvm.Settings{CPUs: 2, Memory: 1024, Workdir: "/w", RootDisk: 8192}
		if c.refusal == "" {
			assert.NoError(t, client.CheckSandbox(t.Context(), c.machine, settings), "%+v", c)
			continue
		}
		err := client.Sandboxes.Create(t.Context(), NewSandbox{Name: "a", Machine: c.machine, Settings: settings}, nil)
		require.Error(t, err, "%+v", c)
		assert.Regexp(t, c.refusal, err.Error())
	}
}

func TestTheAdministratorsPathsWinFromTheVersionThatReadsThem(t *testing.T) {
	for version, volume := range map[string]string{"0.7.2": "/user/volumes/a", "0.7.3": "/managed/volumes/a"} {
		client := configured(t, version, `{"home":"/user","paths":{"sandboxes":"/disks"}}`, `{"home":"/managed"}`)
		assert.Equal(t, volume, client.Volumes.Path("a"))
		assert.Equal(t, "/disks/a", client.Sandboxes.Dir("a"))
		assert.Equal(t, "/store/terraform", client.RecordsDir())
	}
}

func TestARemoteBackendIsRefusedWithAFixThatWorks(t *testing.T) {
	for source, fix := range map[string]string{"active_profile": "set MSB_BACKEND=local", "managed": managedFile} {
		client, err := New(System{Runner: RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (int, error) {
			answers := map[string]string{"--version": "msb 0.8.3", "context": fmt.Sprintf(`{"kind":"remote","source":%q}`, source)}
			_, err := fmt.Fprint(cmd.Stdout, answers[cmd.Args[1]])
			return 0, err
		})}, "/bin/sh", t.TempDir())
		require.NoError(t, err)
		assert.ErrorContains(t, client.CheckSettings(t.Context()), fix)
	}
}
