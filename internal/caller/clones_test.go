package caller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const twoCheckouts = `git init -qb main src/app && cd src/app && mkdir data && echo v >old.token && git add . && git commit -qm one
	git rm -q old.token && git commit -qm two && echo v >old.token && echo v >new.token && git worktree add -q ../../side`

func TestBadClones(t *testing.T) {
	m, home := newHost(t, twoCheckouts)
	app := []spec.CloneConfig{{Host: "~/src/app", Guest: "/w"}}
	from := func(file string) []secret.Binding {
		revision := newSecret(t, m, secret.Source{File: home + "/src/app/" + file}).Revision
		return []secret.Binding{bind("A", revision)}
	}
	problemsOf := func(c spec.Config) error {
		c.Name, c.Image = "dev", "a"
		_, _, problems := m.Resolve(c, "me")
		return problems.Err()
	}
	for wanted, c := range map[string]spec.Config{
		"clones[0].host: is required":                        {Clones: []spec.CloneConfig{{Guest: "/w"}}},
		"clones[0].host: is a URL":                           {Clones: []spec.CloneConfig{{Host: "https://example.com/a", Guest: "/w"}}},
		"clones[0].host: " + home + "/a does not exist":      {Clones: []spec.CloneConfig{{Host: "~/a", Guest: "/w"}}},
		`clones[0].guest: "" is not an absolute`:             {Clones: []spec.CloneConfig{{Host: "~/side"}}},
		"clones[0].ref: " + home + "/side has no branch":     {Clones: []spec.CloneConfig{{Host: "~/side", Guest: "/w", Ref: new("a")}}},
		"clones[1].guest: /w is also the target of":          {Clones: []spec.CloneConfig{app[0], {Host: "~/side", Guest: "/w/"}}},
		"through the mount of " + home + "/src:":             {Clones: app, Mounts: []spec.MountConfig{{Host: "~/src"}}},
		"through the mount of " + home + "/src/app/.git:":    {Clones: app, Mounts: []spec.MountConfig{{Host: "~/side"}}},
		"through the mount of " + home + "/src/app:":         {Clones: []spec.CloneConfig{{Host: "~/side", Guest: "/w"}}, Mounts: []spec.MountConfig{{Host: "~/src/app"}}},
		"guest: /w lies in what is mounted at /w":            {Clones: app, Mounts: []spec.MountConfig{{Host: "~/src/app/data", Guest: new("/w")}}},
		"guest: /v/w lies in what is mounted at /v":          {Clones: []spec.CloneConfig{{Host: "~/side", Guest: "/v/w"}}, Volumes: []spec.VolumeConfig{{Name: "v", Guest: "/v", ReadOnly: true}}},
		"old.token, the value of the secret A, because that": {Clones: app, Secrets: from("old.token")},
	} {
		assert.ErrorContains(t, problemsOf(c), wanted)
	}
	for _, c := range []spec.Config{
		{Clones: app, Secrets: from("new.token")},
		{Clones: app, Volumes: []spec.VolumeConfig{{Name: "v", Guest: "/w"}}},
		{Clones: app, Mounts: []spec.MountConfig{{Host: "~/src/app/data", Guest: new("/w/data")}, {Host: "~/src", ReadOnly: true, Expose: []string{"app/old.token", "app/new.token"}}}},
		{Clones: []spec.CloneConfig{{Host: "~/moved", Guest: "/w"}}, Enabled: new(false)},
	} {
		assert.NoError(t, problemsOf(c))
	}
}

func TestACloneThatIsMadeNeedsNothingOfTheHost(t *testing.T) {
	m, _ := newHost(t, "")
	config := spec.Config{Name: "dev", Image: "a", Clones: []spec.CloneConfig{{Host: "~/moved", Guest: "/w"}}}
	s, _, problems := m.Resolve(config, "me")
	require.NotEmpty(t, problems)
	saveRecord(t, m, &state.Record{Spec: s, Clones: s.Clones})
	_, _, problems = m.Resolve(config, "me")
	assert.Empty(t, problems)
}
