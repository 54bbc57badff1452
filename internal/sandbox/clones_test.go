package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

const twoCheckouts = `git init -qb main src/app && cd src/app && mkdir data && echo v >old.token && git add . && git commit -qm one
	git rm -q old.token && git commit -qm two && echo v >old.token && echo v >new.token && git worktree add -q ../../side`

func TestBadClones(t *testing.T) {
	m, home := newHost(t, twoCheckouts)
	app := []CloneConfig{{Host: "~/src/app", Guest: "/w"}}
	from := func(file string) []secret.Binding {
		revision, err := m.Secrets.Create(t.Context(), &claim.Registry{Dir: t.TempDir(), Files: hostfile.OS{}}, "me", "A", secret.Source{File: home + "/src/app/" + file})
		require.NoError(t, err)
		return []secret.Binding{bind("A", revision)}
	}
	problemsOf := func(c Config) error {
		c.Name, c.Image = "dev", "a"
		_, _, problems := m.Resolve(c, "me")
		return problems.Err()
	}
	for wanted, c := range map[string]Config{
		"clones[0].host: is required":                        {Clones: []CloneConfig{{Guest: "/w"}}},
		"clones[0].host: is a URL":                           {Clones: []CloneConfig{{Host: "https://example.com/a", Guest: "/w"}}},
		"clones[0].host: " + home + "/a does not exist":      {Clones: []CloneConfig{{Host: "~/a", Guest: "/w"}}},
		`clones[0].guest: "" is not an absolute`:             {Clones: []CloneConfig{{Host: "~/side"}}},
		"clones[0].ref: " + home + "/side has no branch":     {Clones: []CloneConfig{{Host: "~/side", Guest: "/w", Ref: new("a")}}},
		"clones[1].guest: /w is also the target of":          {Clones: []CloneConfig{app[0], {Host: "~/side", Guest: "/w/"}}},
		"through the mount of " + home + "/src:":             {Clones: app, Mounts: []MountConfig{{Host: "~/src"}}},
		"through the mount of " + home + "/src/app/.git:":    {Clones: app, Mounts: []MountConfig{{Host: "~/side"}}},
		"through the mount of " + home + "/src/app:":         {Clones: []CloneConfig{{Host: "~/side", Guest: "/w"}}, Mounts: []MountConfig{{Host: "~/src/app"}}},
		"guest: /w lies in what is mounted at /w":            {Clones: app, Mounts: []MountConfig{{Host: "~/src/app/data", Guest: new("/w")}}},
		"guest: /v/w lies in what is mounted at /v":          {Clones: []CloneConfig{{Host: "~/side", Guest: "/v/w"}}, Volumes: []VolumeConfig{{Name: "v", Guest: "/v", ReadOnly: true}}},
		"old.token, the value of the secret A, because that": {Clones: app, Secrets: from("old.token")},
	} {
		assert.ErrorContains(t, problemsOf(c), wanted)
	}
	for _, c := range []Config{
		{Clones: app, Secrets: from("new.token")},
		{Clones: app, Volumes: []VolumeConfig{{Name: "v", Guest: "/w"}}},
		{Clones: app, Mounts: []MountConfig{{Host: "~/src/app/data", Guest: new("/w/data")}, {Host: "~/src", ReadOnly: true, Expose: []string{"app/old.token", "app/new.token"}}}},
		{Clones: []CloneConfig{{Host: "~/moved", Guest: "/w"}}, Enabled: new(false)},
	} {
		assert.NoError(t, problemsOf(c))
	}
}

func TestACloneThatIsMadeNeedsNothingOfTheHost(t *testing.T) {
	m, _ := newHost(t, "")
	config := Config{Name: "dev", Image: "a", Clones: []CloneConfig{{Host: "~/moved", Guest: "/w"}}}
	spec, _, problems := m.Resolve(config, "me")
	require.NotEmpty(t, problems)
	saveRecord(t, m, &record{Spec: spec, Clones: spec.Clones})
	_, _, problems = m.Resolve(config, "me")
	assert.Empty(t, problems)
}

func TestClonesChangeLive(t *testing.T) {
	a, b := clone.Spec{Host: "/a", Guest: "/w"}, clone.Spec{Host: "/b", Guest: "/x"}
	moved := clone.Spec{Host: "/c", Guest: "/w"}
	for why, lists := range map[string][2][]clone.Spec{
		"":                      {{a, b}, {b, a}},
		"a clone is made at /x": {{a}, {a, b}},
		"the clone at /x is fetched for the last time":             {{a, b}, {a}},
		"the clone at /w gets another source, and keeps its files": {{a}, {moved}},
	} {
		var c change
		c.compareClones(lists[1], lists[0])
		assert.Equal(t, why, c.why())
		assert.Equal(t, why != "", c.cost == Live)
	}
}
