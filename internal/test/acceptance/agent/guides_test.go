package agent_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var firstBlock = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// tryExample runs the text of a guide's first example.
type tryExample func(t *testing.T, example string)

// sameAs is for an example that is a file which another test of this package applies.
func sameAs(file string) tryExample {
	return func(t *testing.T, example string) {
		require.Equal(t, strings.TrimSpace(repositoryFile(t, "examples/"+file)), strings.TrimSpace(example))
	}
}

func newGuideWorkspace(t *testing.T) *testenv.Workspace {
	w := newBootless(t)
	w.Write("runtime/bridge.py", "print(1)")
	return w
}

// applies builds on the test's base with any sandbox off, and then runs script in the image, if there is one.
func applies(script string) tryExample {
	return func(t *testing.T, example string) {
		w := newGuideWorkspace(t)
		if strings.Contains(example, "package-lock.json") {
			w.Env = append(w.Env, "HOME="+newWebProject(t, w))
		}
		if strings.Contains(example, `"msb_sandbox"`) {
			w.Write("sandbox_override.tf", `resource "msb_sandbox" "dev" { enabled = false }`)
		}
		if strings.Contains(example, `"msb_image"`) {
			w.Write("base_override.tf", fmt.Sprintf(`resource "msb_image" "agent" { base = %q }`, testenv.Base(t)))
		}
		w.Write("main.tf", strings.ReplaceAll(example, `"22.22.3"`, fmt.Sprintf(`"22.22.3", source = "conda-forge", mirror = %q`, testenv.CondaChannel(t))))
		if strings.Contains(example, "lock_file") {
			require.Zero(t, w.CLI("lock", "--terraform", w.Terraform).Status)
		}
		require.Contains(t, w.Apply(), fmt.Sprintf("%d added", strings.Count(example, `resource "`)))
		w.RequireEmptyPlan()
		if script != "" {
			w.InImage(w.References()[0], script)
		}
	}
}

// prints runs shell commands with msbtf and terraform on PATH. Each spec that they write gets the test's base.
func prints(pattern string) tryExample {
	return func(t *testing.T, example string) {
		w, bin := newGuideWorkspace(t), testenv.Dir(t)
		require.NoError(t, os.Symlink(testenv.Provider(t), bin+"/msbtf"))
		require.NoError(t, os.Symlink(w.Terraform, bin+"/terraform"))
		w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"), "BASE="+testenv.Base(t))
		example = strings.ReplaceAll(example, ">sandbox.yaml\n", ">sandbox.yaml\necho \"base: $BASE\" >>sandbox.yaml\n")
		result := testenv.Run(t, w.Command("bash", "-ec", example))
		require.Zero(t, result.Status, result.Stdout+result.Stderr)
		require.Regexp(t, pattern, result.Stdout+result.Stderr)
	}
}

// makes is for commands that take too long to run here: their targets must exist.
func makes(t *testing.T, example string) {
	result := testenv.Run(t, exec.Command("bash", "-ec", `cd "$0"; make() { command make --dry-run "$@"; }; `+example, testenv.Root()))
	require.Zero(t, result.Status, result.Stderr)
	require.Contains(t, result.Stdout, "go ")
}

var firstExamples = map[string]tryExample{
	"agents":        sameAs("guides/agents/main.tf"),
	"architecture":  namesEachPackage,
	"builder":       prints(`(?i)buildkit`),
	"clones":        applies("git --version"),
	"daily":         prints(`^NAME +IMAGE`),
	"disk":          applies(""),
	"egress":        sameAs("resources/msb_egress_policy/resource.tf"),
	"first-sandbox": initialises,
	"images":        applies("grep jq /app/jq-version; test -f /app/runtime/bridge.py"),
	"lock":          applies("curl --version; git --version"),
	"prebake":       applies("ls ~/.npm/_cacache/content-v2"),
	"performance":   makes,
	"pipelines":     func(t *testing.T, example string) { prints(`^[0-9a-f]{64}\n$`)(t, hashing(example)) },
	"sandboxes":     sameAs("resources/msb_sandbox/resource.tf"),
	"secrets":       sameAs("resources/msb_secret/resource.tf"),
	"source-hash": func(t *testing.T, example string) {
		prints(`^2\n1\n$`)(t, "{\n"+example+"} | uniq -c | awk '{ print $1 }'")
	},
	"ssh":             appliesOnAnotherMachine,
	"tools":           slow(applies("node --version; pnpm --version; docker --version; opencode --version")),
	"troubleshooting": prints(`(?m)^ok +builder`),
	"upgrading":       prints(`No changes`),
}

func appliesOnAnotherMachine(t *testing.T, example string) {
	w, ssh := newGuideWorkspace(t), testenv.NewSSHClient(t)
	big := ssh.NewHost("big.example.com")
	w.Env = append(w.Env, ssh.Env()...)
	w.Write("main.tf", strings.Replace(example, "agents@", "root@", 1)+`resource "msb_volume" "data" { name = "data" }`)
	w.Apply()
	require.Equal(t, "data\n", big.Store.Run(t, "volume", "ls", "--quiet"))
}

func hashing(spec string) string {
	return "{ grep -v ^base: <<'END'\n" + spec + "END\n} >sandbox.yaml\nmsbtf hash -f sandbox.yaml"
}

func slow(try tryExample) tryExample {
	return func(t *testing.T, example string) {
		testenv.OnlyInSoak(t, "it builds Docker and OpenCode into one more image")
		try(t, example)
	}
}

func namesEachPackage(t *testing.T, layout string) {
	for _, pattern := range []string{"*", "host/*", "image/*", "sandbox/*"} {
		names, _ := filepath.Glob(filepath.Join(testenv.Root(), "internal", pattern))
		for _, name := range names {
			if filepath.Ext(name) == "" && filepath.Base(name) != "testdata" {
				require.Contains(t, layout, filepath.Base(name)+"/")
			}
		}
	}
}

func TestEachGuidesFirstExample(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(testenv.Root(), "docs", "guides", "*.md"))
	require.NoError(t, err)
	examples := map[string]string{}
	for _, page := range pages {
		// The threat model has no example, the first of the release guide writes a fixture, and TestOnACluster runs that of Kubernetes.
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		if match := firstBlock.FindStringSubmatch(testenv.ReadFile(t, page)); !slices.Contains([]string{"threat-model", "releasing", "kubernetes"}, name) {
			require.NotNil(t, match, name)
			examples[name] = match[1]
		}
	}
	require.Equal(t, slices.Sorted(maps.Keys(examples)), slices.Sorted(maps.Keys(firstExamples)))
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			firstExamples[name](t, example)
		})
	}
}
