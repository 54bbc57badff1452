package volume

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// host has an msb that keeps only its list of volumes. The acceptance tests run the real one.
type host struct {
	Store
	volumes map[string]microvm.Volume
	users   map[string][]User
	made    int
}

func newHost(t *testing.T) *host {
	h := &host{volumes: map[string]microvm.Volume{}, users: map[string][]User{}}
	system := msb.Local()
	system.Runner = msb.RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (_ int, err error) {
		switch args := cmd.Args[1:]; {
		case args[0] == "--version":
			_, err = fmt.Fprint(cmd.Stdout, "msb 0.7.2")
		case args[0] == "context":
			_, err = fmt.Fprint(cmd.Stdout, `{"kind": "local"}`)
		case args[1] == "ls":
			err = json.NewEncoder(cmd.Stdout).Encode(slices.AppendSeq([]microvm.Volume{}, maps.Values(h.volumes)))
		case args[1] == "create":
			h.add(args[2])
		case args[1] == "rm":
			delete(h.volumes, args[2])
		}
		return 0, err
	})
	client, err := msb.New(system, "/bin/sh", t.TempDir())
	require.NoError(t, err)
	h.Store = Store{Msb: client, Users: func(context.Context) (map[string][]User, error) { return h.users, nil }}
	return h
}

func (h *host) add(name string) {
	h.made++
	h.volumes[name] = microvm.Volume{Name: name, Kind: microvm.VolumeDir, CreatedAt: fmt.Sprint(h.made)}
}

func (h *host) create(t *testing.T, holder string) Identity {
	who := claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: holder}}
	made, _, err := h.Acquire(t.Context(), who, "data", 0)
	require.NoError(t, err)
	return Identity{Name: "data", CreatedAt: made.CreatedAt, Claimant: who}
}

func TestAVolumeInUseGoesWithItsLastUser(t *testing.T) {
	h := newHost(t)
	id := h.create(t, "a")
	h.users["data"] = []User{{"theirs", "you"}}
	_, err := h.Release(t.Context(), id)
	require.ErrorContains(t, err, `is used by the sandbox "theirs"`)

	h.users["data"] = []User{{"dev", "me"}}
	waitsFor, err := h.Release(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, []string{"dev"}, waitsFor)
	require.NoError(t, h.Sweep(t.Context(), "me"))
	clear(h.users)
	require.NoError(t, h.Sweep(t.Context(), "you"))
	require.Len(t, h.volumes, 1)
	require.NoError(t, h.Sweep(t.Context(), "me"))
	require.Empty(t, h.volumes)
}

func TestAnImportEndsTheLastHoldersRights(t *testing.T) {
	h := newHost(t)
	old := h.create(t, "a")
	imported := old
	imported.Holder, imported.Predecessor = "b", "a"
	require.NoError(t, h.Adopt(t.Context(), imported))
	holds, err := h.Holds(t.Context(), old)
	require.NoError(t, err)
	require.False(t, holds)
	_, err = h.Release(t.Context(), old)
	require.ErrorIs(t, err, ErrNotOurs)
	require.Len(t, h.volumes, 1)
}

func TestALaterVolumeOfTheSameNameIsLeftAlone(t *testing.T) {
	h := newHost(t)
	id := h.create(t, "a")
	h.add("data")
	_, err := h.Release(t.Context(), id)
	require.ErrorIs(t, err, ErrNotOurs)
	_, _, err = h.Acquire(t.Context(), id.Claimant, "data", 0)
	require.ErrorContains(t, err, "was not made by Terraform")
}
