package claim

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

var data = Object{Volume, "data"}

// kill ends a run as the kernel would.
func (r *Registry) kill() {
	for _, m := range r.markers {
		m.unlock()
	}
}

// create makes the object, or takes it from found.
func create(t *testing.T, r *Registry, owner string, found *Claim) error {
	_, err := r.Create(t.Context(), Creation{Object: data, Owner: owner, Left: func(who Claimant) bool { return who.Holds(*found) }, Make: func(who Claimant, _ []string) error {
		if *found != (Claim{}) {
			if err := who.Acquire(data, *found); err != nil {
				return err
			}
		}
		*found = who.Claim
		return nil
	}})
	return err
}

func TestOnlyACreateThatNoStateReceivedIsInherited(t *testing.T) {
	for name, c := range map[string]struct {
		end            func(first *Registry, holder string)
		owner, refusal string
		takeOver       bool
	}{
		"killed":                   {end: func(r *Registry, _ string) { r.kill() }, owner: "me"},
		"killed, of another owner": {end: func(r *Registry, _ string) { r.kill() }, owner: "you", refusal: `belongs to the owner "me"`},
		"still running":            {end: func(*Registry, string) {}, owner: "me", refusal: "is held by another resource"},
		"ended in order":           {end: func(r *Registry, _ string) { _ = r.Close() }, owner: "me", refusal: "to = msb_volume.data"},
		"taken over":               {end: func(r *Registry, _ string) { _ = r.Close() }, owner: "you", takeOver: true},
		"killed, and then used":    {end: func(r *Registry, _ string) { r.kill(); r.NoteUse("me", data) }, owner: "me", refusal: "take_over = true"},
		"used, and then killed":    {end: func(r *Registry, _ string) { r.NoteUse("me", data); r.kill() }, owner: "me"},
		"killed, and then planned": {end: func(r *Registry, holder string) {
			r.kill()
			(&Registry{Dir: r.Dir, Files: r.Files}).Confirm(holder)
		}, owner: "me", refusal: "take_over = true"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var found Claim
			first := &Registry{Dir: t.TempDir(), Files: hostfile.OS{}}
			require.NoError(t, create(t, first, "me", &found))
			c.end(first, found.Holder)
			next := &Registry{Dir: first.Dir, Files: first.Files, TakeOver: c.takeOver}
			err := create(t, next, c.owner, &found)
			if c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal, name)
				return
			}
			assert.NoError(t, errors.Join(err, next.Close()), name)
			assert.Empty(t, next.markersOf("", ""), name)
		})
	}
}

func TestTakeOverSparesWhatTheSameRunMade(t *testing.T) {
	var found Claim
	r := &Registry{Dir: t.TempDir(), Files: hostfile.OS{}, TakeOver: true}
	require.NoError(t, create(t, r, "me", &found))
	require.ErrorContains(t, create(t, r, "me", &found), "is declared twice")
}

func TestAStoreIsKnownByItsID(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	r := &Registry{Dir: filepath.Join(home, "terraform"), Files: hostfile.OS{}}
	made, err := r.Here(t.Context())
	require.NoError(t, err)
	locate := func(r *Registry, made Location) *Elsewhere {
		found, err := r.Locate(data, made)
		require.NoError(t, err)
		return found
	}
	assert.Nil(t, locate(r, ""))
	assert.ErrorContains(t, locate(r, Location("@"+home)), "empty or another store")
	require.NoError(t, hostfile.Save(r.Files, filepath.Join(r.Dir, "volumes", "any.json"), storeRecord{"any"}))
	assert.Nil(t, locate(r, Location("@"+home)))

	moved := &Registry{Dir: filepath.Join(home+"2", "terraform")}
	assert.ErrorContains(t, locate(moved, made), home+", and this run has")
	require.NoError(t, os.Rename(home, home+"2"))
	assert.Nil(t, locate(moved, made))
	assert.ErrorContains(t, locate(r, made), "empty or another store")

	// A setting of msb puts its volumes on a disk of their own, which is then not mounted.
	moved.Parts, moved.Files = []string{filepath.Join(home, "volumes")}, hostfile.OS{}
	assert.Nil(t, locate(moved, made))
	made, err = moved.Here(t.Context())
	require.NoError(t, err)
	assert.Nil(t, locate(moved, made))
	require.NoError(t, os.RemoveAll(home))
	assert.ErrorContains(t, locate(moved, made), "take_over")
}
