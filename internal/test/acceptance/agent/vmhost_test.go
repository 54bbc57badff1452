package agent_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// example is a module of examples/ whose image is built. The VM host has no BuildKit, so its
// apply must find that image unchanged.
type example struct {
	Dir   string
	Store testenv.Msb
	Env   []string
}

func buildExample(t *testing.T, dir string, files map[string]string) example {
	w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
	home := testenv.Dir(t)
	testenv.WriteFiles(t, home, map[string]string{"src/app/file": ""})
	w.Write("versions.tf", repositoryFile(t, "examples/"+dir+"/main.tf"))
	w.Write("base_override.tf", fmt.Sprintf(`resource "msb_image" "agent" { base = %q }`, testenv.Base(t)))
	testenv.WriteFiles(t, w.Dir, files)
	built := example{w.Dir, w.Store, append(w.Env[:len(w.Env):len(w.Env)], "HOME="+home)}
	w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
	w.Run("apply", "-auto-approve", "-target=msb_image.agent")
	return built
}

// open gives the module on the VM host. Its sandbox has this name.
func (e example) open(t *testing.T, name string) *testenv.Workspace {
	w := newOnVMHost(t, e.Store, name)
	w.Dir, w.Env = e.Dir, append(w.Env, e.Env...)
	return w
}

// newOnVMHost is an empty module, whose sandbox will have this name.
func newOnVMHost(t *testing.T, store testenv.Msb, name string) *testenv.Workspace {
	w := testenv.NewWorkspace(t, store)
	// Collecting garbage takes seconds under emulation.
	w.Env = append(w.Env, "GOGC=800")
	// On this machine's own KVM, nothing else would end the VM.
	t.Cleanup(func() { testenv.Run(t, w.Command(store.Binary, "rm", "--force", name)) })
	return w
}

// succeed runs cmd, and returns its standard output.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := testenv.Run(t, cmd)
	require.Zero(t, result.Status, "%s\n%s", result.Stdout, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

// stopwatch returns a function that logs the next part of a long scenario.
func stopwatch(t *testing.T) func(string) {
	began := time.Now()
	return func(what string) {
		t.Helper()
		t.Logf("%4.0fs %s", time.Since(began).Seconds(), what)
	}
}
