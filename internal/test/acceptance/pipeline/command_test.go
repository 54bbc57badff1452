package pipeline_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestBuildAndPrune(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Write("file", "one")
	h.spec("steps: [{copy: file, to: /file}]")
	h.image("keep_on_destroy = true")
	held := h.apply()
	skipped := h.build("--builder", "unix:///nonexistent")
	require.Equal(t, result{SourceHash: held.SourceHash, Reference: held.Reference, Digest: held.Digest, progress: held.Reference + " is already in msb\n"}, skipped)

	h.Write("file", "two")
	second := h.build()
	testenv.RequireAll(t, second.progress, "steps[0]: copy file to /file", "registered "+second.Reference)
	require.NotContains(t, second.progress, "\x1b", "plain lines where there is no terminal")
	h.Write("file", "three")
	onTerminal := h.Command("script", "--quiet", "--return", "--command", "stty cols 100 rows 40; "+testenv.Provider(t)+" build -f agent.yaml", "/dev/null")
	onTerminal.Env = append(onTerminal.Env, "CI=", "TERM=xterm")
	require.Contains(t, testenv.Run(t, onTerminal).Stdout, "[+] Building")
	third := h.build()
	require.False(t, third.Built)
	require.ElementsMatch(t, []string{held.Reference, third.Reference}, h.References(), "a build replaces the last one, and not Terraform's")

	require.Empty(t, h.succeed("build", "-f", "agent.yaml", "--output", "image.tar"))
	h.Store.Run(t, "load", "--input", h.Path("image.tar"), "--tag", "theirs:1")
	require.Equal(t, third.Digest, h.Store.Images(t)["theirs:1"])
	require.Equal(t, h.Read("image.tar"), h.succeed("build", "-f", "agent.yaml", "--output", "-"))
	h.spec("steps: [{run: 'false'}]")
	kept := h.Read("image.tar")
	require.Contains(t, h.failBuild("--output", "image.tar"), "agent.yaml:1: steps[0]")
	h.spec("steps: [{copy: ., to: /app}]")
	require.Contains(t, h.failBuild("--output", "image.tar"), "each image would hold the one before")
	require.Equal(t, kept, h.Read("image.tar"))

	require.Empty(t, h.succeed("prune"))
	require.Equal(t, third.Reference+"\n", h.succeed("prune", "--all", "--dry-run"))
	require.Len(t, h.References(), 3)
	require.JSONEq(t, fmt.Sprintf(`{"images": [%q], "dry_run": false}`, third.Reference), h.succeed("prune", "--all", "--json"))
	require.ElementsMatch(t, []string{held.Reference, "theirs:1"}, h.References())
	h.Run("destroy", "-auto-approve")
	require.Empty(t, h.succeed("prune"))
	require.Equal(t, held.Reference+"\n", h.succeed("prune", "--all"))
	require.Equal(t, []string{"theirs:1"}, h.References())
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.spec("")
	for line, message := range map[string]string{
		"build":                                            `"file" not set`,
		"biuld":                                            "build",
		"build agent.yaml":                                 "give the spec with -f",
		"build -f My_.yaml":                                "--name: ",
		"build -f agent.yaml -o type=oci,dest=x":           "the path of the OCI archive alone",
		"build -f agent.yaml --name A:1":                   "is not an image name",
		"build -f agent.yaml --push agent":                 `--push: "agent" names no registry`,
		"build -f agent.yaml --push r.test/a:1":            `use "r.test/a"`,
		"build -f agent.yaml --push https://u:pw@r.test/a": "no scheme and no login",
		"build -f agent.yaml --push r.test/a -t a:b":       "--tag: ",
		"build -f agent.yaml --tag latest":                 "go with --push",
		"build -f agent.yaml --platform amd64,arm64":       "several platforms go with --push",
		"build -f agent.yaml --cache-to type=gha,token=pw": "--cache-to: ",
		"build -f agent.yaml --progress fancy":             "--progress takes",
		"hash -f agent.yaml agent.yaml":                    "either",
	} {
		ended := h.CLI(strings.Fields(line)...)
		require.Equal(t, 2, ended.Status, line)
		testenv.RequireAll(t, ended.Stderr, message, "--help")
		require.NotContains(t, ended.Stderr, "pw")
	}
	require.Equal(t, h.succeed("--version"), h.succeed("version"))
	for attributes, message := range map[string]string{
		`dockerfile = { args = { V = 22.10 } }`:                                         "put it in quotes",
		`register = false`:                                                              "would go nowhere",
		`push = { repository = "r.test/a", tag = "x" }`:                                 "tags",
		`push = { repository = "r.test/a", platforms = ["` + otherArchitecture + `"] }`: "the image's own platform",
		`push = { repository = "r.test/a", compression = "xz" }`:                        "use gzip or zstd",
	} {
		h.image("%s", attributes)
		require.Contains(t, h.Fail("validate"), message)
	}
}

func TestARepositoryThatTheApplyMakes(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	h.spec("")
	h.Write("repository.tf", fmt.Sprintf(`resource "terraform_data" "repository" { input = %q }`, registry.Host+"/made"))
	h.image(`push = { repository = terraform_data.repository.output }`)
	testenv.RequireAll(t, h.Run("plan"), `reference = "agent:`, "repo_tag = (known after apply)")
	applied := h.apply()
	require.Equal(t, applied.SourceHash, sourceHashOf(t, pulled(t, applied.RepoTag)))
	h.image("register = false\npush = { repository = terraform_data.repository.output }")
	require.Equal(t, applied.RepoDigest, h.apply().RepoDigest)
	require.Empty(t, h.References())
	h.image("")
	require.Empty(t, h.apply().RepoDigest)
	h.RequireEmptyPlan()
}

