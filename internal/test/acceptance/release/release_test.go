//go:build release

// Package release_test installs the provider as its users do, and runs it away from the checkout.
// `make test-release` runs it.
package release_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hostprogram "github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const (
	version = "0.9.9"
	prefix  = "terraform-provider-msb_" + version + "_"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	result := testenv.Run(t, cmd)
	require.Zero(t, result.Status, "%v:\n%s%s", command, result.Stdout, result.Stderr)
	return result.Stdout
}

// clone has what is committed, and the installed tools.
func clone(t *testing.T) string {
	dir := testenv.Dir(t)
	run(t, dir, "git", "clone", "--quiet", "file://"+testenv.Root(), ".")
	require.NoError(t, os.Symlink(testenv.Tool(t, "."), filepath.Join(dir, ".tools")))
	return dir
}

func requirePlatform(t *testing.T, program []byte, system, architecture string) {
	t.Helper()
	info, err := buildinfo.Read(bytes.NewReader(program))
	require.NoError(t, err)
	testenv.RequireAll(t, info.String(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0")
}

func TestASnapshotRelease(t *testing.T) {
	checkout := clone(t)
	run(t, checkout, "make", "snapshot", "VERSION="+version)
	dist := filepath.Join(checkout, "dist")

	keys := testenv.Dir(t)
	run(t, dist, "gpg", "--homedir", keys, "--no-autostart", "--dearmor", "--output", keys+"/key.gpg", "snapshot-key.asc")
	run(t, dist, "gpg", "--homedir", keys, "--no-autostart", "--keyring", keys+"/key.gpg", "--verify", prefix+"SHA256SUMS.sig", prefix+"SHA256SUMS")
	require.NotContains(t, run(t, dist, "cat", prefix+"SHA256SUMS.sig"), "BEGIN PGP", "the registries take only a binary signature")
	checked := run(t, dist, "sha256sum", "--check", "--strict", prefix+"SHA256SUMS")
	require.Contains(t, checked, prefix+"manifest.json: OK")

	// A build finds the builds for other hosts among the same files.
	published := httptest.NewServer(http.StripPrefix("/v"+version, http.FileServer(http.Dir(dist))))
	defer published.Close()
	key := base64.StdEncoding.EncodeToString([]byte(testenv.ReadFile(t, keys+"/key.gpg")))
	forMac, err := hostprogram.Finder{Release: hostprogram.Release{Version: version, URL: published.URL, Key: key}, CacheDir: testenv.Dir(t)}.Find(t.Context(), "darwin/arm64")
	require.NoError(t, err)
	requirePlatform(t, []byte(testenv.ReadFile(t, forMac.Path)), "darwin", "arm64")
	require.True(t, strings.Contains(testenv.ReadFile(t, forMac.Path), key), "a build lacks the key that has signed it")

	mirror := testenv.Dir(t)
	packed := filepath.Join(mirror, "registry.terraform.io", "msb-terraform", "msb")
	require.NoError(t, os.MkdirAll(packed, 0o755))
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		name := prefix + platform + ".zip"
		require.Contains(t, checked, name+": OK")
		require.NoError(t, os.Rename(filepath.Join(dist, name), filepath.Join(packed, name)))
		archive, err := zip.OpenReader(filepath.Join(packed, name))
		require.NoError(t, err)
		program, err := fs.ReadFile(archive, "terraform-provider-msb_v"+version)
		require.NoError(t, errors.Join(err, archive.Close()))
		system, architecture, _ := strings.Cut(platform, "_")
		requirePlatform(t, program, system, architecture)
	}

	frontend := testenv.NewRegistry(t).Host + "/msb-frontend:" + version
	run(t, checkout, "make", "frontend", "IMAGE="+frontend)
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := crane.Pull(frontend, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: architecture}))
		require.NoError(t, err)
		files := tar.NewReader(mutate.Extract(image))
		_, err = files.Next()
		require.NoError(t, err)
		program, err := io.ReadAll(files)
		require.NoError(t, err)
		requirePlatform(t, program, "linux", architecture)
	}

	// The base is of this machine's architecture alone.
	pod := testenv.NewRegistry(t).Host + "/msb-pod:" + version
	run(t, checkout, "make", "pod", "IMAGE="+pod, "VERSION="+version, "BASE="+testenv.Base(t), "ARCH="+runtime.GOARCH)
	image, err := crane.Pull(pod, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	require.NoError(t, err)
	root := testenv.Dir(t)
	unpack := exec.Command("tar", "-x", "-C", root)
	unpack.Stdin = mutate.Extract(image)
	require.NoError(t, unpack.Run())
	assert.Contains(t, run(t, root, "chroot", root, "terraform-provider-msb", "version"), version)
	assert.Contains(t, run(t, root, "chroot", root, "msb", "--version"), testenv.PinnedMsb)

	require.NoError(t, os.RemoveAll(checkout))
	requireMainJob(t, testenv.Dir(t), fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
}

func TestMakeInstall(t *testing.T) {
	checkout, home := clone(t), testenv.Dir(t)
	// Go keeps its caches and settings.
	run(t, checkout, "sh", "-c", `GOCACHE=$(go env GOCACHE) GOPATH=$(go env GOPATH) GOENV=$(go env GOENV) HOME=$1 make install VERSION=$2 PREFIX=$1/.local`, "sh", home, version)
	require.NoError(t, os.RemoveAll(checkout))
	require.Equal(t, "msbtf version "+version+"\n", run(t, home, home+"/.local/bin/msbtf", "version"))
	requireMainJob(t, home, "")
}

func requireMainJob(t *testing.T, home, cliConfig string) {
	testenv.WriteFiles(t, home, map[string]string{"cli.tfrc": cliConfig})
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		w.Env = append(w.Env, "HOME="+home, "TF_CLI_CONFIG_FILE="+home+"/cli.tfrc", "BUILDKIT_HOST="+testenv.BuildKit(t), "TOKEN=not-a-real-token")
		w.Write("runtime/bridge.py", "one")
		w.Write("main.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name     = "agent"
  base     = %q
  packages = ["jq"]
  steps    = [{ copy = "runtime", to = "/app/runtime" }]
}
resource "msb_egress_policy" "agent" { allow = ["example.com"] }
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["example.org"]
  from_env = "TOKEN"
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  enabled = false
  image   = msb_image.agent.reference
  egress  = msb_egress_policy.agent.policy
  secrets = [msb_secret.token.binding]
}
output "reference" { value = msb_image.agent.reference }
output "shell" { value = msb_sandbox.dev.shell }
`, testenv.Base(t)))
		require.Contains(t, w.Run("init"), "msb v"+version)
		installed := w.Path(fmt.Sprintf(".terraform/providers/registry.terraform.io/msb-terraform/msb/%s/linux_%s/terraform-provider-msb_v%[1]s", version, runtime.GOARCH))
		require.Contains(t, run(t, w.Dir, installed, "version"), "version "+version)
		w.Apply()
		w.RequireEmptyPlan()
		w.Write("runtime/bridge.py", "two")
		require.Contains(t, w.Apply(), "runtime/bridge.py changed")
		require.Equal(t, "1\ntwo", w.InImage(w.Output("reference"), "jq -n 1; cat /app/runtime/bridge.py"))
		require.Contains(t, testenv.Run(t, w.Command(w.Output("shell"), "-c", "true")).Stderr, "disabled")
		w.Run("destroy", "-auto-approve")
		require.Empty(t, w.References())
	})
}
