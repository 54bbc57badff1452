//go:build release

package release_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTerraformTakesTheBuildThatWasInstalledLast(t *testing.T) {
	checkout, mirror := clone(t), testenv.Dir(t)
	installed := filepath.Join(mirror, "registry.terraform.io/msb-terraform/msb")
	testenv.WriteFiles(t, installed, map[string]string{"0.1.0/linux_" + runtime.GOARCH + "/terraform-provider-msb_v0.1.0": "an earlier release"})
	install := func(change, want string) {
		run(t, checkout, "sh", "-ec", `git() { command git -c user.name=t -c user.email=t@example.test "$@"; }; `+change)
		run(t, checkout, "make", "plugin", "MIRROR="+mirror)
		built := strings.Fields(run(t, checkout, "./terraform-provider-msb", "version"))[2]
		require.Regexp(t, strings.ReplaceAll(want, "COMMIT", run(t, checkout, "git", "rev-parse", "HEAD")[:12]), built)
		testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
			w.Env = append(w.Env, "TF_CLI_CONFIG_FILE=/dev/null")
			w.Copy("examples/modules/agent-sandbox")
			require.Contains(t, w.Run("init", "-plugin-dir", mirror), "msb v"+built+" ")
			w.Run("validate")
		})
	}
	install("git commit -q --allow-empty -m one", `^\d+\.\d+\.\d+\+dev\.COMMIT$`)
	install("echo >>README.md", `^\d+\.\d+\.\d+\+dev\.COMMIT\.modified$`)
	install("git commit -qam two; git tag v0.99.0", `^0\.99\.0$`)
	left, err := filepath.Glob(installed + "/*")
	require.NoError(t, err)
	require.Len(t, left, 3, "the earlier release, one build of the next, and the tag")
}
