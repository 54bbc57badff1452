package secretstore

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func newStore(t *testing.T) Store {
	client, err := msb.New(msb.Local(), "", t.TempDir())
	require.NoError(t, err)
	return Store{Msb: client}
}

func create(t *testing.T, store Store, read Reading) secret.Revision {
	revision, err := store.Create(t.Context(), &claim.Registry{Dir: t.TempDir(), Files: hostfile.OS{}}, "me", "A", read)
	require.NoError(t, err)
	return revision
}

func requireChanged(t *testing.T, want bool, store Store, revision secret.Revision, read Reading, why string) {
	changed, err := store.Changed(revision, read)
	require.NoError(t, err)
	require.Equal(t, want, changed, why)
}

func TestAValueDeliveredOutOfTurnIsRotatedNextTime(t *testing.T) {
	store, read := newStore(t), Reading{Source: secret.Source{File: "/token"}, Value: "one"}
	revision := create(t, store, read)
	require.NoError(t, store.NoteDelivery(t.Context(), revision, "one"))
	requireChanged(t, false, store, revision, read, "the value is the revision's")
	require.NoError(t, store.NoteDelivery(t.Context(), revision, "two"))
	requireChanged(t, true, store, revision, read, "a sandbox has another value, although the file has changed back")
}

func TestAnotherCommandIsAChangeEvenWithTheSameValue(t *testing.T) {
	from := func(args ...string) Reading {
		return Reading{Source: secret.Source{Command: &secret.Command{Args: args}}, Value: "v"}
	}
	store := newStore(t)
	revision := create(t, store, from("echo", "v"))
	requireChanged(t, false, store, revision, from("echo", "v"), "nothing differs")
	requireChanged(t, true, store, revision, from("printf", "v"), "a later boot must run the new command")
}

func TestAReadingPrintsNoValue(t *testing.T) {
	read := Reading{Source: secret.Source{Value: "marked"}, Value: "marked"}
	assert.NotContains(t, fmt.Sprintf("%v %+v", read, struct{ Read Reading }{read}), "marked")
}

func TestTakeOverRemovesOnlyASecretThatNoStateHasShown(t *testing.T) {
	store := newStore(t)
	dir := t.TempDir()
	run := func(takeOver bool, owner string, names ...string) (made []secret.Revision) {
		claims := &claim.Registry{Dir: dir, Files: hostfile.OS{}, TakeOver: takeOver}
		for _, name := range names {
			revision, err := store.Create(t.Context(), claims, owner, name, Reading{Source: secret.Source{Value: "value"}, Value: "value"})
			require.NoError(t, err)
			made = append(made, revision)
		}
		require.NoError(t, claims.Close())
		return made
	}
	kept := append(run(false, "me", "A", "B"), run(false, "another", "A")...)
	store.Confirm(t.Context(), kept[0])
	lost := append(run(false, "me", "A"), run(false, "me", "A")...)
	for _, revision := range lost {
		require.FileExists(t, filepath.Join(store.Dir(), revision.ID()+".json"), "it may be in another state")
	}

	kept = append(kept, run(true, "me", "A", "A")...)
	var want []string
	for _, revision := range kept {
		want = append(want, revision.ID())
	}
	left, err := hostfile.RecordNames(store.Dir())
	require.NoError(t, err)
	require.ElementsMatch(t, want, left)
}
