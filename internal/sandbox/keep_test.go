package sandbox

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeep(t *testing.T) {
	keep := func(paths ...string) (Spec, error) {
		spec, k := Config{Name: "dev", Image: "a:1", Keep: append([]string{}, paths...)}.check()
		return spec, k.Err()
	}
	spec, err := keep("~/", "/srv//data/", "~/.cache/./x", "~")
	require.NoError(t, err)
	assert.Equal(t, []string{"/srv/data", "~", "~/.cache/x"}, spec.Keep)
	for path, wanted := range map[string]string{
		"data": "start it with /", "$HOME": "start it with /", "~root": "start it with /", "~/../x": "start it with /", "": "start it with /",
		"/": "package database", "/var/lib/": "package database", "/var/lib/dpkg/status": "package database", "/srv/*": "is a pattern",
	} {
		_, err := keep(path)
		assert.ErrorContains(t, err, "keep[0]: ", path)
		assert.ErrorContains(t, err, wanted, path)
	}

	nothing, _ := keep()
	var stored Spec
	text, _ := json.Marshal(nothing)
	require.NoError(t, json.Unmarshal(text, &stored))
	assert.Empty(t, stored.diskTarget(Observation{Clones: []string{"/c"}}).Keep, "an empty list is not the default, even in a record")
}

func TestAnObservationHoldsNoValueThatWasPassedThrough(t *testing.T) {
	m, _ := newHost(t, "")
	r, vm := applied(t, m)
	vm.Env["OLD"], vm.Env["FROM_MSB"], r.VM.Defaults.Env["FROM_MSB"] = "hidden", "hidden too", "hidden too"
	text, err := json.Marshal(m.storable(t.Context(), r.identity(), r, vm))
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hidden")
	assert.Equal(t, "hidden", vm.Env["OLD"])

	var seen Observation
	require.NoError(t, json.Unmarshal(text, &seen))
	assert.Equal(t, "no restart", m.assess(r.Spec, "me", seen).Summary())
}
