package versions_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func configure(t *testing.T, store testenv.Msb, format string, args ...any) {
	testenv.WriteFiles(t, store.Home, map[string]string{"config.json": fmt.Sprintf(format, args...)})
}

func TestWeFindDataWhereTheConfigFilePutsIt(t *testing.T) {
	for _, setting := range []string{`{"home": %q}`, `{"paths": {"sandboxes": "%[1]s/s", "volumes": "%[1]s/v", "cache": "%[1]s/c"}}`} {
		testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
			elsewhere := testenv.Dir(t)
			if strings.Contains(setting, "paths") {
				testenv.WriteFiles(t, elsewhere, map[string]string{"other.json": fmt.Sprintf(setting, elsewhere)})
				t.Setenv("MSB_CONFIG_PATH", filepath.Join(elsewhere, "other.json"))
			} else {
				configure(t, store, setting, elsewhere)
			}
			client := open(t, store)
			load(t, client)
			create(t, client, msb.NewSandbox{Name: "a"})
			require.NoError(t, client.Volumes.Create(t.Context(), "a", 0))
			for _, dir := range []string{client.Sandboxes.LogDir("a"), client.Volumes.Path("a")} {
				assert.DirExists(t, dir)
				assert.Contains(t, dir, elsewhere)
			}
			assert.Equal(t, filepath.Join(store.Home, "terraform"), client.RecordsDir())
		})
	}
}

func TestTheConfigFilesDefaultsDoNotChangeASandbox(t *testing.T) {
	t.Parallel()
	for disk, size := range map[string]microvm.MiB{`"kind": "tmpfs", "size_mib": 64`: 4096, `"kind": "flat"`: 4096, `"kind": "managed", "size_mib": 1024`: 1024} {
		testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
			configure(t, store, `{"sandbox_defaults": {"workdir": "/absent", "oci": {"root_disk": {%s}}}}`, disk)
			client := open(t, store)
			load(t, client)
			made := create(t, client, msb.NewSandbox{Name: "a"})
			assert.Equal(t, size, made.RootDisk)
			assert.Equal(t, "/home/a", made.Workdir)
			assert.Contains(t, store.Run(t, "inspect", "a", "--format", "json"), `"kind": "managed"`)
		})
	}
}

func TestAPullIsLayeredWhateverTheDefault(t *testing.T) {
	t.Parallel()
	registry := testenv.NewRegistry(t)
	pushed := registry.Host + "/" + reference
	tag, err := name.NewTag(pushed)
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, smallImage(t)))
	for _, pull := range []func(*msb.Client) error{
		func(client *msb.Client) error { return client.Images.PullFromLoopback(t.Context(), pushed) },
		func(client *msb.Client) error { return client.Images.Pull(t.Context(), pushed) },
	} {
		testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
			configure(t, store, `{"sandbox_defaults": {"oci": {"root_disk": {"kind": "flat"}}}, "registries": {"hosts": {%q: {"insecure": true}}}}`, registry.Host)
			require.NoError(t, pull(open(t, store)))
			// Only the layered form has the disk that joins the layers.
			joined, err := filepath.Glob(filepath.Join(store.Home, "cache", "vmdk", "*.vmdk"))
			require.NoError(t, err)
			assert.Len(t, joined, 1)
		})
	}
}

func TestWeRefuseJustTheHomesThatAreTooLongForMsb(t *testing.T) {
	t.Parallel()
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		store.Home += strings.Repeat("x", 55-len(store.Home))
		client := open(t, store)
		load(t, client)
		create(t, client, msb.NewSandbox{Name: "a"})

		store.Home += "x"
		client = open(t, store)
		load(t, client)
		require.ErrorContains(t, client.CheckSettings(t.Context()), "set MSB_HOME")
		unchecked := testenv.Run(t, store.WithoutKVM(t).Command("create", reference, "--name=a", "--pull=never"))
		assert.Contains(t, unchecked.Stderr, "socket path is too long")
	})
}

func TestAProfileForTheCloudIsNamed(t *testing.T) {
	t.Setenv("NO_KEY", "none")
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		configure(t, store, `{"active_profile": "work", "profiles": {"work": {"backend": "cloud", "url": "http://%s", "api_key_ref": "env:NO_KEY"}}}`, testenv.NewRegistry(t).Host)
		_, _, err := open(t, store).Check(t.Context())
		require.Error(t, err)
		testenv.RequireAll(t, err.Error(), "active_profile in "+store.Home+"/config.json", "set MSB_BACKEND=local")

		t.Setenv("MSB_BACKEND", "local")
		require.NoError(t, open(t, store).Volumes.Create(t.Context(), "a", 0))
	})
}

func TestThePlanNamesASettingThatWouldChangeTheSandbox(t *testing.T) {
	t.Parallel()
	store := testenv.NewMsb(t, testenv.MsbVersions[0])
	configure(t, store, `{"deployment_profile": "multi-tenant"}`)
	w := testenv.NewWorkspace(t, store.Bootless(t))
	w.Write("main.tf", `resource "msb_sandbox" "a" {
  name  = "a"
  image = "base:1"
  ports = [{ host = 8080, guest = 80 }]
}`)
	testenv.RequireAll(t, w.Fail("plan"), "deployment_profile", store.Home+"/config.json", "makes msb ignore ports")
}
