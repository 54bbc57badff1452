package plan

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

func bind(name string, revision secret.Revision) secret.Binding {
	return secret.Bind(secret.Use{Secret: microvm.Secret{Name: name, Hosts: []string{"a.test"}, Headers: true}}, revision)
}

const someRevision = "aaaaaaaaaaaaaaaa.bbbbbbbbbb"

func baseConfig() spec.Config {
	return spec.Config{
		Name: "dev", Image: "a:1", CPUs: new(2), MaxCPUs: new(4), MaxMemory: new("4G"), RootDisk: new("8G"),
		Env: map[string]string{"PATH": "/mine"}, EnvPassthrough: []string{"OLD"},
		Egress: new(`{"version":1,"allow":["a.test"]}`), Secrets: []secret.Binding{bind("A", someRevision)},
	}
}

func edited(config spec.Config, edit func(*spec.Config)) spec.Config {
	edit(&config)
	return config
}

// goalOf takes each mount's host path as it is written.
func goalOf(t *testing.T, config spec.Config) Goal {
	s, k := config.Check("me")
	require.Empty(t, k.Problems)
	for _, m := range config.Mounts {
		s.Mounts = append(s.Mounts, microvm.Mount{Host: m.Host, Guest: m.Host, ReadOnly: m.ReadOnly})
	}
	s.Mounts = microvm.SortedMounts(s.Mounts)
	return Goal{Spec: s, Owner: "me"}
}

// applied is what a first apply of config leaves.
func applied(t *testing.T, config spec.Config) Observation {
	w := newWorld(t)
	require.Empty(t, w.apply(goalOf(t, config), Anything, never))
	return w.observe()
}

func TestEachChangeCostsTheLeastThatMsbNeeds(t *testing.T) {
	seen := applied(t, baseConfig())
	compare := func(edit func(*spec.Config)) Plan { return Make(goalOf(t, edited(baseConfig(), edit)), seen) }
	for cost, edits := range map[Cost][]func(*spec.Config){
		Nothing: {
			func(*spec.Config) {},
			func(c *spec.Config) { c.WhenOff, c.Memory, c.RootDisk = new("host"), new("1024"), nil },
			func(c *spec.Config) { c.Image, c.OnImageChange = "a:2", new("keep") },
		},
		Live: {
			func(c *spec.Config) { c.CPUs = new(4) },
			func(c *spec.Config) { c.Memory = new("2G") },
			func(c *spec.Config) { c.Secrets[0].Revision = "aaaaaaaaaaaaaaaa.cccccccccc" },
			func(c *spec.Config) { c.Secrets = nil },
			func(c *spec.Config) { c.Git = &spec.GitConfig{Name: new("Agent")} },
		},
		Restart: {
			func(c *spec.Config) { c.PassthroughHosts = []string{"model.test"} },
			func(c *spec.Config) { c.MaxCPUs = nil },
			func(c *spec.Config) { c.Memory = new("512M") },
			func(c *spec.Config) { c.RootDisk = new("9G") },
			func(c *spec.Config) { c.Workdir = new("/tmp") },
			func(c *spec.Config) { c.EnvPassthrough = nil },
			func(c *spec.Config) { c.Labels = map[string]string{"a": ""} },
			func(c *spec.Config) { c.OnStart = []spec.StartConfig{{Run: "x"}} },
			func(c *spec.Config) { c.Secrets = append(c.Secrets, bind("B", someRevision)) },
		},
		Recreate: {
			func(c *spec.Config) { c.Image = "a:2" },
			func(c *spec.Config) { c.Image, c.OnImageChange, c.Egress = "a:2", new("keep"), nil },
			func(c *spec.Config) {
				c.Egress = new(`{"version":1,"allow":["a.test"],"rate_limit":{"connections":1}}`)
			},
			func(c *spec.Config) { c.Secrets[0].Hosts = []string{"b.test"} },
			func(c *spec.Config) { c.Mounts = []spec.MountConfig{{Host: "/src"}} },
			func(c *spec.Config) { c.Ports = []spec.PortConfig{{Guest: 80}} },
			func(c *spec.Config) { c.Docker = &spec.DockerConfig{} },
			func(c *spec.Config) { c.RootDisk = new("4G") },
			func(c *spec.Config) { c.EnvPassthrough = []string{"NEW"} },
		},
	} {
		for i, edit := range edits {
			c := compare(edit)
			assert.Equal(t, cost, c.Cost, "edit %d: %s", i, c.Why())
		}
	}
	assert.Equal(t, map[string]string{"PATH": "/bin"}, compare(func(c *spec.Config) { c.Env = nil }).Modification.Set.Env, "the image's value comes back")
	assert.Equal(t, map[string]string{"PATH": "/opt/x/bin:/bin"}, compare(func(c *spec.Config) { c.Env["PATH"] = "/opt/x/bin:$PATH" }).Modification.Set.Env)
}

