package agent_test

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// newWebProject makes ~/src/app, and returns the home.
func newWebProject(t *testing.T, w *testenv.Workspace) (home string) {
	home = testenv.Dir(t)
	testenv.WriteFiles(t, home+"/src/app", map[string]string{
		".nvmrc": "22\n", ".gitignore": "node_modules\n", "test.js": `console.log("a day is " + require("ms")("1d"))`,
		"package.json": `{"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"ms": "^2.1.3"}}`,
	})
	succeed(t, w.Command("npm", "--prefix", home+"/src/app", "install", "--package-lock-only", "--no-audit"))
	git(t, home+"/src/app", "init", "--quiet")
	git(t, home+"/src/app", "add", ".")
	git(t, home+"/src/app", "commit", "--quiet", "--message=First")
	return home
}

// runInit runs a line that starts with `msbtf init`, with the base and the channel that a test can reach.
func runInit(t *testing.T, w *testenv.Workspace, line string, flags ...string) string {
	require.NoError(t, os.Remove(w.Path("versions.tf")))
	line, _, _ = strings.Cut(line, "#")
	result := w.CLI(slices.Concat(strings.Fields(line)[1:], []string{"--base", testenv.Base(t), "--conda-forge=" + cmp.Or(testenv.CondaChannel(t), recipe.CondaForge)}, flags)...)
	require.Zero(t, result.Status, result.Stderr)
	succeed(t, w.Command(w.Terraform, "fmt", "-check"))
	return result.Stdout
}

// initialises is for a guide that starts from the command. TestFromInitToAMicroVM goes on from there.
func initialises(t *testing.T, example string) {
	w := newBootless(t)
	w.Env = append(w.Env, "HOME="+newWebProject(t, w))
	require.Contains(t, runInit(t, w, regexp.MustCompile(`(?m)^msbtf init .*`).FindString(example), "--no-lock"), "Wrote main.tf.")
	w.Run("validate")
}

func TestFromInitToAMicroVM(t *testing.T) {
	t.Parallel()
	testenv.OnVMHost(t, func() example {
		w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
		w.Env = append(w.Env, "HOME="+newWebProject(t, w), "ANTHROPIC_API_KEY=not-a-real-key")
		built := example{w.Dir, w.Store, slices.Clone(w.Env)}
		w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
		first := regexp.MustCompile(`(?m)^msbtf init .*`).FindString(firstBlock.FindString(repositoryFile(t, "README.md")))
		require.Contains(t, runInit(t, w, first), "Wrote main.tf and agent.lock.json")
		require.Zero(t, w.CLI("lock", "--check", "--terraform", w.Terraform).Status, "Terraform reads the image that was locked")
		w.Run("apply", "-auto-approve", "-target=msb_image.agent")

		// The policy has each registry that the finished image names.
		hosts := w.CLI("hosts", w.References()[0]).Stdout
		require.Contains(t, hosts, "# npm: ")
		for _, rule := range regexp.MustCompile(`"[^"]+"`).FindAllString(hosts, -1) {
			require.Contains(t, w.Read("main.tf"), rule)
		}
		return built
	}, func(t *testing.T, built example) {
		w := built.open(t, "dev")
		// The emulated host has less than the machine that the sizes were chosen on.
		w.Write("size_override.tf", "resource \"msb_sandbox\" \"dev\" {\ncpus = 1\nmemory = \"1G\"\n}")
		w.Apply()
		result := w.CLI("exec", "dev", "--", "bash", "-ec", "node --version; npm ci --offline; npm test; test -x /opt/msb/claude/claude; git status --short")
		require.Zero(t, result.Status, result.Text())
		require.Regexp(t, `(?s)^v22\..*a day is 86400000\n$`, result.Stdout)
	})
}
