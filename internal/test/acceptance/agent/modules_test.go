package agent_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheModulesOwnTests(t *testing.T) {
	t.Parallel()
	for _, module := range []string{"agent-image", "agent-session", "agent-sandbox"} {
		t.Run(module, func(t *testing.T) {
			testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
				w.Copy("examples/modules/" + module)
				w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "TF_VAR_base="+testenv.Base(t))
				require.Regexp(t, `[1-9] passed, 0 failed`, w.Run("test"))
				require.Empty(t, w.References())
			})
		})
	}
}

// publishModules does what a maintainer does with `make modules`, and gives each module's source.
func publishModules(t *testing.T) (image, session string) {
	dir := testenv.Dir(t)
	made := testenv.Run(t, exec.Command("make", "-C", testenv.Root(), "modules", "MODULES="+dir))
	require.Zero(t, made.Status, made.Stderr)
	source := func(name string) string {
		repository := filepath.Join(dir, "terraform-msb-"+name)
		for _, file := range []string{"README.md", "LICENSE", "main.tf", "variables.tf", "outputs.tf", "examples/basic/main.tf"} {
			require.FileExists(t, filepath.Join(repository, file))
		}
		git(t, repository, "init", "--quiet")
		git(t, repository, "add", ".")
		git(t, repository, "commit", "--quiet", "--message", "Release")
		git(t, repository, "tag", "v0.1.0")
		git(t, repository, "rm", "--quiet", "main.tf")
		git(t, repository, "commit", "--quiet", "--message", "Break what comes after the tag")
		return "git::file://" + repository + "?ref=v0.1.0"
	}
	return source("agent-image"), source("agent-session")
}

func TestTheModulesFromGitTags(t *testing.T) {
	t.Parallel()
	image, session := publishModules(t)
	w := newBootless(t)
	w.Write("runtime/bridge.py", "print()")
	w.Write("main.tf", fmt.Sprintf(`
variable "sessions" { type = set(string) }
module "image" {
  source       = %q
  base         = %q
  packages     = ["git"]
  node_version = null
  pnpm_version = null
  bun_version  = null
  uv_version   = null
  docker       = false
  copy         = { runtime = "/app/runtime" }
}
module "sessions" {
  source   = %q
  image    = module.image.reference
  sessions = { for id in var.sessions : id => { provider = "anthropic", model = "m", enabled = false, when_off = id == "local" ? "host" : null } }
}
output "image" { value = module.image.reference }
output "local" { value = module.sessions.shells["local"] }
output "other" { value = try(module.sessions.shells["other"], "") }
`, image, testenv.Base(t), session))
	w.Run("get")
	w.Write("terraform.tfvars", `sessions = ["local", "other"]`)
	w.Apply()
	w.RequireEmptyPlan()
	require.Equal(t, openCodeVersion+"\nprint()", w.InImage(w.Output("image"), "opencode --version; cat /app/runtime/bridge.py"))
	require.Equal(t, "here\n", testenv.Run(t, w.Command(w.Output("local"), "-c", "echo here")).Stdout)
	require.Equal(t, 125, testenv.Run(t, w.Command(w.Output("other"), "-c", "true")).Status)

	w.Write("terraform.tfvars", `sessions = ["local"]`)
	require.Contains(t, w.Apply(), "0 added, 0 changed, 1 destroyed")
	w.Run("destroy", "-auto-approve")
	require.Empty(t, w.References())
}

// TestTheAgentImage builds that spec and runs each of its tools.
func TestTheImageModulesDefaultIsTheReadySpec(t *testing.T) {
	t.Parallel()
	w := newBootless(t)
	w.Copy("examples/modules")
	base := fmt.Sprintf("base: %q\n", testenv.Base(t))
	w.Write("agent.yaml", base+repositoryFile(t, "images/agent.yaml"))
	w.Write("main.tf", fmt.Sprintf("module \"image\" {\nsource = \"./agent-image\"\nbase = %q\n}\n", testenv.Base(t)))
	w.Run("get")
	hash := strings.TrimSpace(w.CLI("hash", "-f", "agent.yaml").Stdout)
	require.Len(t, hash, 64)
	require.Contains(t, w.Run("plan"), hash)
}

func TestTheModulesExamples(t *testing.T) {
	t.Parallel()
	w := newBootless(t)
	w.Copy("examples/modules")
	w.Env = append(w.Env, "TF_VAR_image=agent:test", "TF_VAR_enabled=false", "ANTHROPIC_API_KEY=not-a-real-key")
	root := w.Dir
	w.Write("agent-image/examples/basic/test_override.tf", fmt.Sprintf("module \"image\" { base = %q }", testenv.Base(t)))
	w.Dir = filepath.Join(root, "agent-image", "examples", "basic")
	w.Run("get")
	testenv.RequireAll(t, w.Run("plan"), "1 to add", "sqlite3", "runtime/bridge.py")
	w.Write("../../../agent-sandbox/examples/basic/test_override.tf", fmt.Sprintf("module \"dev\" {\nbase = %q\nenabled = false\n}", testenv.Base(t)))
	w.Dir = filepath.Join(root, "agent-sandbox", "examples", "basic")
	w.Run("get")
	require.Contains(t, w.Apply(), "4 added")
	w.RequireEmptyPlan()
	w.Dir = filepath.Join(root, "agent-session", "examples", "basic")
	w.Run("get")
	require.Contains(t, w.Apply(), "4 added")
	w.RequireEmptyPlan()
}
