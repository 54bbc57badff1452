package host

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// machine has an msb that keeps only its list of volumes. The acceptance tests run the real msb.
type machine struct {
	*Machine
	t       *testing.T
	volumes map[string]microvm.Volume
	made    int
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, volumes: map[string]microvm.Volume{}}
	system := msb.Local()
	system.Runner = msb.RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (_ int, err error) {
		switch args := cmd.Args[1:]; {
		case args[0] == "--version":
			_, err = fmt.Fprint(cmd.Stdout, "msb 0.7.2")
		case args[0] == "context":
			_, err = fmt.Fprint(cmd.Stdout, `{"kind": "local"}`)
		case args[0] == "ls":
			_, err = fmt.Fprint(cmd.Stdout, "[]")
		case args[1] == "ls":
			err = json.NewEncoder(cmd.Stdout).Encode(slices.AppendSeq([]microvm.Volume{}, maps.Values(m.volumes)))
		case args[1] == "create":
			m.add(args[2])
		case args[1] == "rm":
			delete(m.volumes, args[2])
		}
		return 0, err
	})
	var err error
	m.Machine, err = Open(System{System: system}, Settings{MsbPath: "/bin/sh", MsbHome: t.TempDir()})
	require.NoError(t, err)
	return m
}

func (m *machine) add(name string) {
	m.made++
	m.volumes[name] = microvm.Volume{Name: name, Kind: microvm.VolumeDir, CreatedAt: fmt.Sprint(m.made)}
}

func (m *machine) createVolume() (Volume, error) {
	made, _, err := m.Volumes.Apply(m.t.Context(), Volume{Ref: Ref{Name: "data", Claim: claim.Claim{Owner: "me"}}})
	return made, err
}

// record makes the sandbox "dev" an owner's, with what it uses.
func (m *machine) record(owner string, uses spec.Spec) {
	entry, err := m.store.Records.Open(m.t.Context(), "dev", state.ForChange)
	require.NoError(m.t, err)
	defer entry.Close()
	uses.Name = "dev"
	entry.Record = &state.Record{Claim: claim.Claim{Owner: owner, Holder: "a"}, Spec: uses, DesiredRevision: "r"}
	require.NoError(m.t, entry.Save())
}

func (m *machine) collect(owner string) {
	require.NoError(m.t, m.store.collectAttachments(m.t.Context(), owner, ""))
}

func TestAVolumeInUseGoesWithItsLastUser(t *testing.T) {
	m, attached := newMachine(t), spec.Spec{Mounts: []microvm.Mount{{Volume: "data"}}}
	volume, err := m.createVolume()
	require.NoError(t, err)
	m.record("you", attached)
	_, _, err = m.Volumes.Remove(t.Context(), volume)
	require.ErrorContains(t, err, `is used by the sandbox "dev"`)

	m.record("me", attached)
	waitsFor, _, err := m.Volumes.Remove(t.Context(), volume)
	require.NoError(t, err)
	require.Equal(t, []string{"dev"}, waitsFor)
	m.collect("me")
	m.record("me", spec.Spec{})
	m.collect("you")
	require.Len(t, m.volumes, 1)
	m.collect("me")
	require.Empty(t, m.volumes)
}

func TestAReleasedSecretStaysUntilItsLastUserGoes(t *testing.T) {
	m := newMachine(t)
	revision, err := m.Secrets.Apply(t.Context(), SecretRequest{Name: "A", Owner: "me", Reading: Reading{Source: secret.Source{Value: "v"}, Value: "v"}})
	require.NoError(t, err)
	binding := secret.Binding{Revision: revision}
	m.record("me", spec.Spec{Secrets: []secret.Binding{binding}})
	waitsFor, err := m.Secrets.Remove(t.Context(), revision)
	require.NoError(t, err)
	assert.Equal(t, []string{"dev"}, waitsFor)

	m.collect("me")
	_, err = m.store.Secrets.SourceOf(binding)
	require.NoError(t, err)
	m.record("me", spec.Spec{})
	m.collect("me")
	_, err = m.store.Secrets.SourceOf(binding)
	assert.ErrorContains(t, err, "no record")
}

func TestAnImportEndsTheLastHoldersRights(t *testing.T) {
	m := newMachine(t)
	old, err := m.createVolume()
	require.NoError(t, err)
	imported, err := m.Volumes.Import(t.Context(), "data", "me")
	require.NoError(t, err)
	_, _, err = m.Volumes.Apply(t.Context(), imported)
	require.NoError(t, err)
	_, holds, err := m.Volumes.Observe(t.Context(), old)
	require.NoError(t, err)
	require.False(t, holds)
	_, leftAlone, err := m.Volumes.Remove(t.Context(), old)
	require.NoError(t, err)
	require.Contains(t, leftAlone, "no longer this resource's")
	require.Len(t, m.volumes, 1)
}

func TestALaterVolumeOfTheSameNameIsLeftAlone(t *testing.T) {
	m := newMachine(t)
	volume, err := m.createVolume()
	require.NoError(t, err)
	m.add("data")
	_, leftAlone, err := m.Volumes.Remove(t.Context(), volume)
	require.NoError(t, err)
	require.Contains(t, leftAlone, "no longer this resource's")
	_, err = m.createVolume()
	require.ErrorContains(t, err, "was not made by Terraform")
}
