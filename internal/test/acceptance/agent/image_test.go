package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// image has OpenCode, the probe, and in the set "stock" the packages of the probe's registry.
type image struct {
	testenv.SavedImage
	store     testenv.Msb
	reference string
}

func buildImage(t testing.TB, prebake bool) image {
	t.Helper()
	store := testenv.NewMsb(t, testenv.MsbVersions[0])
	w := testenv.NewWorkspace(t, store)
	w.Write("greet.ts", customTool)
	compile := exec.Command("go", "build", "-buildvcs=false", "-o", filepath.Join(w.Dir, "probe"), "./probe")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	compiled := testenv.Run(t, compile)
	require.Zero(t, compiled.Status, compiled.Stderr)
	// left-pad stands in for a plugin: OpenCode asks the registry for any listed one that it cannot find.
	reference := build(t, w, fmt.Sprintf(`
  packages = ["git"]
  opencode = { version = %[1]q, plugins = ["left-pad@1.3.0"], prebake = %[2]t }
  prebake = {
    stock = { dependencies = { "@opencode-ai/plugin" = %[1]q, "left-pad" = "1.3.0" } }
  }
  steps = [
    { copy = "probe", to = "/usr/local/bin/" },
    { copy = "greet.ts", to = "/usr/local/share/" },
  ]`, openCodeVersion, prebake))
	return image{testenv.SaveImage(t, testenv.BuildKit(t), store, reference), store, reference}
}

// outcome is what the probe prints, and what OpenCode and its wrapper said meanwhile.
type outcome struct {
	Status                int
	Body                  string
	RegistryRequests      []string
	StartUp, FirstRequest time.Duration
	messages              string
}

// firstRequest runs setUp in an empty repository in a new container, then starts OpenCode where
// setUp ends. `add_tool DIR` gives a directory the tool "greet".
func (i image) firstRequest(t testing.TB, setUp string) outcome {
	t.Helper()
	result := i.Run(t, `set -e
add_tool() { mkdir -p "$1/tool" && cp /usr/local/share/greet.ts "$1/tool/"; }
test "$(id -un)" = agent
git init --quiet
`+setUp+`
probe /opt/msb/prebake/stock`)
	require.Zero(t, result.Status, result.Stderr)
	seen := outcome{messages: result.Stderr}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &seen), result.Stdout)
	t.Logf("status %d after %d registry requests: %v to start, %v to answer",
		seen.Status, len(seen.RegistryRequests), seen.StartUp.Round(time.Millisecond), seen.FirstRequest.Round(time.Millisecond))
	return seen
}

func (o outcome) requireTool(t testing.TB, name string) {
	t.Helper()
	require.Equal(t, http.StatusOK, o.Status, "%s\n%s", o.Body, o.messages)
	var tools []string
	require.NoError(t, json.Unmarshal([]byte(o.Body), &tools))
	require.Contains(t, tools, name)
}
