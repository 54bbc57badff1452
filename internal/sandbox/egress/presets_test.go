package egress

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoPresetOpensABucketOrAWildcard(t *testing.T) {
	require.Subset(t, PresetNames(), []string{"pypi", "crates", "ubuntu", "github", "gitlab", "docker-hub", "ghcr"})
	for name, rules := range presets() {
		assert.NotContains(t, askTheImage, name)
		for _, rule := range rules {
			assert.True(t, rule.name != "" && !rule.wildcard && rule.protocol == tcp && !rule.ports.all(), "%s: %s", name, rule)
			for _, buckets := range []string{"amazonaws.com", "storage.googleapis.com", "blob.core.windows.net", "r2.cloudflarestorage.com", "cloudfront.net"} {
				assert.False(t, strings.HasSuffix(rule.name, buckets), "%s: %s", name, rule)
			}
		}
	}
}

func TestAPresetIsItsRules(t *testing.T) {
	policy, problems := Config{Presets: []string{" PyPI ", "ubuntu"}, Deny: []string{"ports.ubuntu.com"}}.Policy()
	require.Empty(t, problems)
	assert.Contains(t, policy.Encode(), `"pypi.org:tcp:443"`, "so a preset that grows changes the plan")
	for _, c := range []struct {
		host    string
		port    int64
		allowed bool
	}{{"pypi.org", 443, true}, {"pypi.org", 80, false}, {"upload.pypi.org", 443, false}, {"archive.ubuntu.com", 80, true}, {"ports.ubuntu.com", 80, false}} {
		allowed, err := policy.Allows(c.host, c.port)
		require.NoError(t, err)
		assert.Equal(t, c.allowed, allowed, c)
	}
	_, problems = Config{Allow: []string{"pypi"}}.Policy()
	assert.ErrorContains(t, problems.Err(), "put it in presets")
	for name, wanted := range map[string]string{"pipy": `Did you mean "pypi"`, "dockerhub": `Did you mean "docker-hub"`, "npm": "msbtf hosts", "Go": "msbtf hosts", "debian": "msbtf hosts", "conda-forge": "msbtf hosts"} {
		_, problems := Config{Presets: []string{name}}.Policy()
		assert.ErrorContains(t, problems.Err(), wanted)
	}
}

func TestAGuestsNameIsOneHostOrNothing(t *testing.T) {
	for _, text := range []string{
		"", "any", "public", "host", "*", "*.example.com", ".example.com", "a.test:22", "10.0.0.1", "10.0.0.0/8", "https://a.test", "domain=a",
		"host.microsandbox.internal", `a.test"]`, "${a}.test", "a.test,any", " a.test", "a\x1b[2J.test", "bücher.test", "a.test\n",
	} {
		_, ok := HostName(text)
		assert.False(t, ok, "%q", text)
	}
	name, ok := HostName("Registry.Example.COM.")
	assert.True(t, ok)
	assert.Equal(t, "registry.example.com", name)
}

func TestSuggestions(t *testing.T) {
	policy, problems := Config{Deny: []string{"*.ads.test"}}.Policy()
	require.Empty(t, problems)
	var all []Suggestion
	for _, name := range []string{"b.test", "files.pythonhosted.org", "pypi.org", "a.test", "x.ads.test", "1.0.0.10.in-addr.arpa", "host.docker.internal"} {
		all = append(all, policy.SuggestName(name))
	}
	for _, url := range []string{"http://archive.ubuntu.com", "http://pypi.org", "https://mirror:8443", "http://[2001:db8::1]", "https://*.a.test", "file:///a", "https://any"} {
		all = append(all, SuggestURL(url))
	}
	assert.Equal(t, []string{
		`presets = ["pypi", "ubuntu"]`,
		`allow = ["[2001:db8::1]:tcp:80", "a.test", "b.test", "domain=any:tcp:443", "domain=mirror:tcp:8443", "pypi.org:tcp:80"]`,
	}, Lines(all))
}
