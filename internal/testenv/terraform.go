package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Workspace is a root module that the real terraform runs with the real provider program. It
// shows what terraform-plugin-testing cannot: warnings, signals, saved plans and separate processes.
type Workspace struct {
	t   testing.TB
	Dir string
	// Env is added to the environment of each command. A later entry wins.
	Env []string
}

// NewWorkspace makes an empty root module that uses the given store.
func NewWorkspace(t testing.TB, store Msb) *Workspace {
	t.Helper()
	private := Dir(t)
	WriteFiles(t, private, map[string]string{"terraformrc": fmt.Sprintf(
		"provider_installation {\n  dev_overrides {\n    \"registry.terraform.io/msb-terraform/msb\" = %q\n  }\n}\n", filepath.Dir(Provider(t)))})
	w := &Workspace{t: t, Dir: filepath.Join(private, "root module"), Env: append(store.Env(),
		"TF_CLI_CONFIG_FILE="+filepath.Join(private, "terraformrc"),
		"XDG_CACHE_HOME="+filepath.Join(private, "cache"),
		"DOCKER_CONFIG="+filepath.Join(private, "docker"),
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
	)}
	w.Write("versions.tf", "terraform {\n  required_providers {\n    msb = { source = \"registry.terraform.io/msb-terraform/msb\" }\n  }\n}\n")
	return w
}

// Write writes one file of the module.
func (w *Workspace) Write(name, content string) {
	w.t.Helper()
	WriteFiles(w.t, w.Dir, map[string]string{name: content})
}

// Command prepares any program to run in the module's directory and environment.
func (w *Workspace) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.Dir, append(os.Environ(), w.Env...)
	return cmd
}

// Try runs terraform, whatever its exit status.
func (w *Workspace) Try(args ...string) Result {
	w.t.Helper()
	return Run(w.t, w.Command(Tool(w.t, "bin/terraform"), args...))
}

// Run runs terraform, which must succeed, and returns Result.Text.
func (w *Workspace) Run(args ...string) string {
	w.t.Helper()
	result := w.Try(args...)
	require.Zero(w.t, result.Status, "terraform %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Text()
}

// Fail runs terraform, which must fail, and returns Result.Text.
func (w *Workspace) Fail(args ...string) string {
	w.t.Helper()
	result := w.Try(args...)
	require.Equal(w.t, 1, result.Status, "terraform %v:\n%s%s", args, result.Stdout, result.Stderr)
	return result.Text()
}

// Apply applies the module.
func (w *Workspace) Apply() string {
	w.t.Helper()
	return w.Run("apply", "-auto-approve")
}

// RequireEmptyPlan fails the test if a plan would change anything.
func (w *Workspace) RequireEmptyPlan() {
	w.t.Helper()
	w.Run("plan", "-detailed-exitcode")
}

// Output is the value of a root output that is a string, a number or a boolean.
func (w *Workspace) Output(name string) string {
	w.t.Helper()
	result := w.Try("output", "-raw", name)
	require.Zero(w.t, result.Status, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}
