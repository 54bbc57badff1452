//go:build bench

package bench_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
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

// benchedImage is what every side builds: a spec with default settings, and a directory of the user's.
type benchedImage struct {
	spec.Image
	*mirror
	kind
	baseDir, baseDigest, context string
}

// kind is one of the three images.
type kind struct {
	// name is also the target in the baselines.
	name, specFile string
	// forTools is what our tools bring from the distribution, which the baselines must be told.
	forTools string
	// editTarget and addTarget say how many times faster than a baseline an edit and an added package must be.
	editTarget, addTarget float64
}

var (
	smallImage  = kind{"small", "internal/test/bench/testdata/small.yaml", "ripgrep tmux", 1, 1}
	readmeImage = kind{"readme", "internal/test/bench/testdata/readme.yaml", "git tmux", 1, 1}
	agentImage  = kind{"agent", "images/agent.yaml", "docker.io docker-compose iptables ripgrep tmux", 4, 2.3}
)

func newBenchedImage(t *testing.T, of kind) *benchedImage {
	if runtime.GOARCH != "amd64" {
		t.Skip("the baselines name the packages for amd64")
	}
	of.specFile = filepath.Join(testenv.Root(), of.specFile)
	image := &benchedImage{mirror: startMirror(t), kind: of, baseDir: testenv.Dir(t), context: testenv.Dir(t)}
	parsed, doc := spec.Parse(image.specFile, strings.NewReader(testenv.ReadFile(t, image.specFile)))
	require.Empty(t, doc.Problems)
	image.Image, image.baseDigest = parsed, writeBase(t, image.baseDir)
	image.repack(t, parsed)
	writeTree(t, filepath.Join(image.context, "runtime"), 200, sourceFileSize)
	return image
}

// edit changes one file of the user's.
func (image *benchedImage) edit(t *testing.T) {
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

func newMachine(t *testing.T, through *mirror) *machine {
	w, _ := newWorkspace(t)
	return &machine{Workspace: w, buildkit: testenv.NewBuildKitThrough(t, append([]string{"env"}, through.env()...))}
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
	build func(t *testing.T, on *machine, image *benchedImage)
}

var (
	ours       = side{"ours", func(t *testing.T, on *machine, image *benchedImage) { applyImage(t, on, image, "null") }}
	oursLocked = side{"ours with a lock", func(t *testing.T, on *machine, image *benchedImage) { applyImage(t, on, image, lockFile) }}
	plain      = side{"the Dockerfile", buildDockerfile("plain.Dockerfile", "gzip")}
	tuned      = side{"the tuned Dockerfile", buildDockerfile("tuned.Dockerfile", "zstd")}
)

// lockFile is an expression. The file is in the context, which all machines share.
const lockFile = `"agent.lock.json"`

func (image *benchedImage) command(on *machine, program string, args ...string) *exec.Cmd {
	cmd := on.Command(program, args...)
	cmd.Env = slices.Concat(cmd.Env, image.env(), []string{"BUILDKIT_HOST=" + on.buildkit})
	return cmd
}

func applyImage(t *testing.T, on *machine, image *benchedImage, lock string) {
	writeModule(t, on, image, lock)
	require.Regexp(t, "1 added|1 changed", run(t, image.command(on, on.Terraform, "apply", "-auto-approve")))
}

func writeLock(t *testing.T, on *machine, image *benchedImage) {
	writeModule(t, on, image, lockFile)
	run(t, image.command(on, testenv.Provider(t), "lock", "--terraform", on.Terraform))
}

// writeModule takes lock as an expression.
func writeModule(t *testing.T, on *machine, image *benchedImage, lock string) {
	packages, err := json.Marshal(append([]string{}, image.Packages...))
	require.NoError(t, err)
	on.Write("main.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name      = "agent"
  spec_file = %q
  base      = %q
  context   = %q
  packages  = %s
  steps     = [{ copy = "runtime", to = "/app/runtime" }]
  lock_file = %s
}
output "build_log" { value = msb_image.agent.build_log }`, image.specFile, "oci-layout://"+image.baseDir, image.context, packages, lock))
}

func buildDockerfile(name, compression string) func(*testing.T, *machine, *benchedImage) {
	return func(t *testing.T, on *machine, image *benchedImage) {
		archive := filepath.Join(on.Dir, "image.tar")
		args := []string{
			"--addr", on.buildkit, "build", "--frontend=dockerfile.v0", "--progress=plain", "--opt=filename=" + name,
			"--local=dockerfile=" + filepath.Join(testenv.Root(), "internal", "test", "bench", "testdata"), "--local=context=" + image.context,
			"--oci-layout=base=" + image.baseDir, "--opt=context:base=oci-layout://base@" + image.baseDigest,
			"--opt=target=" + image.name, "--secret=id=ca,src=" + image.caFile, "--output=type=oci,compression=" + compression + ",dest=" + archive,
		}
		values := append(image.proxyVariables(), "REGISTRY="+spec.DefaultNPMRegistry(), "FOR_TOOLS="+image.forTools, "PACKAGES="+strings.Join(image.Packages, " "))
		for name, tool := range image.Tools {
			values = append(values, strings.ToUpper(name)+"="+tool.Version)
		}
		if image.OpenCode != nil {
			values = append(values, "OPENCODE="+image.OpenCode.Version)
		}
		for _, arg := range values {
			args = append(args, "--opt=build-arg:"+arg)
		}
		built := testenv.Run(t, on.Command(testenv.Tool(t, "bin/buildctl"), args...))
		require.Zero(t, built.Status, built.Stderr)
		on.log = built.Stderr
		on.Store.Run(t, "load", "--quiet", "--input", archive, "--tag", "agent:"+strconv.Itoa(int(time.Now().UnixMilli())))
	}
}
