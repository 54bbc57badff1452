package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// inCheckout moves the test into a directory with a spec, on a host with neither msb nor BuildKit.
func inCheckout(t *testing.T) (dir string) {
	dir, private := t.TempDir(), t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "MSB_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, private)
	}
	t.Setenv("MSB_PATH", filepath.Join(private, "no-msb"))
	t.Setenv("BUILDKIT_HOST", "unix://"+filepath.Join(private, "no-builder.sock"))
	testenv.WriteFiles(t, dir, map[string]string{
		"base.tar":    string(testenv.Tar(t, map[string]string{"usr/bin/apt-get": ""})),
		"agent.yaml":  "base: rootfs://base.tar\nsteps: [{copy: src, to: /src}]\n",
		"src/main.py": "print()",
	})
	return dir
}

func runLine(t *testing.T, line string, more ...string) testenv.Result {
	var stdout, stderr strings.Builder
	root := rootCommand("1.2.3")
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := run(t.Context(), root, append(strings.Fields(line), more...))
	return testenv.Result{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

func TestWrongUsageNamesTheFlag(t *testing.T) {
	inCheckout(t)
	for line, want := range map[string]string{
		"biuld":                                    `unknown command "biuld"`,
		"build":                                    `"file" not set`,
		"build -f agent.yaml .":                    "give the spec with -f",
		"build -f agent.yaml --name agent:v1":      "--name: ",
		"build -f agent.yaml --tag latest":         "go with --push",
		"build -f agent.yaml --register=false":     "would go nowhere",
		"build -f agent.yaml -o a.tar --alias a:b": "add --register",
		"build -f agent.yaml -o - --json":          "both need standard output",
		"build -f agent.yaml --progress loud":      "--progress takes",
		"build -f agent.yaml --push registry.test/a --compression lzma": "--compression: ",
		"build -f agent.yaml --platform linux/amd64,linux/arm64":        "several platforms go with --push",
		"hash":                            "either -f SPEC or one or more paths",
		"hash src --platform linux/arm64": "--platform goes with -f",
	} {
		result := runLine(t, line)
		require.Equal(t, exitUsage, result.Status, line)
		require.Contains(t, result.Stderr, want, line)
		require.Empty(t, result.Stdout, line)
	}
}

func TestAFailureNamesTheFlagOrTheLine(t *testing.T) {
	dir := inCheckout(t)
	testenv.WriteFiles(t, dir, map[string]string{"wrong.yaml": "base: rootfs://base.tar\npackges: [git]\n", "src/old.tar": ""})
	for line, want := range map[string]string{
		"hash -f absent.yaml":                   "give -f the path of a YAML file",
		"hash -f wrong.yaml":                    "wrong.yaml:2",
		"hash -f agent.yaml --context absent":   "--context: ",
		"hash ../outside":                       "is outside the context",
		"build -f agent.yaml -o src/old.tar":    "a step copies src/old.tar",
		"build -f agent.yaml -o absent/new.tar": "a directory that exists",
	} {
		result := runLine(t, line)
		require.Equal(t, exitFailure, result.Status, line)
		require.Contains(t, result.Stderr, want, line)
	}
}

func TestHashPrintsOneLineOrEachFile(t *testing.T) {
	dir := inCheckout(t)
	var described hashResult
	require.NoError(t, json.Unmarshal([]byte(runLine(t, "hash -f agent.yaml --json").Stdout), &described))
	require.Contains(t, described.Files, "src/main.py")
	require.Equal(t, testenv.Result{Stdout: described.Hash + "\n"}, runLine(t, "hash -f agent.yaml"))

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	relative := runLine(t, "hash src")
	require.Regexp(t, `^[0-9a-f]{64}\n$`, relative.Stdout)
	require.Equal(t, relative, runLine(t, "hash", filepath.Join(link, "src")))
}

func TestTheOutputIsReplacedOnlyByAWholeArchive(t *testing.T) {
	dir := inCheckout(t)
	testenv.WriteFiles(t, dir, map[string]string{"agent.tar": "the last build"})
	repository := testenv.NewRegistry(t).Host + "/agent"
	line := "build -f agent.yaml -o agent.tar --json --progress quiet --pull-from " + repository
	require.Equal(t, exitFailure, runLine(t, line).Status)
	require.Equal(t, "the last build", testenv.ReadFile(t, "agent.tar"))

	sourceHash := strings.TrimSpace(runLine(t, "hash -f agent.yaml").Stdout)
	image := testenv.SmallImage(t, v1.Config{Labels: map[string]string{hash.SourceHashLabel: sourceHash}}, map[string]string{"src/main.py": "print()"})
	require.NoError(t, crane.Push(image, spec.Reference(repository, sourceHash)))
	var result buildResult
	require.NoError(t, json.Unmarshal([]byte(runLine(t, line).Stdout), &result))
	require.Equal(t, buildResult{SourceHash: sourceHash, BaseDigest: result.BaseDigest, Pulled: true}, result)
	written, err := oci.Unpack(t.Context(), t.TempDir(), strings.NewReader(testenv.ReadFile(t, "agent.tar")))
	require.NoError(t, err)
	pushed, err := image.Digest()
	require.NoError(t, err)
	require.Equal(t, pushed.String(), written.Root.Digest.String())
}
