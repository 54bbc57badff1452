package sandbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// hasIdentities is true from Terraform 1.12.
func hasIdentities(t *testing.T) bool { return strings.Contains(t.Name(), "terraform-newest") }

// generate imports one object with a generated configuration, by its identity where Terraform can.
func generate(t *testing.T, w *testenv.Workspace, address, key, value string) testenv.Result {
	by := fmt.Sprintf("id = %q", value)
	if hasIdentities(t) {
		by = fmt.Sprintf("identity = { %s = %q }", key, value)
	}
	w.Write("import.tf", fmt.Sprintf("import {\nto = %s\n%s\n}\n", address, by))
	require.NoError(t, os.RemoveAll(w.Path("generated.tf")))
	return w.Try("plan", "-generate-config-out=generated.tf")
}

func TestAnImportedVolumeHasAnEmptyPlan(t *testing.T) {
	t.Parallel()
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		for _, flags := range [][]string{nil, {"--kind=disk", "--size=100M"}} {
			w.Store.Run(t, append([]string{"volume", "create", "data"}, flags...)...)
			testenv.RequireAll(t, generate(t, w, "msb_volume.v", "name", "data").Text(), "1 to import, 0 to add, 0 to change, 0 to destroy")
			other := testenv.NewWorkspace(t, w.Store)
			other.Terraform = w.Terraform
			require.Zero(t, generate(t, other, "msb_volume.v", "name", "data").Status, "a plan alone claims nothing")

			w.Apply()
			w.RequireEmptyPlan()
			require.Contains(t, generate(t, other, "msb_volume.v", "name", "data").Text(), "1 to import, 0 to add, 1 to change", "it would be taken from its holder")
			if hasIdentities(t) {
				require.Regexp(t, `"identity": \{ "name": "data" \}`, strings.Join(strings.Fields(w.Read("terraform.tfstate")), " "))
			}
			w.Run("destroy", "-auto-approve")
			require.Empty(t, strings.TrimSpace(w.Store.Run(t, "volume", "ls", "--quiet")))
		}
	})
}

func TestAnImportedImageKeepsItsIdentityInStep(t *testing.T) {
	t.Parallel()
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		// The generated configuration has the default base, which this proxy keeps from being looked up.
		proxy := httptest.NewServer(http.NotFoundHandler())
		defer proxy.Close()
		w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "https_proxy=", "no_proxy=", "NO_PROXY=", "HTTPS_PROXY="+proxy.URL)
		image := func(version int) string {
			return fmt.Sprintf(`resource "msb_image" "agent" {
				name = "agent"
				base = "rootfs://%s"
				sudo = false
				env  = { VERSION = %d }
			}`, testenv.SlimBase(t), version)
		}
		w.Write("main.tf", image(1))
		w.Apply()
		w.Run("state", "rm", "msb_image.agent")
		w.Write("main.tf", "")
		reference := w.References()[0]
		testenv.RequireAll(t, generate(t, w, "msb_image.agent", "reference", reference).Text(), "The spec of image "+reference+" cannot be recovered")

		w.Write("generated.tf", image(1))
		require.NotContains(t, w.Apply(), "is rebuilt")
		w.RequireEmptyPlan()
		w.Write("generated.tf", image(2))
		require.Contains(t, w.Apply(), "is rebuilt")
		w.RequireEmptyPlan()
		require.NotContains(t, w.Read("terraform.tfstate"), `"`+reference+`"`)
		require.Equal(t, hasIdentities(t), strings.Contains(w.Read("terraform.tfstate"), `"identity":`))
	})
}

// A real VM is imported in TestVMOwnership. This replays what msb printed for one.
func TestAnImportSaysWhatItCannotRecover(t *testing.T) {
	t.Parallel()
	recorded := filepath.Join(testenv.Root(), "internal", "msb", "testdata", "inspect-0.7.2.json")
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		w.Env = append(w.Env, w.Store.Behind(t, fmt.Sprintf(`[ "$1" = inspect ] && exec sed 's/"Running"/"Stopped"/' '%s'`, recorded)).Env()...)
		planned := generate(t, w, "msb_sandbox.a", "name", "a")
		require.Zero(t, planned.Status, planned.Text())
		testenv.RequireAll(t, planned.Text(), "Only part of the sandbox a can be recovered", "egress (", "secrets (", "mounts, volumes or docker, ports")
		testenv.RequireAll(t, strings.Join(strings.Fields(w.Read("generated.tf")), " "), `image = "base:1"`, "enabled = false")

		require.NoError(t, errors.Join(os.Remove(w.Path("generated.tf")), os.Remove(w.Path("import.tf"))))
		w.Write("main.tf", "resource \"msb_egress_policy\" \"p\" {}\nresource \"msb_secret\" \"s\" {\nname = \"T\"\nhosts = [\"a.test\"]\nfrom_env = \"T\"\n}")
		require.Contains(t, w.Fail("import", "msb_secret.s", "T"), "Its value cannot be recovered")
		require.Contains(t, w.Fail("import", "msb_egress_policy.p", "p"), "exists only in the configuration")
	})
}
