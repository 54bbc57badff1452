//go:build bench

package bench_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// agentImage is what every side builds: images/agent.yaml, and a directory of the user's.
type agentImage struct {
	spec.Image
	downloads
	specFile, baseDir, baseDigest, context string
}

func newAgentImage(t *testing.T) *agentImage {
	if runtime.GOARCH != "amd64" {
		t.Skip("the baselines name the packages for amd64")
	}
	image := &agentImage{
		downloads: startDownloads(t), specFile: filepath.Join(testenv.Root(), "images", "agent.yaml"),
		baseDir: testenv.Dir(t), context: testenv.Dir(t),
	}
	file, err := os.Open(image.specFile)
	require.NoError(t, err)
	defer file.Close()
	parsed, doc := spec.Parse(image.specFile, file)
	require.Empty(t, doc.Problems)
	image.Image, image.baseDigest = parsed, writeBase(t, image.baseDir)
	writeTree(t, filepath.Join(image.context, "runtime"), 200, sourceFileSize)
	return image
}

// edit changes one file of the user's.
func (image *agentImage) edit(t *testing.T) {
	testenv.WriteFiles(t, image.context, map[string]string{filepath.Join("runtime", treeFile(7)): rand.Text()})
}

func writeBase(t *testing.T, dir string) (digest string) {
	image := testenv.BaseImage(t)
	path, err := layout.Write(dir, empty.Index)
	require.NoError(t, err)
	require.NoError(t, path.AppendImage(image))
	sum, err := image.Digest()
	require.NoError(t, err)
	return sum.String()
}

// machine is an empty BuildKit and an empty msb store, for one side alone.
type machine struct {
	*testenv.Workspace
	buildkit string
	// log is what buildctl last printed.
	log string
}

func newMachine(t *testing.T) *machine {
	w, _ := newWorkspace(t)
	return &machine{Workspace: w, buildkit: testenv.NewBuildKit(t)}
}

// dropOldImages saves disk. It is not timed, though our own apply includes the same.
func (m *machine) dropOldImages(t *testing.T) {
	references := slices.Sorted(maps.Keys(m.Store.Images(t)))
	for _, old := range references[:len(references)-1] {
		m.Store.Run(t, "image", "rm", old)
	}
}

// side is one way from the image's sources to an image in msb.
type side struct {
	name  string
	build func(t *testing.T, on *machine, image *agentImage)
}

var (
	ours       = side{"ours", func(t *testing.T, on *machine, image *agentImage) { applyImage(t, on, image, "null") }}
	oursLocked = side{"ours with a lock", func(t *testing.T, on *machine, image *agentImage) { applyImage(t, on, image, lockFile) }}
	plain      = side{"the Dockerfile", buildDockerfile("plain.Dockerfile", "gzip")}
	tuned      = side{"the tuned Dockerfile", buildDockerfile("tuned.Dockerfile", "zstd")}
)

// lockFile is an expression. The file is in the context, which all machines share.
const lockFile = `"agent.lock.json"`

func (image *agentImage) command(on *machine, program string, args ...string) *exec.Cmd {
	cmd := on.Command(program, args...)
	cmd.Env = append(cmd.Env, "BUILDKIT_HOST="+on.buildkit, "http_proxy="+image.aptProxy, "no_proxy=127.0.0.1")
	return cmd
}

func applyImage(t *testing.T, on *machine, image *agentImage, lock string) {
	writeModule(t, on, image, lock)
	require.Regexp(t, "1 added|1 changed", run(t, image.command(on, on.Terraform, "apply", "-auto-approve")))
}

func writeLock(t *testing.T, on *machine, image *agentImage) {
	writeModule(t, on, image, lockFile)
	run(t, image.command(on, testenv.Provider(t), "lock", "--terraform", on.Terraform))
}

// writeModule takes lock as an expression.
func writeModule(t *testing.T, on *machine, image *agentImage, lock string) {
	packages, err := json.Marshal(image.Packages)
	require.NoError(t, err)
	on.Write("main.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name      = "agent"
  spec_file = %q
  base      = %q
  context   = %q
  packages  = %s
  npm       = { registry = %q }
  tools = {
    node   = { version = %[7]q, source = "conda-forge", mirror = %[6]q }
    uv     = { version = %[8]q, source = "conda-forge", mirror = %[6]q }
    pnpm   = { version = %[9]q }
    bun    = { version = %q }
    docker = {}
  }
  steps = [{ copy = "runtime", to = "/app/runtime" }]
  lock_file = %s
}
output "build_log" { value = msb_image.agent.build_log }`,
		image.specFile, "oci-layout://"+image.baseDir, image.context, packages, image.npm, image.conda,
		image.Tools["node"].Version, image.Tools["uv"].Version, image.Tools["pnpm"].Version, image.Tools["bun"].Version, lock))
}

func buildDockerfile(name, compression string) func(*testing.T, *machine, *agentImage) {
	return func(t *testing.T, on *machine, image *agentImage) {
		archive := filepath.Join(on.Dir, "image.tar")
		args := []string{
			"--addr", on.buildkit, "build", "--frontend=dockerfile.v0", "--progress=plain", "--opt=filename=" + name,
			"--local=dockerfile=" + filepath.Join(testenv.Root(), "internal", "test", "bench", "testdata"), "--local=context=" + image.context,
			"--oci-layout=base=" + image.baseDir, "--opt=context:base=oci-layout://base@" + image.baseDigest,
			"--output=type=oci,compression=" + compression + ",dest=" + archive,
		}
		for _, arg := range []string{
			"http_proxy=" + image.aptProxy, "no_proxy=127.0.0.1", "NPM_CONFIG_REGISTRY=" + image.npm, "CONDA_CHANNEL=" + image.conda,
			"PACKAGES=" + strings.Join(image.Packages, " "), "NODE=" + image.Tools["node"].Version, "UV=" + image.Tools["uv"].Version,
			"PNPM=" + image.Tools["pnpm"].Version, "BUN=" + image.Tools["bun"].Version, "OPENCODE=" + image.OpenCode.Version,
		} {
			args = append(args, "--opt=build-arg:"+arg)
		}
		built := testenv.Run(t, on.Command(testenv.Tool(t, "bin/buildctl"), args...))
		require.Zero(t, built.Status, built.Stderr)
		on.log = built.Stderr
		on.Store.Run(t, "load", "--quiet", "--input", archive, "--tag", "agent:"+strconv.Itoa(int(time.Now().UnixMilli())))
	}
}
