// Package hosts_test drives the real terraform against other machines, each with a real sshd and a real msb that cannot boot a VM.
package hosts_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// laptop is a root module on a machine that has no msb.
type laptop struct {
	*testenv.Workspace
	t   *testing.T
	ssh *testenv.SSHClient
}

func newLaptop(t *testing.T) *laptop { return laptopWith(t, testenv.NewSSHClient(t)) }

func laptopWith(t *testing.T, ssh *testenv.SSHClient) *laptop {
	l := &laptop{testenv.NewWorkspace(t, testenv.Msb{Binary: "/no/msb", Home: filepath.Join(testenv.Dir(t), "near")}), t, ssh}
	l.Env = append(l.Env, ssh.Env()...)
	return l
}

func (l *laptop) main(format string, args ...any) { l.Write("main.tf", fmt.Sprintf(format, args...)) }

// edit replaces each place of a text that main.tf must hold.
func (l *laptop) edit(old, with string) {
	l.t.Helper()
	require.Contains(l.t, l.Read("main.tf"), old)
	l.Write("main.tf", strings.ReplaceAll(l.Read("main.tf"), old, with))
}

func (l *laptop) destroy() {
	l.t.Helper()
	l.Run("destroy", "-auto-approve")
}

func (l *laptop) inState() []string { return strings.Fields(l.Run("state", "list")) }

// msbtf runs a command that must succeed.
func (l *laptop) msbtf(args ...string) string {
	l.t.Helper()
	result := l.CLI(args...)
	require.Zero(l.t, result.Status, result.Text())
	return result.Stdout
}

// onHost is a sandbox and its volume, for a host's address.
const onHost = `
resource "msb_volume" "data" {
  host = %[1]q
  name = "data"
}
resource "msb_sandbox" "dev" {
  host    = %[1]q
  name    = "dev"
  image   = "none:1"
  enabled = false
  volumes = [{ name = msb_volume.data.name, guest = "/data" }]
}
`

func volumesOn(t *testing.T, h *testenv.SSHHost) []string {
	return strings.Fields(h.Store.Run(t, "volume", "ls", "--quiet"))
}

func recordOn(h *testenv.SSHHost) string {
	return filepath.Join(h.Store.Home, "terraform", "sandboxes", "dev.json")
}

func programsOn(t *testing.T, h *testenv.SSHHost) []string {
	found, err := filepath.Glob(h.Home + "/.cache/terraform-provider-msb/programs/*/terraform-provider-msb")
	require.NoError(t, err)
	return found
}

// requireIdle waits until nothing of a caller's runs on the host, so that no lock can be held.
func requireIdle(t *testing.T, h *testenv.SSHHost) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, testenv.ProcessesWith("HOME="+h.Home)) }, 2*time.Minute, 100*time.Millisecond)
}
