package pipeline_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// pushFrontend makes the frontend image as `make frontend` does, and returns a spec's first line.
func pushFrontend(t *testing.T, registry *testenv.Registry) string {
	cmd := exec.Command("go", "run", "./images/frontend/publish", "-arch", runtime.GOARCH, registry.Host+"/msb-frontend:test")
	cmd.Dir = testenv.Root()
	ended := testenv.Run(t, cmd)
	require.Zero(t, ended.Status, ended.Stderr)
	return "# syntax=" + ended.Stdout
}

// buildctl builds agent.yaml as it would a Dockerfile, and pushes the image to reference.
func (h *host) buildctl(reference string, flags ...string) testenv.Result {
	return testenv.Run(h.t, h.Command(testenv.Tool(h.t, "bin/buildctl"), append([]string{
		"build", "--progress", "plain", "--frontend", "dockerfile.v0", "--local", "context=.", "--local", "dockerfile=.", "--opt", "filename=agent.yaml",
		"--output", "type=image,push=true,name=" + reference,
	}, flags...)...))
}

func TestTheFrontendImage(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	syntax, base := pushFrontend(t, registry), registry.Host+"/base:1"
	baseDigest := pushBase(t, base)
	viaFrontend := func(t *testing.T, flags ...string) (v1.Image, string) {
		ended := h.buildctl(registry.Host+"/built:latest", flags...)
		require.Zero(t, ended.Status, ended.Stderr)
		return pulled(t, registry.Host+"/built:latest"), ended.Stderr
	}
	hash := func() string { return strings.TrimSpace(h.succeed("hash", "-f", "agent.yaml")) }

	downloads := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("fetched")) }))
	defer downloads.Close()
	testenv.WriteFiles(t, h.Dir, map[string]string{
		"app/main.py": "one", "app/run.sh": "#!/bin/sh", "app/é x/debug.log": "excluded", "app/ignored/.env": "ignored", "app/__pycache__/a.pyc": "",
		"app/prod.tfvars": "Terraform's", "app/fixture.tfvars": "", "app/.DS_Store": "", "app/.git/config": "git's", "a.json": "{}", "b.json": "[]", "token.txt": "\ufefffrom a file\r\n",
		".dockerignore":     "\ufeffapp/ignored\r\n**/__pycache__/**\r\n.dockerignore\r\n!app/fixture.tfvars\r\n",
		"../library/lib.py": "lib", "../library/skipped": "", "../library/key": "a secret", "../library/.dockerignore": "skipped",
	})
	require.NoError(t, os.Chmod(h.Path("app/run.sh"), 0o700))
	require.NoError(t, os.Symlink("main.py", h.Path("app/link")))
	h.spec(syntax + fmt.Sprintf(`
base: %s
contexts: {library: ../library}
build_secrets: {token: {from_file: token.txt}, key: {from_file: ../library/key}}
env: {MODE: 22.10}
steps:
  - {copy: app, to: /app, exclude: ["**/*.log"]}
  - {copy: "*.json", to: /etc/app/, mode: "0600", owner: agent}
  - {copy: ., from: library, to: lib}
  - {download: "%s/file", sha256: %s, to: /opt/file}
  - {run: 'echo "$MODE ${#TOKEN}" >/ran', secret_env: {TOKEN: token}}`, base, downloads.URL, digest.FromString("fetched").Encoded()))
	given := []string{"--local", "library=../library", "--opt", "context:library=local:library", "--secret", "id=token,src=token.txt"}

	t.Run("gives the image that Terraform and build give", func(t *testing.T) {
		h.image(`push = { repository = %q }`, registry.Host+"/terraform")
		applied := h.apply()
		other := newHost(t)
		other.Dir = h.Dir
		built := other.build("--push", registry.Host+"/command", "--register")
		require.Equal(t, []string{applied.SourceHash, applied.Reference, applied.Digest}, []string{built.SourceHash, built.Reference, built.Digest})
		require.Equal(t, registry.Host+"/command@"+applied.Digest, built.RepoDigest)

		image, progress := viaFrontend(t, append(given, "--opt", "label:revision=abc", "--progress", "rawjson")...)
		require.Equal(t, applied.SourceHash, sourceHashOf(t, image))
		require.Equal(t, "abc", labelsOf(t, image)["revision"])
		warning := "the source hash changes when the base's tag moves: pin it as " + base + "@" + baseDigest
		require.Contains(t, progress, base64.StdEncoding.EncodeToString([]byte(warning)))
		files := filesOf(t, image)
		require.Equal(t, filesOf(t, pulled(t, applied.RepoDigest)), files)
		require.Equal(t, "-rwxr-xr-x 0:0 "+digest.FromString("#!/bin/sh").String()[:19]+" ", files["app/run.sh"])
		require.Contains(t, files["ran"], digest.FromString("22.10 11\n").String()[:19])
		require.Contains(t, files, "workspace/lib/lib.py")
		require.Contains(t, files, "app/fixture.tfvars")
		for _, name := range []string{"app/ignored", "app/__pycache__", "app/prod.tfvars", "app/.DS_Store", "app/.git", "workspace/lib/skipped", "workspace/lib/key"} {
			require.NotContains(t, files, name)
		}
	})

	t.Run("sees an edit that keeps the size and the time", func(t *testing.T) {
		before, err := os.Stat(h.Path("app/main.py"))
		require.NoError(t, err)
		h.Write("app/main.py", "two")
		require.NoError(t, os.Chtimes(h.Path("app/main.py"), before.ModTime(), before.ModTime()))
		image, _ := viaFrontend(t, given...)
		require.Equal(t, hash(), sourceHashOf(t, image))
		require.Contains(t, filesOf(t, image)["app/main.py"], digest.FromString("two").String()[:19])
	})

	t.Run("reads versions from a named context", func(t *testing.T) {
		h.Write("../library/.nvmrc", "22\n")
		h.spec(syntax + "base: " + base + "\ncontexts: {library: ../library}\ntools: {node: {version_file: .nvmrc, from: library}}")
		testenv.RequireAll(t, h.buildctl(registry.Host+"/built:latest", given...).Stderr, `node "22", from .nvmrc is not exact`, "msbtf lock")
	})

	t.Run("reads a Dockerfile from a named context", func(t *testing.T) {
		h.Write("../library/Dockerfile", "FROM "+base+"\nCOPY lib.py skipped* /\n")
		h.spec(syntax + "base: dockerfile://Dockerfile\ndockerfile: {from: library}\ncontexts: {library: ../library}")
		image, _ := viaFrontend(t, given...)
		require.Equal(t, hash(), sourceHashOf(t, image))
		require.Contains(t, filesOf(t, image), "lib.py")
		require.NotContains(t, filesOf(t, image), "skipped")
	})

	// The step also waits for an orphan to go, and leaves a process that keeps its output open.
	printsSecrets := syntax + "base: " + base + `
build_secrets: {token: {from_file: token.txt}, key: {from_file: ../library/key}}
steps:
  - {user: agent, secret_env: {TOKEN: token}, secrets: [key], run: 'echo "one $TOKEN"; echo "two $(cat /run/secrets/key)" >/dev/stderr;
      timeout 60 tail --pid $(sleep 0.1 >&- & echo $!) -s 0.1 -f /dev/null || exit 1; sleep 600 & exit 3'}`
	bothSecrets := []string{"--secret", "id=token,src=token.txt", "--secret", "id=key,src=../library/key"}
	requireMasked := func(t *testing.T, ended testenv.Result) {
		testenv.RequireAll(t, ended.Stderr, "one ***", "two ***", "exit code: 3")
		require.NotRegexp(t, "from a file|a secret", ended.Stderr)
	}

	t.Run("masks the secrets that a step prints", func(t *testing.T) {
		h.spec(printsSecrets)
		requireMasked(t, h.buildctl(registry.Host+"/failed", bothSecrets...))
	})

	t.Run("refuses credentials", func(t *testing.T) { testFrontendLeaks(t, syntax+"base: "+base, registry.Host+"/guarded") })

	t.Run("honours caches and no-cache", func(t *testing.T) {
		h.spec(syntax + "base: " + base + "\nsteps: [{run: cat /proc/sys/kernel/random/uuid >/random}]")
		random := func(flags ...string) string {
			image, _ := viaFrontend(t, flags...)
			return filesOf(t, image)["random"]
		}
		cache := "type=registry,ref=" + registry.Host + "/cache:1"
		first := random("--export-cache", cache)
		require.NotEqual(t, first, random("--no-cache"))
		defer func(env []string) { h.Env = env }(h.Env)
		h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(t))
		require.Equal(t, first, random("--import-cache", cache))
	})

	t.Run("takes each kind of base", func(t *testing.T) {
		require.NoError(t, os.Link(testenv.SlimBase(t), h.Path("base.tar")))
		h.Write("docker/Dockerfile", "FROM "+base+" AS wanted\nARG FILE\nCOPY $FILE /copied/\nFROM absent.invalid/unused\n")
		for _, text := range []string{"base: rootfs://base.tar", "base: dockerfile://docker/Dockerfile\ndockerfile: {target: wanted, args: {FILE: app}}"} {
			h.spec(syntax + text)
			image, _ := viaFrontend(t)
			require.Equal(t, hash(), sourceHashOf(t, image), text)
		}
		h.spec(syntax + "base: " + base)
		want := hash()
		h.spec(syntax + "base: oci-layout://layout")
		require.Contains(t, h.buildctl(registry.Host+"/failed").Stderr, "--build-context base=")
		image, _ := viaFrontend(t, "--opt", "context:base=docker-image://"+base)
		require.Equal(t, want, sourceHashOf(t, image))
	})

	t.Run("builds several platforms", func(t *testing.T) {
		h.spec(syntax + "base: " + pushTwoPlatforms(t, registry))
		viaFrontend(t, "--opt", "platform=linux/amd64,linux/arm64")
		requireBothPlatforms(h, registry.Host+"/built:latest")
	})

	t.Run("points at the line of a mistake", func(t *testing.T) {
		for mistake, message := range map[string]string{
			"steps: [{run: 'echo why && false'}]": "why",
			"steps: [{copy: absent, to: /a}]":     `"absent" does not exist`,
			"pakages: [jq]":                       "packages",
			"\tpackages: [jq]":                    "tab",
			"steps: [{copy: ., from: library, to: /a}]\ncontexts: {library: ../x}": "--build-context library=../x",
		} {
			h.spec(syntax + "base: " + base + "\n" + mistake)
			ended := h.buildctl(registry.Host + "/failed")
			require.Equal(t, 1, ended.Status)
			line, _, _ := strings.Cut(mistake, "\n")
			testenv.RequireAll(t, ended.Stderr, "agent.yaml:3", "3 | >>> "+line, message)
		}
	})

	t.Run("runs in Docker", func(t *testing.T) {
		docker := testenv.NewDocker(t)
		h.spec(syntax + "base: " + base + "\nsteps: [{copy: app, to: /app}]")
		try := func(args ...string) testenv.Result {
			cmd := h.Command(docker.Program, append([]string{"--host", docker.Host}, args...)...)
			cmd.Env = append(cmd.Env, "DOCKER_BUILDKIT=1")
			return testenv.Run(t, cmd)
		}
		run := func(args ...string) string {
			ended := try(args...)
			require.Zero(t, ended.Status, ended.Stderr)
			return ended.Stdout
		}
		run("build", "--network", "host", "--file", filepath.Join(h.Dir, "agent.yaml"), "--tag", "agent", ".")
		require.Contains(t, run("image", "inspect", "agent"), hash())
		h.spec(printsSecrets)
		requireMasked(t, try(append([]string{"build", "--network", "host", "--progress", "plain", "--file", filepath.Join(h.Dir, "agent.yaml"), "."}, bothSecrets...)...))
	})
}
