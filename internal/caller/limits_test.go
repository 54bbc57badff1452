package caller

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func numbered[T any](count int, item func(i int) T) (items []T) {
	for i := range count {
		items = append(items, item(i))
	}
	return items
}

func variables(count, length int) map[string]string {
	values := map[string]string{}
	for i := range count {
		values[fmt.Sprint("V", i)] = strings.Repeat("x", length)
	}
	return values
}

func withHosts(count int) secret.Binding {
	return secret.Bind(secret.Use{Secret: microvm.Secret{Name: "A", Headers: true, Hosts: numbered(count, func(i int) string { return fmt.Sprintf("s%d.test", i) })}}, someRevision)
}

func policyOf(t *testing.T, rules int) *string {
	policy, problems := egress.Config{Allow: numbered(rules, func(i int) string { return fmt.Sprintf("service-%d.example.test:443", i) })}.Policy()
	require.Empty(t, problems)
	return new(policy.Encode())
}

func TestEveryLimitCanBeReachedAtOnce(t *testing.T) {
	testenv.NotInShort(t)
	m, _ := newHost(t, "mkdir src")
	_, _, problems := m.Resolve(spec.Config{
		Name: "dev", Image: "a:1", Env: variables(2000, 40), Labels: variables(1000, 20), Egress: policyOf(t, egress.MaxRules-200),
		Secrets: append(numbered(99, func(i int) secret.Binding {
			return secret.Bind(secret.Use{Secret: microvm.Secret{Name: fmt.Sprintf("S%02d", i), Headers: true, Hosts: []string{"s0.test"}}}, someRevision)
		}), withHosts(200)),
		Mounts: numbered(100, func(i int) spec.MountConfig { return spec.MountConfig{Host: "~/src", Guest: new(fmt.Sprint("/m", i))} }),
		Volumes: numbered(100, func(i int) spec.VolumeConfig {
			return spec.VolumeConfig{Name: fmt.Sprint(i), Guest: fmt.Sprint("/v", i)}
		}),
		Ports:   numbered(1000, func(i int) spec.PortConfig { return spec.PortConfig{Guest: i + 1} }),
		OnStart: numbered(100, func(int) spec.StartConfig { return spec.StartConfig{Run: "x"} }),
	}, "me")
	assert.Empty(t, problems)
}

func TestPastALimitThereIsOneError(t *testing.T) {
	m, _ := newHost(t, "")
	for wanted, c := range map[string]spec.Config{
		"secrets: has 101 entries, and the limit is 100": {Secrets: make([]secret.Binding, 101)},
		"mounts: has 100000 entries":                     {Mounts: make([]spec.MountConfig, 100_000)},
		"volumes: has 101 entries":                       {Volumes: make([]spec.VolumeConfig, 101)},
		"on_start: has 101 entries":                      {OnStart: make([]spec.StartConfig, 101)},
		"ports: has 1001 entries":                        {Ports: make([]spec.PortConfig, 1001)},
		"labels: has 1001 entries":                       {Labels: variables(1001, 1)},
		"env: has 2001 entries":                          {Env: variables(2001, 1)},
		"env_passthrough: has 2001 entries":              {EnvPassthrough: make([]string, 2001)},
		"secrets[0].hosts: has 201 entries":              {Secrets: []secret.Binding{withHosts(201)}},
		"secrets: their hosts take the policy past":      {Secrets: []secret.Binding{withHosts(2)}, Egress: policyOf(t, egress.MaxRules-1)},
		"env: takes 800 KiB":                             {Env: variables(8, 100<<10)},
	} {
		c.Name, c.Image = "dev", "a:1"
		_, _, problems := m.Resolve(c, "me")
		require.Len(t, problems, 1, wanted)
		assert.ErrorContains(t, problems, wanted)
	}
}
