package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func baseConfig() Config {
	return Config{
		Name: "dev", Image: "a:1", CPUs: new(2), MaxCPUs: new(4), MaxMemory: new("4G"), RootDisk: new("8G"),
		Env: map[string]string{"PATH": "/mine"}, EnvPassthrough: []string{"OLD"},
		Egress: new(`{"version":1,"allow":["a.test"]}`), Secrets: []secret.Binding{bind("A", someRevision)},
	}
}

// applied is the record and the VM that an apply of baseConfig leaves.
func applied(t *testing.T, m *Manager) (*record, *microvm.Sandbox) {
	s, _, problems := m.Resolve(baseConfig(), "me")
	require.Empty(t, problems)
	r := &record{Claim: claim.Claim{Owner: "me", Holder: "h"}, Spec: s, DesiredRevision: s.Revision(), AppliedRevision: s.Revision(), VM: &vmRecord{
		CreatedAt: "then", Passthrough: s.Passthrough, Defaults: microvm.ImageDefaults{Env: map[string]string{"PATH": "/bin"}, Workdir: "/workspace"},
		Boot: &bootRecord{Memory: s.Memory, Secrets: s.secretRevisions(), Git: s.gitRevision()},
	}}
	return r, &microvm.Sandbox{
		Status: microvm.StatusRunning, CreatedAt: "then", Machine: m.machine(s), SecretOptions: true, Placeholders: map[string]string{"A": "$MSB_A"},
		Settings: microvm.Settings{
			CPUs: 2, MaxCPUs: 4, Memory: 1024, MaxMemory: 4096, RootDisk: 8192, Workdir: "/workspace",
			Env: map[string]string{"PATH": "/mine", "OLD": "x"}, Labels: s.labels("me"), Secrets: s.secretsFor(true),
		},
	}
}

func TestEachChangeCostsTheLeastThatMsbNeeds(t *testing.T) {
	m, _ := newHost(t, "mkdir src")
	r, vm := applied(t, m)
	compare := func(edit func(*Config)) change {
		config := baseConfig()
		edit(&config)
		spec, _, problems := m.Resolve(config, "me")
		require.Empty(t, problems)
		return m.compare(spec, "me", r.VM, vm)
	}
	for cost, edits := range map[Cost][]func(*Config){
		Nothing: {
			func(*Config) {},
			func(c *Config) { c.WhenOff, c.Memory, c.RootDisk = new("host"), new("1024"), nil },
			func(c *Config) { c.Image, c.OnImageChange = "a:2", new("keep") },
		},
		Live: {
			func(c *Config) { c.CPUs = new(4) },
			func(c *Config) { c.Memory = new("2G") },
			func(c *Config) { c.Secrets[0].Revision = "aaaaaaaaaaaaaaaa.cccccccccc" },
			func(c *Config) { c.Secrets = nil },
			func(c *Config) { c.Git = &GitConfig{Name: new("Agent")} },
		},
		Restart: {
			func(c *Config) { c.PassthroughHosts = []string{"model.test"} },
			func(c *Config) { c.MaxCPUs = nil },
			func(c *Config) { c.Memory = new("512M") },
			func(c *Config) { c.RootDisk = new("9G") },
			func(c *Config) { c.Workdir = new("/tmp") },
			func(c *Config) { c.EnvPassthrough = nil },
			func(c *Config) { c.Labels = map[string]string{"a": ""} },
			func(c *Config) { c.OnStart = []StartConfig{{Run: "x"}} },
			func(c *Config) { c.Secrets = append(c.Secrets, bind("B", someRevision)) },
		},
		Recreate: {
			func(c *Config) { c.Image = "a:2" },
			func(c *Config) { c.Image, c.OnImageChange, c.Egress = "a:2", new("keep"), nil },
			func(c *Config) { c.Egress = new(`{"version":1,"allow":["a.test"],"rate_limit":{"connections":1}}`) },
			func(c *Config) { c.Secrets[0].Hosts = []string{"b.test"} },
			func(c *Config) { c.Mounts = []MountConfig{{Host: "~/src"}} },
			func(c *Config) { c.Ports = []PortConfig{{Guest: 80}} },
			func(c *Config) { c.Docker = &DockerConfig{} },
			func(c *Config) { c.RootDisk = new("4G") },
			func(c *Config) { c.EnvPassthrough = []string{"NEW"} },
		},
	} {
		for i, edit := range edits {
			c := compare(edit)
			assert.Equal(t, cost, c.cost, "edit %d: %s", i, c.why())
		}
	}
	assert.Equal(t, map[string]string{"PATH": "/bin"}, compare(func(c *Config) { c.Env = nil }).modify.Set.Env, "the image's value comes back")
	assert.Equal(t, map[string]string{"PATH": "/opt/x/bin:/bin"}, compare(func(c *Config) { c.Env["PATH"] = "/opt/x/bin:$PATH" }).modify.Set.Env)
}

