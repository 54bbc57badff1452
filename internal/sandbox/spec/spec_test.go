package spec

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

func TestKeep(t *testing.T) {
	keep := func(paths ...string) (Spec, error) {
		s, k := Config{Name: "dev", Image: "a:1", Keep: append([]string{}, paths...)}.Check("me")
		return s, k.Err()
	}
	s, err := keep("~/", "/srv//data/", "~/.cache/./x", "~")
	require.NoError(t, err)
	assert.Equal(t, []string{"/srv/data", "~", "~/.cache/x"}, s.Keep)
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
	assert.Equal(t, []string{}, stored.Keep, "an empty list is not the default, even in a record")
}

func TestTheClosestMountGivesTheWorkingDirectory(t *testing.T) {
	s := Spec{Mounts: []microvm.Mount{{Host: "/src", Guest: "/w"}, {Host: "/src/lib", Guest: "/lib2"}, {Volume: "v", Guest: "/v"}}}
	for host, guest := range map[string]string{"/src": "/w", "/src/a b": "/w/a b", "/src/lib/x": "/lib2/x", "/src/library": "/w/library", "/srcs": "", "/": ""} {
		assert.Equal(t, guest, s.GuestPath(host), host)
	}
}

// A revision that changes with a release would plan an update of every sandbox.
func TestTheStoredSpecKeepsItsForm(t *testing.T) {
	s := checked(t, Config{Name: "dev", Image: "a:1"})
	assert.Equal(t, lexical.Key(`{"name":"dev","enabled":true,"image":"a:1","cpus":1,"max_cpus":1,"memory_mib":1024,"max_memory_mib":1024,"policy":{"strict":true,"http_only":true}}`), s.Revision())
	s = checked(t, Config{Name: "dev", Image: "a:1", Egress: new(`{"version":1,"strict":false}`)})
	assert.Equal(t, lexical.Key(`{"name":"dev","enabled":true,"image":"a:1","cpus":1,"max_cpus":1,"memory_mib":1024,"max_memory_mib":1024,"policy":{}}`), s.Revision())
}

func checked(t *testing.T, config Config) Spec {
	s, k := config.Check("me")
	require.Empty(t, k.Problems)
	return s
}

func TestLogBlockedKeepsItsStoredForm(t *testing.T) {
	text, err := json.Marshal(checked(t, Config{Name: "dev", Image: "a:1", LogBlocked: new(false)}))
	require.NoError(t, err)
	assert.Contains(t, string(text), `"log_blocked":false`)
	for stored, off := range map[string]Off{`{}`: false, `{"log_blocked": true}`: false, `{"log_blocked": false}`: true} {
		var s Spec
		require.NoError(t, json.Unmarshal([]byte(stored), &s))
		assert.Equal(t, off, s.Unlogged, stored)
	}
}