func TestPin(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	base := registry.Host + "/base:1"
	first := pushBase(t, base)
	h.Write("agent.yaml", "# Ours.\r\nbase: "+base+" # why\r\n")
	unpinned := h.CLI("hash", "-f", "agent.yaml")
	require.Contains(t, unpinned.Stderr, "pin -f agent.yaml")
	require.Equal(t, base+"@"+first+"\n", h.succeed("pin", "-f", "agent.yaml"))
	require.Equal(t, "# Ours.\r\nbase: "+base+"@"+first+" # why\r\n", h.Read("agent.yaml"))

	second := pushBase(t, base, "MOVED=1")
	require.Equal(t, testenv.Result{Stdout: unpinned.Stdout}, h.CLI("hash", "-f", "agent.yaml"))
	require.Empty(t, h.succeed("pin", "-f", "agent.yaml"))
	require.Contains(t, h.succeed("pin", "-f", "agent.yaml", "--update", "--json"), second)
	require.Contains(t, h.Read("agent.yaml"), base+"@"+second+" #")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	var report struct {
		OK     bool
		Checks []struct{ Name, Status, Detail string }
	}
	examine := func(status int) map[string]string {
		ended := h.CLI("doctor", "--json")
		require.Equal(t, status, ended.Status, ended.Stdout)
		require.NoError(t, json.Unmarshal([]byte(ended.Stdout), &report))
		require.Equal(t, status == 0, report.OK)
		found := map[string]string{}
		for _, check := range report.Checks {
			found[check.Name] += check.Status + ": " + check.Detail
		}
		return found
	}
	healthy := examine(0)
	require.Contains(t, healthy["msb"], "ok: "+testenv.MsbVersions[0])
	require.Contains(t, healthy["builder"], "ok: BuildKit")
	require.Contains(t, healthy["disk"], "free for "+h.Store.Home)
	require.Contains(t, healthy, "kvm")

	h.Write("file", "")
	h.Env = append(h.Env, noBuilder, "MSB_PATH="+h.Path("absent"), "MSB_HOME="+h.Path("file/home"))
	sick := examine(1)
	testenv.RequireAll(t, sick["msb"], "failed: ", "install msb with")
	testenv.RequireAll(t, sick["builder"], "failed: ", "Start it with")
	testenv.RequireAll(t, sick["disk"], "failed: ", "choose another with MSB_HOME")
}

func TestTheSourceHashDataSource(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Env = append(h.Env, noBuilder, "MSB_PATH=/nonexistent/msb")
	testenv.WriteFiles(t, h.Path("app"), map[string]string{
		"src/a.py": "a", "src/deep/b.py": "b", "src/deep/b_test.py": "", "src/notes.md": "", "src/ignored.py": "", "go.mod": "", "src/.terraform.lock.hcl": "", ".dockerignore": "src/ignored.py",
	})
	require.NoError(t, os.Mkdir(h.Path("app/empty"), 0o755))
	source := func(attributes string) {
		h.Write("main.tf", "data \"msb_source_hash\" \"app\" {\n"+attributes+"\n}\n"+`
			output "hash" { value = data.msb_source_hash.app.hash }
			output "files" { value = jsonencode(data.msb_source_hash.app.files) }`)
	}
	const selection = "root = \"app\"\ninclude = [\"src/**/*.py\", \"go.mod\"]\nexclude = [\"**/*_test.py\"]\n"
	source(selection + "list_files = true")
	h.Apply()
	sum := func(text string) string { return digest.FromString(text).Encoded() }
	files := fmt.Sprintf(`{"go.mod": %q, "src/a.py": %q, "src/deep/b.py": %q}`, sum(""), sum("a"), sum("b"))
	require.JSONEq(t, files, h.Output("files"))
	require.JSONEq(t, fmt.Sprintf(`{"hash": %q, "files": %s}`, h.Output("hash"), files),
		h.succeed("hash", "--json", "--context", "app", "src/deep/b.py", "go.mod", "src/a.py"))
	h.Write("app/src/notes.md", "not selected")
	h.RequireEmptyPlan()

	before := h.Output("hash")
	source(selection + "dockerignore = false")
	h.Apply()
	require.NotEqual(t, before, h.Output("hash"))
	require.Equal(t, "null", h.Output("files"))

	for attributes, message := range map[string]string{
		`root = "absent"`:                                  "root: cannot open",
		`include = ["app/absent"]`:                         `"app/absent" does not exist`,
		`include = ["app/empty"]`:                          "selects no file",
		`include = ["app/*.rs"]`:                           "matches no file",
		`include = ["app/**/*.rs"]`:                        "selects no file",
		`include = ["app/src/*.hcl"]`:                      "matches no file",
		`include = []`:                                     "is empty",
		`include = ["../outside"]`:                         "include[0]: ",
		"include = [\"app\"]\nexclude = [\"app\", \"!x\"]": "selects no file",
	} {
		source(attributes)
		require.Contains(t, h.Fail("plan"), message, attributes)
	}
}