func TestWhatTakesSomethingFromARunningVM(t *testing.T) {
	resolve := func(edit func(*spec.Config)) Goal {
		config := baseConfig()
		config.Egress, config.PassthroughHosts = new(`{"version":1,"allow":["a.test","*.b.test"],"deny":["x.b.test"]}`), []string{"model.test"}
		config.Mounts = []spec.MountConfig{{Host: "/src"}, {Host: "/lib", ReadOnly: true}, {Host: "/src/.git/hooks", ReadOnly: true}}
		config.Volumes, config.Ports = []spec.VolumeConfig{{Name: "v", Guest: "/v"}}, []spec.PortConfig{{Guest: 80}}
		edit(&config)
		return goalOf(t, config)
	}
	policy := func(rules string) func(*spec.Config) {
		return func(c *spec.Config) { c.Egress = new(`{"version":1,` + rules + `}`) }
	}
	vm := applied(t, baseConfig()).VM
	before := resolve(func(*spec.Config) {})
	vm.Machine, vm.Secrets = before.Machine(), before.SecretsFor(true)
	for takes, edits := range map[bool][]func(*spec.Config){
		false: {
			func(c *spec.Config) { c.Image, c.Memory = "a:2", new("512M") },
			policy(`"allow":["a.test","*.b.test","c.test"],"deny":["x.b.test"]`),
			policy(`"allow":["a.test","*.b.test"]`),
			func(c *spec.Config) { c.Secrets = append(c.Secrets, bind("B", someRevision)) },
			func(c *spec.Config) { c.Mounts = append(c.Mounts, spec.MountConfig{Host: "/other", ReadOnly: true}) },
			func(c *spec.Config) { c.Mounts[1].ReadOnly, c.Mounts = false, c.Mounts[:2] },
			func(c *spec.Config) { c.Ports = append(c.Ports, spec.PortConfig{Guest: 81}) },
		},
		true: {
			func(c *spec.Config) { c.Enabled = new(false) },
			policy(`"allow":["a.test"],"deny":["x.b.test"]`),
			policy(`"allow":["a.test","*.b.test"],"deny":["x.b.test","y.b.test"]`),
			policy(`"allow":["a.test","*.b.test"],"deny":["x.b.test"],"strict":false`),
			func(c *spec.Config) { c.Secrets = nil },
			func(c *spec.Config) { c.Secrets[0].Hosts = []string{"b.test"} },
			func(c *spec.Config) { c.PassthroughHosts = nil },
			func(c *spec.Config) { c.Mounts = c.Mounts[:1] },
			func(c *spec.Config) { c.Mounts[0].ReadOnly = true },
			func(c *spec.Config) { c.Mounts = append(c.Mounts, spec.MountConfig{Host: "/src/docs", ReadOnly: true}) },
			func(c *spec.Config) { c.Volumes[0].ReadOnly = true },
			func(c *spec.Config) { c.Ports = nil },
		},
	} {
		for i, edit := range edits {
			assert.Equal(t, takes, resolve(edit).Narrows(vm), "edit %d", i)
		}
	}
}

func TestAnotherLogBlockedTakesANewVM(t *testing.T) {
	quiet := edited(baseConfig(), func(c *spec.Config) { c.LogBlocked = new(false) })
	assert.Equal(t, "log_blocked becomes false", Make(goalOf(t, quiet), applied(t, baseConfig())).Why())
	assert.Equal(t, Nothing, Make(goalOf(t, quiet), applied(t, quiet)).Cost)
	for _, wanted := range []*bool{nil, new(true)} {
		loud := goalOf(t, edited(baseConfig(), func(c *spec.Config) { c.LogBlocked = wanted }))
		assert.Equal(t, Recreate, Make(loud, applied(t, quiet)).Cost)
		assert.Equal(t, Nothing, Make(loud, applied(t, baseConfig())).Cost)
	}
}

func TestClonesChangeLive(t *testing.T) {
	a, b := spec.Clone{Host: "/a", Guest: "/w"}, spec.Clone{Host: "/b", Guest: "/x"}
	moved := spec.Clone{Host: "/c", Guest: "/w"}
	for why, lists := range map[string][2][]spec.Clone{
		"":                      {{a, b}, {b, a}},
		"a clone is made at /x": {{a}, {a, b}},
		"the clone at /x is fetched for the last time":             {{a, b}, {a}},
		"the clone at /w gets another source, and keeps its files": {{a}, {moved}},
	} {
		var c planner
		c.compareClones(lists[1], lists[0])
		assert.Equal(t, why, c.Why())
		assert.Equal(t, why != "", c.Cost == Live)
	}
}

func TestJavaKeepsItsStoreWhenItsVariableIsSet(t *testing.T) {
	goal, seen := goalOf(t, baseConfig()), applied(t, baseConfig())
	require.Contains(t, seen.VM.Env, trust.JavaVariable)
	found := goal.RecordOfFound(seen.VM, imageDefaults())
	found.Boot, seen.Known = seen.Known.Boot, found
	assert.Equal(t, Nothing, Make(goal, seen).Cost, "our variables are no drift, also after a lost record")

	goal.Env[trust.JavaVariable] = "-Xmx1g"
	assert.Equal(t, Recreate, Make(goal, seen).Cost)
	assert.Contains(t, goal.trustEnvironment(nil), "JDK_JAVA_OPTIONS")
	assert.Empty(t, goalOf(t, spec.Config{Name: "dev", Image: "a:1", Egress: new(`{"version":1,"strict":false}`)}).trustEnvironment(nil))
}

func TestAnObservationHoldsNoValueThatWasPassedThrough(t *testing.T) {
	goal, seen := goalOf(t, baseConfig()), applied(t, baseConfig())
	seen.VM.Env["OLD"], seen.VM.Env["FROM_MSB"], seen.Known.Defaults.Env["FROM_MSB"] = "hidden", "hidden too", "hidden too"
	text, err := json.Marshal(seen.Redacted(goal.Env))
	require.NoError(t, err)
	assert.NotContains(t, string(text), "hidden")
	assert.Equal(t, "hidden", seen.VM.Env["OLD"])

	var stored Observation
	require.NoError(t, json.Unmarshal(text, &stored))
	assert.Equal(t, "no restart", Make(goal, stored).Summary)
}

func TestAnEmptyKeepKeepsNoClone(t *testing.T) {
	goal := goalOf(t, spec.Config{Name: "dev", Image: "a:1", Keep: []string{}})
	assert.Empty(t, goal.diskTarget(Observation{Clones: []string{"/c"}}).Keep)
}
