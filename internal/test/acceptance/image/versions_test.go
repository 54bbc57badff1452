package image_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func (m *module) lock(flags ...string) testenv.Result {
	return m.CLI(append([]string{"lock", "--terraform", m.Terraform}, flags...)...)
}

// The upstream sites are out of a closed network's reach, so the mirror has their lists, and a script for node.
func TestVersionsComeFromTheRepository(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	served, url := serveDir(t)
	var listed []string
	release := func(version string) {
		name := "node-v" + version + "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + ".tar.gz"
		prints := "#!/bin/sh\necho " + version + "\n"
		archive := string(testenv.TarGz(t, map[string]string{"n/bin/node": prints, "n/bin/npm": prints, "n/bin/npx": prints}))
		listed = append(listed, `{"version":"v`+version+`","npm":"99.0.0","v8":"99.1.2.3"}`)
		testenv.WriteFiles(t, served, map[string]string{
			"v" + version + "/" + name: archive, "v" + version + "/SHASUMS256.txt": sha256Of(archive) + "  " + name + "\n", "index.json": "[" + strings.Join(listed, ",") + "]",
		})
	}
	for _, version := range []string{"20.9.0", "22.3.0", "22.12.0"} {
		release(version)
	}
	const image = `contexts = { app = "../app" }
		tools = { node = { version_file = "package.json", from = "app", mirror = %q } }
		%s`
	wants := func(node, more string) { m.Write("../app/package.json", `{"engines": {"node": "`+node+`"}`+more+"}") }
	wants("^22.3", "")
	m.image(image, url, "")
	testenv.RequireAll(t, m.Fail("plan"), `node "^22.3", from package.json is not exact`, "Set lock_file", "`msbtf lock`")
	m.image(image, url, `lock_file = "lock.json"`)
	require.Contains(t, m.lock().Stdout, "+ version of node 22.12.0\n")
	m.Apply()
	require.Equal(t, "22.12.0\n", m.inImage("node"))

	release("22.13.0")
	wants(">=22", `, "description": "edited"`)
	m.RequireEmptyPlan()
	require.Zero(t, m.lock("--check").Status)
	require.Contains(t, m.lock("--update", "node").Stdout, "version of node 22.12.0 -> 22.13.0\n")

	wants("20", "")
	const behind = `it has node 22.13.0, and the spec now asks for node "20", from package.json`
	testenv.RequireAll(t, m.Fail("plan"), behind, "`msbtf lock`")
	require.Contains(t, m.lock("--check").Text(), behind)
	require.Zero(t, m.lock().Status)
	require.Contains(t, m.Run("plan"), "tools.node changed")

	wants("21", "")
	require.Contains(t, m.lock().Text(), `has no release for node "21", from package.json, and its newest is "22.13.0"`)
}

func TestEachUpstreamsListOfVersions(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	served, url := serveDir(t)
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-unknown-linux-gnu"
	sum := sha256Of("")
	testenv.WriteFiles(t, served, map[string]string{
		"go/index.html": `[{"version": "go1.25rc1", "files": [{"filename": "go1.25rc1.linux-amd64.tar.gz"}]}, {"files": [{"filename": "go1.24.3.linux-amd64.tar.gz"}]}]`,
		"go/go1.24.3.linux-" + runtime.GOARCH + ".tar.gz.sha256": sum,
		"uv/index.html": "003f0123 refs/tags/0.9.2\n003f0123 refs/tags/0.10.1\n003f0123 refs/tags/0.11.0-rc.1\n003f0123 refs/heads/release/0.12.0\n", "uv/0.10.1/uv-" + machine + ".tar.gz.sha256": sum,
		"rust/rust-1.80.1-" + machine + ".tar.xz.sha256": sum, "rust/rust-1.81.0-" + machine + ".tar.xz.sha256": sum,
		"python/20250317/SHA256SUMS": sum,
	})
	m.image(`lock_file = "lock.json"
		tools = {
		  go     = { version = "latest", mirror = "%[1]s/go" }
		  uv     = { version = ">=0.9", mirror = "%[1]s/uv" }
		  rust   = { version = "1.80", mirror = "%[1]s/rust" }
		  python = { version = ">=3.9,<3.9.22", mirror = "%[1]s/python" }
		}`, url)
	testenv.RequireAll(t, m.lock().Text(), "version of go 1.24.3", "version of uv 0.10.1", "version of rust 1.80.1", "version of python 3.9.21")
}
