package testenv

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const terraformVariable = "MSB_TEST_TERRAFORM"

// Terraforms are the ends of the range that the provider supports, as names in .tools/bin.
var Terraforms = []string{"terraform-oldest", "terraform-newest", "tofu"}

// Terraform is the program that tests run, which `make test TERRAFORM=NAME` chooses.
func Terraform(t testing.TB) string {
	t.Helper()
	return Tool(t, "bin/"+cmp.Or(os.Getenv(terraformVariable), "terraform"))
}

// Workspace is a root module that the real terraform runs with the real provider program. It
// shows what terraform-plugin-testing cannot: warnings, signals, saved plans and separate processes.
type Workspace struct {
	t   testing.TB
	Dir string
	// Store is the msb that the module uses.
	Store Msb
	// Terraform is the program that Try runs.
	Terraform string
	// Env is added to the environment of each command. A later entry wins.
	Env []string
}

// NewWorkspace makes an empty root module that uses the given store.
func NewWorkspace(t testing.TB, store Msb) *Workspace {
	t.Helper()
	private := Dir(t)
	WriteFiles(t, private, map[string]string{"terraformrc": fmt.Sprintf(
		"provider_installation {\n  dev_overrides {\n    \"registry.terraform.io/msb-terraform/msb\" = %q\n  }\n}\n", filepath.Dir(Provider(t)))})
	w := &Workspace{t: t, Dir: filepath.Join(private, "root module"), Store: store, Terraform: Terraform(t), Env: append(store.Env(),
		"TF_CLI_CONFIG_FILE="+filepath.Join(private, "terraformrc"),
		"XDG_CACHE_HOME="+filepath.Join(private, "cache"),
		"DOCKER_CONFIG="+filepath.Join(private, "docker"),
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "TF_DISABLE_PLUGIN_TLS=1",
	)}
	w.Write("versions.tf", "terraform {\n  required_providers {\n    msb = { source = \"registry.terraform.io/msb-terraform/msb\" }\n  }\n}\n")
	return w
}

// WithPluginTLS has Terraform talk to the provider over TLS, as it does for users. A workspace
// otherwise goes without, because making the keys doubles the time of a short run.
func (w *Workspace) WithPluginTLS() *Workspace {
	w.Env = append(w.Env, "TF_DISABLE_PLUGIN_TLS=")
	return w
}

// Write writes one file of the module.
func (w *Workspace) Write(name, content string) {
	w.t.Helper()
	WriteFiles(w.t, w.Dir, map[string]string{name: content})
}

// Copy puts a directory of the repository into the module.
func (w *Workspace) Copy(dir string) {
	w.t.Helper()
	require.NoError(w.t, exec.Command("cp", "-R", filepath.Join(Root(), dir)+"/.", w.Dir).Run())
}

// Path is that of a file of the module.
func (w *Workspace) Path(name string) string { return filepath.Join(w.Dir, name) }

// Read reads one file of the module.
func (w *Workspace) Read(name string) string {
	w.t.Helper()
	return ReadFile(w.t, w.Path(name))
}

// References lists the images in the store.
func (w *Workspace) References() []string { return slices.Sorted(maps.Keys(w.Store.Images(w.t))) }

// InImage runs a script in an image of the store, on the shared BuildKit. Each of its commands must succeed.
func (w *Workspace) InImage(reference, script string) string {
	w.t.Helper()
	result := RunInImage(w.t, BuildKit(w.t), w.Store, reference, "set -eux -o pipefail\n"+script)
	require.Zero(w.t, result.Status, "%s\n%s", result.Stdout, result.Stderr)
	return result.Stdout
}

// CLI runs the provider as a command line, whatever its exit status.
func (w *Workspace) CLI(args ...string) Result {
	w.t.Helper()
	return Run(w.t, w.Command(Provider(w.t), args...))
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
	return Run(w.t, w.Command(w.Terraform, args...))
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

// EachTerraform runs test in a new workspace for each of Terraforms. Its msb cannot boot a VM.
func EachTerraform(t *testing.T, test func(*testing.T, *Workspace)) {
	for _, name := range Terraforms {
		t.Run(name, func(t *testing.T) {
			w := NewWorkspace(t, NewMsb(t, MsbVersions[0]).Bootless(t)).WithPluginTLS()
			w.Terraform = Tool(t, "bin/"+name)
			test(t, w)
		})
	}
}
