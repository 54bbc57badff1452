package agent_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// newBootless is a workspace with a home of its own, which has the checkout that the examples mount.
func newBootless(t *testing.T) *testenv.Workspace {
	w, home := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]).Bootless(t)), testenv.Dir(t)
	testenv.WriteFiles(t, home, map[string]string{"src/app/file": ""})
	w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "HOME="+home)
	return w
}

func repositoryFile(t *testing.T, name string) string {
	return testenv.ReadFile(t, filepath.Join(testenv.Root(), name))
}

// override changes what an example cannot have in a test: the base, and a sandbox that is on.
func override(t *testing.T, w *testenv.Workspace, images ...string) {
	text := `resource "msb_sandbox" "dev" { enabled = false }` + "\n"
	for _, image := range images {
		text += fmt.Sprintf("resource \"msb_image\" %q { base = %q }\n", image, testenv.Base(t))
	}
	w.Write("test_override.tf", text)
}

// The examples of the reference pages refer to one another, so together they are one module.
func TestTheReferenceExamples(t *testing.T) {
	t.Parallel()
	w := newBootless(t)
	w.Env = append(w.Env, "TF_VAR_github_token=not-a-real-token", "ANTHROPIC_API_KEY=not-a-real-key")
	add := func(pattern string, count int) {
		files, err := filepath.Glob(filepath.Join(testenv.Root(), "examples", pattern))
		require.NoError(t, err)
		require.Len(t, files, count, "one example for each page")
		for _, file := range files {
			dir := filepath.Base(filepath.Dir(file))
			w.Write(dir+"-"+filepath.Base(file), testenv.ReadFile(t, file))
		}
	}
	pages := func(kind string) int {
		entries, err := os.ReadDir(filepath.Join(testenv.Root(), "docs", kind))
		require.NoError(t, err)
		return len(entries)
	}
	for _, file := range []string{"reviewer.yaml", "runtime/Makefile"} {
		w.Write(file, repositoryFile(t, "examples/resources/msb_image/"+file))
	}
	w.Write("versions.tf", repositoryFile(t, "examples/provider/provider.tf"))
	add("resources/*/resource.tf", pages("resources"))
	add("functions/*/function.tf", pages("functions"))
	override(t, w, "agent", "from_file")
	w.Write("tools_override.tf", fmt.Sprintf(`resource "msb_image" "agent" {
		tools = { node = { version = "22.12.0", source = "conda-forge", mirror = %q }, docker = {} }
	}`, testenv.CondaChannel(t)))
	require.NotContains(t, w.Apply(), "Check block assertion failed")
	require.Contains(t, w.Output("session_config"), `"Authorization":"Bearer $MSB_GITHUB_TOKEN"`)
	require.Equal(t, "v22.12.0\n", w.InImage("agent:latest", "test -f /app/runtime/ready; node --version"))

	add("data-sources/*/data-source.tf", pages("data-sources"))
	require.Contains(t, w.Apply(), "The sandbox is not active: it is disabled.")
	require.Equal(t, w.Store.Images(t)["agent:latest"], w.Output("digest"))
	w.Run("destroy", "-auto-approve")
	require.Empty(t, w.References())
}

func TestTheReadme(t *testing.T) {
	t.Parallel()
	w, readme := newBootless(t).WithPluginTLS(), repositoryFile(t, "README.md")
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(readme)[1]
	}
	w.Env = append(w.Env, "ANTHROPIC_API_KEY=not-a-real-key")
	w.Write("versions.tf", block("hcl"))
	w.Write("copy_override.tf", `resource "msb_image" "agent" { steps = [{ copy = "runtime", to = "/app/runtime" }] }`)
	w.Write("runtime/bridge.py", "print(1)")
	override(t, w, "agent")
	w.Apply()
	w.Write("runtime/bridge.py", "print(2)")
	planned := w.Run("plan")
	for line := range strings.Lines(block("text")) {
		// The hashes depend on the base.
		hashes := regexp.MustCompile(`:[0-9a-f]{12}`)
		require.Contains(t, hashes.ReplaceAllString(planned, ""), hashes.ReplaceAllString(strings.Join(strings.Fields(line), " "), ""))
	}
}

func TestTheGuidesExamples(t *testing.T) {
	t.Parallel()
	t.Run("first sandbox, with OpenCode's toggle", func(t *testing.T) {
		w := newBootless(t)
		w.Env = append(w.Env, "ANTHROPIC_API_KEY=not-a-real-key", "TF_VAR_enabled=false")
		w.Write("versions.tf", repositoryFile(t, "examples/guides/first-sandbox/main.tf"))
		override(t, w, "agent")
		w.Apply()
		require.Equal(t, 125, testenv.Run(t, w.Command(w.Output("shell"), "-c", "true")).Status)

		w.Write("versions.tf", repositoryFile(t, "examples/guides/opencode/main.tf"))
		w.Apply()
		var config struct{ Shell string }
		require.NoError(t, json.Unmarshal([]byte(w.Output("opencode_config")), &config))
		require.Equal(t, "here\n", testenv.Run(t, w.Command(config.Shell, "-c", "echo here")).Stdout)
	})
	t.Run("agents", func(t *testing.T) {
		w, bin := newBootless(t), testenv.Dir(t)
		require.NoError(t, os.WriteFile(bin+"/gh", []byte("#!/bin/sh\necho not-a-real-token\n"), 0o755))
		w.Env = append(w.Env, "ANTHROPIC_API_KEY=not-a-real-key", "PATH="+bin+":"+os.Getenv("PATH"))
		w.Write("versions.tf", repositoryFile(t, "examples/guides/agents/main.tf"))
		override(t, w, "agent")
		require.Contains(t, w.Fail("plan"), "agent.lock.json does not exist. Run `msbtf lock`")
		w.Write("tools_override.tf", fmt.Sprintf(`resource "msb_image" "agent" {
			tools  = { claude = { version = "2.1.358" }, python = { version = "3.13.5", source = "conda-forge", mirror = %q } }
			checks = ["claude --version | grep 2.1.358", "python --version | grep 3.13.5", "python -m venv env && env/bin/pip --version", "git --version"]
		}`, testenv.CondaChannel(t)))
		locked := w.CLI("lock", "--terraform", w.Terraform)
		require.Zero(t, locked.Status, locked.Stderr)
		require.Contains(t, w.Apply(), "5 added")
	})
	t.Run("from a Dockerfile", func(t *testing.T) {
		w := newBootless(t)
		w.Copy("examples/guides/from-a-dockerfile")
		base := testenv.NewRegistry(t).Host + "/base:1"
		require.NoError(t, crane.Push(testenv.BaseImage(t), base))
		w.Write("Dockerfile", strings.Replace(w.Read("Dockerfile"), "ubuntu:24.04", base, 1))
		w.Write("test_override.tf", fmt.Sprintf(`resource "msb_image" "native" { base = %q }`, testenv.Base(t)))
		w.Apply()
		for _, alias := range []string{"agent:latest", "native:latest"} {
			require.Equal(t, "agent production\n", w.InImage(alias, `git --version >&2; test -f /app/runtime/bridge.py; echo "$(id -un) $MODE"`))
		}
	})
}