func TestActiveNeedsEveryCondition(t *testing.T) {
	m, _ := newHost(t, "")
	r, vm := applied(t, m)
	id := r.identity()
	id.Predecessor = "predecessor"
	require.True(t, m.status(id, r, vm).Active)
	assert.False(t, m.status(id, nil, vm).Active)
	assert.False(t, m.status(id, r, nil).Active)
	for wanted, spoil := range map[string]func(*record, *microvm.Sandbox){
		"it was interrupted":       func(r *record, _ *microvm.Sandbox) { r.Failure = interrupted },
		"is not applied":           func(r *record, _ *microvm.Sandbox) { r.AppliedRevision = "older" },
		"status is running":        func(r *record, _ *microvm.Sandbox) { r.Spec.Enabled = false },
		"boot was not completed":   func(r *record, _ *microvm.Sandbox) { r.VM.Boot = nil },
		"a VM that is not":         func(r *record, _ *microvm.Sandbox) { r.Holder = "other" },
		"has been imported":        func(r *record, _ *microvm.Sandbox) { r.Holder = "predecessor" },
		"status is crashed":        func(_ *record, vm *microvm.Sandbox) { vm.Status = microvm.StatusCrashed },
		"msb resume":               func(_ *record, vm *microvm.Sandbox) { vm.Status = microvm.StatusPaused },
		"status is starting":       func(_ *record, vm *microvm.Sandbox) { vm.Status = "starting" },
		"recreated outside":        func(_ *record, vm *microvm.Sandbox) { vm.CreatedAt = "later" },
		"not this configuration's": func(_ *record, vm *microvm.Sandbox) { vm.Labels, vm.CreatedAt = nil, "later" },
		"the egress policy":        func(_ *record, vm *microvm.Sandbox) { vm.Network.OpenByDefault = true },
		"differs in ADDED":         func(_ *record, vm *microvm.Sandbox) { vm.Env["ADDED"] = "by hand" },
		"the hosts of the secret":  func(_ *record, vm *microvm.Sandbox) { vm.Secrets[0].Hosts = []string{"other.test"} },
	} {
		r, vm := applied(t, m)
		spoil(r, vm)
		status := m.status(id, r, vm)
		assert.False(t, status.Active, wanted)
		assert.Contains(t, status.Problem, wanted)
	}
}

// A revision that changes with a release would plan an update of every sandbox.
func TestTheStoredSpecKeepsItsForm(t *testing.T) {
	m, _ := newHost(t, "")
	spec, _, problems := m.Resolve(Config{Name: "dev", Image: "a:1"}, "me")
	require.Empty(t, problems)
	assert.Equal(t, lexical.Key(`{"name":"dev","enabled":true,"image":"a:1","cpus":1,"max_cpus":1,"memory_mib":1024,"max_memory_mib":1024,"policy":{"strict":true,"http_only":true}}`), spec.Revision())
	spec, _, problems = m.Resolve(Config{Name: "dev", Image: "a:1", Egress: new(`{"version":1,"strict":false}`)}, "me")
	require.Empty(t, problems)
	assert.Equal(t, lexical.Key(`{"name":"dev","enabled":true,"image":"a:1","cpus":1,"max_cpus":1,"memory_mib":1024,"max_memory_mib":1024,"policy":{}}`), spec.Revision())
}

func TestTheDebugLogRestartsOnlyAVMWhoseUserAsks(t *testing.T) {
	m, _ := newHost(t, "true")
	r, vm := applied(t, m)
	for _, c := range []struct {
		what              string
		wanted            *bool
		logs, madeQuietly bool
		cost              Cost
	}{
		{"a VM from before the setting", nil, false, false, Nothing},
		{"the same, asked", new(true), false, false, Recreate},
		{"turned off", new(false), true, false, Recreate},
		{"staying off", new(false), false, true, Nothing},
		{"the setting removed again", nil, false, true, Recreate},
	} {
		r.Spec.LogBlocked, vm.DebugLog, r.VM.Unlogged = c.wanted, c.logs, c.madeQuietly
		assert.Equal(t, c.cost, m.compare(r.Spec, "me", r.VM, vm).cost, c.what)
	}
}
