package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestACurrentDockerOnABridge(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs what this needs")
	for _, engine := range [][2]string{{"trixie", "containerd"}, {"trixie", "classic"}, {"sid", "containerd"}, {"sid", "classic"}} {
		suite, store := engine[0], engine[1]
		t.Run(suite+"/"+store, func(t *testing.T) {
			h, registry := newHost(t), testenv.NewRegistry(t)
			h.Env = append(h.Env, "DOCKER_HOST="+testenv.NewCurrentDocker(t, suite, store == "containerd").Host, "BUILDKIT_HOST=docker", "TOKEN=marked")
			require.Contains(t, h.CLI("doctor").Stdout, "with the "+store+" image store")
			testenv.WriteFiles(t, h.Dir, map[string]string{"root/bin/tool": "", "root/home/agent/settings": "", "app/file": "one"})
			h.spec(`
build_secrets: {token: {from_env: TOKEN}}
steps:
  - {copy: root, to: /}
  - {copy: app, to: /usr/lib/x}
  - {copy: root/bin/tool, to: /lib/x}
  - {copy: app, to: app}
  - {run: 'echo ${#TOKEN} >/length', secret_env: {TOKEN: token}, cache: [/cache]}`)
			built := h.build("--push", registry.Host+"/docker", "--register")
			require.Equal(t, "one 6 agent\n", h.InImage(built.Reference, `echo "$(cat app/file) $(cat /length) $(stat -c %U ~)"`))
			onBuildKit := h.build("--builder", testenv.BuildKit(t), "--push", registry.Host+"/buildkit")
			require.Equal(t, filesOf(t, pulled(t, onBuildKit.RepoDigest)), filesOf(t, pulled(t, built.RepoDigest)))

			require.NoError(t, os.Link(testenv.SlimBase(t), h.Path("base.tar")))
			h.Write("Dockerfile", "FROM scratch\nADD base.tar /\nRUN grep -q eth0 /proc/net/dev && grep -q 172. /proc/net/fib_trie && cat /proc/sys/kernel/random/uuid >/random")
			random := func(week string) string {
				h.spec("base: dockerfile://Dockerfile\ntriggers: {week: " + week + "}")
				return h.Store.ReadFile(t, h.build().Reference, "random")
			}
			require.NotEqual(t, random("1"), random("2"))

			h.requireLoopbackProxyIsExplained()
		})
	}
}

// pushLikeUbuntu pushes a root file system as Docker Hub has ubuntu: in an index, beside another
// platform and attestations, with a gzip layer. It trusts the CAs that were added to this machine.
func pushLikeUbuntu(t *testing.T, registry *testenv.Registry, rootfs, architecture string) string {
	layer, err := tarball.LayerFromFile(testenv.Tool(t, rootfs), tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	require.NoError(t, err)
	added, err := filepath.Glob("/usr/local/share/ca-certificates/*.crt")
	require.NoError(t, err)
	certificates := map[string]string{}
	for _, file := range added {
		certificates[file[1:]] = testenv.ReadFile(t, file)
	}
	var index v1.ImageIndex = empty.Index
	for _, platform := range []v1.Platform{{OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64", Variant: "v8"}} {
		image := testenv.Image(t, platform.Architecture, v1.Config{})
		if platform.Architecture == architecture {
			image = testenv.Image(t, architecture, v1.Config{Cmd: []string{"/bin/bash"}}, layer, static.NewLayer(testenv.Tar(t, certificates), types.OCIUncompressedLayer))
		}
		subject, err := image.Digest()
		require.NoError(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}}, mutate.IndexAddendum{
			Add: testenv.Image(t, "unknown", v1.Config{}, static.NewLayer([]byte("{}"), "application/vnd.in-toto+json")),
			Descriptor: v1.Descriptor{
				Platform:    &v1.Platform{OS: "unknown", Architecture: "unknown"},
				Annotations: map[string]string{"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": subject.String()},
			},
		})
	}
	tag, err := name.NewTag(registry.Host + "/ubuntu:latest")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	return tag.String()
}

func TestBasesLikeUbuntusWithNoCAVariables(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs what this needs")
	t.Parallel()
	for release, rootfs := range map[string]string{"22.04": "base-like-22.04.tar", "24.04": "base.tar", "26.04": "base-like-26.04.tar"} {
		t.Run(release, func(t *testing.T) {
			h := newHost(t)
			h.Env = append(h.Env, "SSL_CERT_FILE=", "NODE_EXTRA_CA_CERTS=")
			testenv.WriteFiles(t, h.Dir, map[string]string{
				"root/bin/tool": "", "app/lib/package.json": `{"name": "lib", "version": "1.0.0"}`, "app/lib/index.js": "",
				"app/package.json": `{"dependencies": {"left-pad": "1.3.0", "lib": "file:lib"}}`,
			})
			h.Write("agent.yaml", fmt.Sprintf(`
base: %s
packages: [jq]
tools:
  node: {version: 22.22.3, source: conda-forge, mirror: %q}
  pnpm: {version: 10.29.3}
prebake: {app: {package_json: app/package.json, seed_into: [.]}}
steps: [{copy: root, to: /}, {run: touch first, user: agent}, {run: touch second}]`, pushLikeUbuntu(t, testenv.NewRegistry(t), rootfs, runtime.GOARCH), testenv.CondaChannel(t)))
			require.Equal(t, "agent root 10.29.3\n007\n", h.InImage(h.build().Reference, `
				jq --version >&2; test -f /bin/tool; test -O first; test second -nt first; stat -c %y first second | grep -cF .000000000 | grep -qx 2; echo "$(id -un) $(sudo -n id -un) $(bash -lc 'pnpm --version')"
				msb-seed; node -p 'require("lib"), require("left-pad")("7", 3, "0")'`))
		})
	}
}

func TestTheAgentImageForArm64(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs what this needs")
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	if runtime.GOARCH != "arm64" {
		h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.NewBuildKitThrough(t, []string{filepath.Join(testenv.Root(), "scripts", "with-arm64")}, "--rootless"))
	}
	// A closed network has no node or uv for arm64 but the distribution's. The recipe's own last step starts each tool.
	h.Write("main.tf", fmt.Sprintf(`resource "msb_image" "agent" {
		name      = "agent"
		spec_file = %q
		base      = %q
		platform  = "linux/arm64"
		tools     = { node = {}, pnpm = { version = "10.29.3" }, bun = { version = "1.3.14" }, docker = {} }
		steps     = [{ run = "{ uname -m; node -p process.arch; bun -p process.arch; pnpm --version; opencode --version; gcc -dumpmachine; } >started", user = "agent" }]
		timeouts { create = "2h" }
	}
	output "reference" { value = msb_image.agent.reference }`, filepath.Join(testenv.Root(), "images", "agent.yaml"), pushLikeUbuntu(t, registry, "base-arm64.tar", "arm64")))
	h.Apply()
	require.Equal(t, "aarch64\narm64\narm64\n10.29.3\n1.18.33\naarch64-linux-gnu\n", h.Store.ReadFile(t, h.Output("reference"), "workspace/started"))
}
