package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatTakesSomethingFromARunningVM(t *testing.T) {
	m, _ := newHost(t, "mkdir -p src/.git src/docs lib other")
	resolve := func(edit func(*Config)) Spec {
		config := baseConfig()
		config.Egress, config.PassthroughHosts = new(`{"version":1,"allow":["a.test","*.b.test"],"deny":["x.b.test"]}`), []string{"model.test"}
		config.Mounts = []MountConfig{{Host: "~/src", Expose: []string{".git"}}, {Host: "~/lib", ReadOnly: true}}
		config.Volumes, config.Ports = []VolumeConfig{{Name: "v", Guest: "/v"}}, []PortConfig{{Guest: 80}}
		edit(&config)
		spec, _, problems := m.Resolve(config, "me")
		require.Empty(t, problems)
		return spec
	}
	policy := func(rules string) func(*Config) {
		return func(c *Config) { c.Egress = new(`{"version":1,` + rules + `}`) }
	}
	_, vm := applied(t, m)
	before := resolve(func(*Config) {})
	vm.Machine, vm.Secrets = m.machine(before), before.secretsFor(true)
	for takes, edits := range map[bool][]func(*Config){
		false: {
			func(c *Config) { c.Image, c.Memory = "a:2", new("512M") },
			policy(`"allow":["a.test","*.b.test","c.test"],"deny":["x.b.test"]`),
			policy(`"allow":["a.test","*.b.test"]`),
			func(c *Config) { c.Secrets = append(c.Secrets, bind("B", someRevision)) },
			func(c *Config) { c.Mounts = append(c.Mounts, MountConfig{Host: "~/other", ReadOnly: true}) },
			func(c *Config) { c.Mounts[1].ReadOnly, c.Mounts[0].WritableHooks = false, true },
			func(c *Config) { c.Ports = append(c.Ports, PortConfig{Guest: 81}) },
		},
		true: {
			func(c *Config) { c.Enabled = new(false) },
			policy(`"allow":["a.test"],"deny":["x.b.test"]`),
			policy(`"allow":["a.test","*.b.test"],"deny":["x.b.test","y.b.test"]`),
			policy(`"allow":["a.test","*.b.test"],"deny":["x.b.test"],"strict":false`),
			func(c *Config) { c.Secrets = nil },
			func(c *Config) { c.Secrets[0].Hosts = []string{"b.test"} },
			func(c *Config) { c.PassthroughHosts = nil },
			func(c *Config) { c.Mounts = c.Mounts[:1] },
			func(c *Config) { c.Mounts[0].ReadOnly = true },
			func(c *Config) { c.Mounts = append(c.Mounts, MountConfig{Host: "~/src/docs", ReadOnly: true}) },
			func(c *Config) { c.Volumes[0].ReadOnly = true },
			func(c *Config) { c.Ports = nil },
		},
	} {
		for i, edit := range edits {
			assert.Equal(t, takes, m.runsWider(resolve(edit), vm), "edit %d", i)
		}
	}
}
