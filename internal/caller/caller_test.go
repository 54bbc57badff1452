package caller

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// machine is a host and its caller, with a store that needs no msb.
type machine struct {
	*host.Machine
	t      *testing.T
	client *msb.Client
}

func openMachine(t *testing.T, program, home string) *machine {
	h, err := host.Open(host.Local(), host.Settings{MsbPath: program, MsbHome: home})
	require.NoError(t, err)
	client, err := msb.New(msb.Local(), program, home)
	require.NoError(t, err)
	return &machine{h, t, client}
}

// newHost gives a machine, and a home directory in which script has run.
func newHost(t *testing.T, script string) (*machine, string) {
	home := hostfile.Canonical(t.TempDir())
	t.Setenv("HOME", home)
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = home, append(os.Environ(), "GIT_CONFIG_SYSTEM=/dev/null",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.test")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return openMachine(t, "", filepath.Join(home, ".microsandbox")), home
}

func (m *machine) Resolve(config spec.Config, owner string) (spec.Spec, []string, strict.Problems) {
	r, err := At(m.Host).Resolve(m.t.Context(), config, owner)
	require.NoError(m.t, err)
	return r.Goal.Spec, r.Warnings, r.Problems
}

// Exposures are those of a preview, which would need an msb.
func (m *machine) Exposures(s spec.Spec) []mount.Exposure {
	entry, err := state.Store{Msb: m.client}.Open(m.t.Context(), s.Name, state.Unlocked)
	require.NoError(m.t, err)
	return mount.Guard{Msb: m.client, Secrets: secretstore.Store{Msb: m.client}}.Exposures(s.Mounts, cmp.Or(entry.Record, &state.Record{}).Spec.Mounts)
}

func saveRecord(t *testing.T, m *machine, r *state.Record) {
	r.Owner, r.Holder, r.DesiredRevision = "me", "a", r.Spec.Revision()
	entry, err := state.Store{Msb: m.client}.Open(t.Context(), r.Spec.Name, state.ForChange)
	require.NoError(t, err)
	defer entry.Close()
	entry.Record = r
	require.NoError(t, entry.Save())
}

func newSecret(t *testing.T, m *machine, from secret.Source) secret.Binding {
	read, err := ReadSecret(t.Context(), from)
	require.NoError(t, err)
	revision, err := m.Secrets.Apply(t.Context(), host.SecretRequest{Name: "A", Owner: "me", Reading: read})
	require.NoError(t, err)
	return bind("A", revision)
}

func bind(name string, revision secret.Revision) secret.Binding {
	return secret.Bind(secret.Use{Secret: microvm.Secret{Name: name, Hosts: []string{"a.test"}, Headers: true}}, revision)
}

const someRevision = "aaaaaaaaaaaaaaaa.bbbbbbbbbb"

func TestOnlyTheHostUsersNameAndAddressAreTaken(t *testing.T) {
	_, home := newHost(t, `printf '[user]\nname = Host User\nemail = host@example.test\nsigningkey = k\n' >own; git init -q; git config user.name Guest`)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "own"))
	t.Chdir(home)
	assert.Equal(t, spec.GitIdentity{Name: "Host User", Email: "host@example.test"}, author(t.Context(), spec.GitIdentity{}))
	assert.Equal(t, spec.GitIdentity{Name: "Agent", Email: "host@example.test"}, author(t.Context(), spec.GitIdentity{Name: "Agent"}))
}
