// Package pipeline_test builds one spec in every way that a user can: through Terraform, the
// command line and the frontend image, on each kind of builder, and by way of a registry.
package pipeline_test

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// noBuilder is an address that fails any build.
const noBuilder = "BUILDKIT_HOST=unix:///nonexistent/buildkitd.sock"

// host is one machine of a team: a checkout, an msb store and a builder.
type host struct {
	*testenv.Workspace
	t *testing.T
}

func newHost(t *testing.T) *host {
	return newHostOn(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
}

func newHostOn(t *testing.T, store testenv.Msb) *host {
	h := &host{Workspace: testenv.NewWorkspace(t, store), t: t}
	h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
	return h
}

// spec writes agent.yaml, on the slim base unless it names another.
func (h *host) spec(text string) {
	if !strings.Contains(text, "base:") {
		text += "\nbase: rootfs://" + testenv.SlimBase(h.t)
	}
	h.Write("agent.yaml", text+"\nsudo: false\n")
}

// image writes an msb_image of agent.yaml, with more attributes.
func (h *host) image(format string, args ...any) {
	h.Write("main.tf", "resource \"msb_image\" \"agent\" {\nname = \"agent\"\nspec_file = \"agent.yaml\"\n"+fmt.Sprintf(format, args...)+"\n}\n"+
		`output "result" { value = jsonencode({ for key in ["source_hash", "reference", "digest", "repo_tag", "repo_digest"] : key => msb_image.agent[key] }) }`)
}

// result is what both Terraform and `build --json` tell.
type result struct {
	SourceHash string `json:"source_hash"`
	Reference  string
	Digest     string
	RepoTag    string `json:"repo_tag"`
	RepoDigest string `json:"repo_digest"`
	Built      bool
	Pulled     bool
	progress   string
}

func (h *host) apply() (r result) {
	h.t.Helper()
	r.progress = h.Apply()
	require.NoError(h.t, json.Unmarshal([]byte(h.Output("result")), &r))
	return r
}

// succeed returns the standard output of a command that must succeed.
func (h *host) succeed(args ...string) string {
	h.t.Helper()
	ended := h.CLI(args...)
	require.Zero(h.t, ended.Status, ended.Stderr)
	return ended.Stdout
}

func (h *host) build(flags ...string) (r result) {
	h.t.Helper()
	ended := h.CLI(append([]string{"build", "-f", "agent.yaml", "--json"}, flags...)...)
	require.Zero(h.t, ended.Status, ended.Stderr)
	require.NoError(h.t, json.Unmarshal([]byte(ended.Stdout), &r))
	r.progress = ended.Stderr
	return r
}

// failBuild returns the error, without the progress before it.
func (h *host) failBuild(flags ...string) string {
	h.t.Helper()
	ended := h.CLI(append([]string{"build", "-f", "agent.yaml", "--progress", "quiet"}, flags...)...)
	require.Equal(h.t, 1, ended.Status, ended.Stderr)
	require.Empty(h.t, ended.Stdout)
	return ended.Stderr
}

// baseImage is the slim base, said to be for architecture, with more files over it.
func baseImage(t *testing.T, architecture string, config v1.Config, over map[string]string) v1.Image {
	data, err := os.ReadFile(testenv.SlimBase(t))
	require.NoError(t, err)
	layers := []v1.Layer{static.NewLayer(data, types.OCIUncompressedLayer)}
	if over != nil {
		layers = append(layers, static.NewLayer(testenv.Tar(t, over), types.OCIUncompressedLayer))
	}
	return testenv.Image(t, architecture, config, layers...)
}

// pushBase returns the digest of the base that it pushes.
func pushBase(t *testing.T, reference string, env ...string) string {
	image := baseImage(t, runtime.GOARCH, v1.Config{Env: env}, nil)
	require.NoError(t, crane.Push(image, reference))
	pushed, err := image.Digest()
	require.NoError(t, err)
	return pushed.String()
}

func pulled(t *testing.T, reference string, options ...crane.Option) v1.Image {
	image, err := crane.Pull(reference, append([]crane.Option{crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH})}, options...)...)
	require.NoError(t, err)
	return image
}

func labelsOf(t *testing.T, image v1.Image) map[string]string {
	config, err := image.ConfigFile()
	require.NoError(t, err)
	return config.Config.Labels
}

func sourceHashOf(t *testing.T, image v1.Image) string {
	return labelsOf(t, image)[hash.SourceHashLabel]
}

// filesOf describes every entry of an image, but for its time.
func filesOf(t *testing.T, image v1.Image) map[string]string {
	flat := mutate.Extract(image)
	defer flat.Close()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		sum, err := digest.FromReader(archive)
		require.NoError(t, err)
		files[header.Name] = fmt.Sprintf("%s %d:%d %.19s %s", header.FileInfo().Mode(), header.Uid, header.Gid, sum, header.Linkname)
	}
}
