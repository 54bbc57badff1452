package egress_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func policy(t *testing.T, config egress.Config) egress.Policy {
	t.Helper()
	p, problems := config.Policy()
	require.Empty(t, problems)
	return p
}

func TestRulesAreNormalised(t *testing.T) {
	for written, wanted := range map[string]string{
		"  API.Example.COM.  ": "api.example.com", "*.Example.com.": "*.example.com", "BÜCHER.example": "xn--bcher-kva.example",
		"例え。jp": "xn--r8jz45g.jp", "_srv.example.com": "_srv.example.com", "r3---sn.example.com": "r3---sn.example.com",
		"*": "public", "**": "public", "*:443": "public:443", "Link-Local": "link-local", "domain=wiki": "domain=wiki", "domain=public": "domain=public",
		"a.test:TCP:443": "a.test:tcp:443", "a.test:any:80-80": "a.test:80", "a.test.:8000-8099": "a.test:8000-8099", "a.test:icmp": "a.test:icmp",
		"192.0.2.1/32": "192.0.2.1", "192.0.2.0/24:udp:53": "192.0.2.0/24:udp:53", "::ffff:192.0.2.1": "192.0.2.1",
		"2001:DB8::1": "[2001:db8::1]", "2001:db8::/32": "[2001:db8::/32]", "[2001:db8::1]:443": "[2001:db8::1]:443",
	} {
		rule, err := egress.ParseRule(written)
		if assert.NoError(t, err, written) {
			assert.Equal(t, wanted, rule.String())
		}
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for written, wanted := range map[string]string{
		"": "is empty", "  ": "is empty", "a.test/path": "has no path", "a.test,b.test": "comma", "allow@any": "holds an @",
		"a.test，b.test": "not a host name", "a.test＠b.test": "not a host name", "a.test\nb.test": "not a host name", "${HOME}.test": "not a host name",
		"a..test": "not a host name", "a.test..": "not a host name", "..a.test": "not a host name", "-a.test": "not a host name", "suffix=a.test": "not a host name",
		strings.Repeat("a", 64) + ".test": "not a host name", "*.": "not a host name",
		"*.com": "top-level domain", "*.co.uk": "anyone registers", "a.*.test": "misplaced *", "*a.test": "misplaced *", "***.a.test": "misplaced *",
		"a.test:0": "bad port", "a.test:65536": "bad port", "a.test:": "bad port", "a.test:90-80": "bad port", "a.test:+80": "bad port", "a.test:sctp": "bad port",
		"a.test:443:tcp": "not of the form", "a.test:icmp:1": "has none", "dns:53": "dns alone", "privat": `Did you mean "private"`, "localhost": "write host,",
		"1.2.3": "not a valid address", "256.1.1.1": "not a valid address", "010.0.0.1": "not a valid address", "0x7f.0x1": "not a valid address",
		"192.0.2.5/24": "write 192.0.2.0/24", "192.0.2.0/33": "CIDR", "fe80::1%eth0": "zone", "[192.0.2.1]:80": "brackets", "[::1": "brackets",
	} {
		_, problems := egress.Config{Allow: []string{written}}.Policy()
		assert.ErrorContains(t, problems.Err(), wanted, "%q", written)
	}
	_, err := egress.ParseRule("https://user:hunter2@a.test")
	assert.NotContains(t, err.Error(), "hunter2")
}

func FuzzRuleReadsBackAndStaysOneRule(f *testing.F) {
	for _, seed := range []string{"a.test:tcp:1-2", "*.ü.test.", "[::ffff:1.2.3.0/120]:80", "domain=x", "host:50-60"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := egress.ParseRule(text)
		if err != nil {
			return
		}
		again, err := egress.ParseRule(rule.String())
		require.NoError(t, err)
		require.Equal(t, rule, again)
		require.False(t, strings.ContainsAny(rule.String(), ",@$ \n"))
	})
}

func TestWhatMsbIsGiven(t *testing.T) {
	assert.Empty(t, egress.Policy{}.MsbRules())
	assert.Equal(t, []string{"deny@*.xn--bcher-kva.test", "deny@*.bücher.test"}, policy(t, egress.Config{Deny: []string{"*.Bücher.test"}}).MsbRules())
	assert.Equal(t, []string{"deny@bad.test", "deny@168.63.129.16", "deny@192.0.0.192", "allow@public", "allow@dns"},
		policy(t, egress.Config{Allow: []string{"*"}, Deny: []string{"bad.test"}}).MsbRules())
	assert.Equal(t, []string{"allow@[2001:db8::/32]:any:80", "allow@host:tcp:50-52", "allow@host:tcp:54-60", "allow@a.test:icmpv4", "allow@a.test:icmpv6"},
		policy(t, egress.Config{Allow: []string{"host:tcp:50-60", "a.test:icmp", "[2001:db8::/32]:80"}, Strict: new(false)}).MsbRules())
	assert.Equal(t, []string{
		"allow@10.1.0.0/16", "deny@meta", "deny@link-local", "deny@loopback", "deny@multicast",
		"deny@host:any:1-52", "deny@host:any:54-65535", "deny@host:icmpv4", "deny@host:icmpv6",
		"allow@wiki.corp.test", "deny@private", "allow@api.test",
	}, policy(t, egress.Config{Allow: []string{"api.test", "10.1.0.0/16"}, InternalHosts: []string{"wiki.corp.test"}, Strict: new(false)}).MsbRules(),
		"only an internal host may lead to a private address, and no name to the host or to metadata")
}

func TestAStarOpensOnlyThePublicInternet(t *testing.T) {
	open := policy(t, egress.Config{Allow: []string{"**"}, Deny: []string{"*.bad.test", "host"}})
	for host, wanted := range map[string]bool{
		"a.test": true, "192.0.2.1": true, "2001:db8::1": true, "x.bad.test": false, "host.microsandbox.internal": false,
		"10.0.0.1": false, "172.31.0.1": false, "192.168.0.1": false, "100.100.100.200": false, "fd00:ec2::254": false, "127.0.0.1": false, "::1": false,
		"169.254.169.254": false, "::ffff:169.254.169.254": false, "169.254.1.1": false, "168.63.129.16": false, "0.0.0.0": false, "224.0.0.1": false,
	} {
		allowed, err := open.Allows(host, 443)
		require.NoError(t, err)
		assert.Equal(t, wanted, allowed, host)
	}
	for _, host := range []string{"", "*", "*.a.test", "a.test:443", "10.0.0.0/8", "https://a.test"} {
		_, err := open.Allows(host, 443)
		assert.Error(t, err, host)
	}
	_, err := open.Allows("a.test", 0)
	assert.ErrorContains(t, err, "port")
}

func TestEncodingIsCanonicalAndStrict(t *testing.T) {
	const encoded = `{"version":1,"allow":["a.test","b.test:443"],"dns_servers":["192.0.2.53:53"],"rate_limit":{"upload_bytes":1048576}}`
	p := policy(t, egress.Config{Allow: []string{"b.test:443", "A.test.", "a.test"}, DNSServers: []string{"192.0.2.53"}, RateLimit: &egress.RateLimit{Upload: new("1M")}})
	assert.Equal(t, encoded, p.Encode())
	decoded, err := egress.Decode(encoded)
	require.NoError(t, err)
	assert.Equal(t, p, decoded)
	for _, text := range []string{
		"", "null", "{}", `{"version":2}`, `{"version":1,"denny":["a.test"]}`, `{"version":1,"allow":["a.test,allow@any"]}`, `{"version":1,"allow":[null]}`,
		`{"version":1,"dns_servers":["${X}"]}`, `{"version":1,"internal_hosts":["any"]}`, `{"version":1} {}`,
	} {
		_, err := egress.Decode(text)
		assert.Error(t, err, text)
	}
}

func TestIncludeKeepsDenialsAndTheStricterSettings(t *testing.T) {
	base := policy(t, egress.Config{Deny: []string{"a.test"}, Strict: new(true), DNSServers: []string{"192.0.2.1"}, RateLimit: &egress.RateLimit{Connections: new(5)}}).Encode()
	p := policy(t, egress.Config{Allow: []string{"a.test"}, Include: []string{base}, Strict: new(false), RateLimit: &egress.RateLimit{Connections: new(9), UploadPackets: new(7)}})
	assert.Equal(t, `{"version":1,"allow":["a.test"],"deny":["a.test"],"dns_servers":["192.0.2.1:53"],"rate_limit":{"upload_packets":7,"connections":5}}`, p.Encode())

	_, problems := egress.Config{Include: []string{base, policy(t, egress.Config{DNSServers: []string{"192.0.2.2"}}).Encode()}}.Policy()
	assert.ErrorContains(t, problems.Err(), "different DNS servers")
	_, problems = egress.Config{UpstreamCAs: []string{"ca.pem"}}.Policy()
	assert.ErrorContains(t, problems.Err(), `file("ca.pem")`)
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ allow, deny, wanted string }{
		{"a.b.test", "*.b.test", "can never match"}, {"a.test", "*", "can never match"}, {"10.1.0.0/16:80", "private", "can never match"},
		{"192.0.2.1", "192.0.2.0/24", "can never match"}, {"a.test", "dns", "can never match"}, {"127.0.0.1", "b.test", "stays in the guest"},
		{"0.0.0.0:11434", "b.test", "write host:11434"},
		{"*", "a.test:80", "closes every port"}, {"bücher.test", "b.test", "international"},
		{"*.b.test", "a.b.test", ""}, {"a.test", "private", ""}, {"192.0.2.0/24", "192.0.2.1", ""}, {"a.test", "*:80", ""}, {"0.0.0.0/0", "public", ""},
	} {
		warnings := policy(t, egress.Config{Allow: []string{c.allow}, Deny: []string{c.deny}}).Warnings()
		if c.wanted == "" {
			assert.Empty(t, warnings, "%v", c)
		} else {
			assert.Contains(t, strings.Join(warnings, " "), c.wanted, "%v", c)
		}
	}
}

func TestSecretHostsAddOnlyWhatIsMissing(t *testing.T) {
	p := policy(t, egress.Config{Allow: []string{"*.a.test", "b.test:80"}, Deny: []string{"no.a.test"}})
	same, err := p.WithSecretHost("x.a.test")
	require.NoError(t, err)
	assert.Equal(t, p, same)
	wider, err := p.WithSecretHost("b.test")
	require.NoError(t, err)
	assert.Equal(t, `{"version":1,"allow":["*.a.test","b.test:80","b.test:tcp:443"],"deny":["no.a.test"]}`, wider.Encode())
	_, err = p.WithSecretHost("no.a.test")
	assert.ErrorContains(t, err, "is denied")
}

func TestNetConfIsNeverWiderThanThePolicy(t *testing.T) {
	file, omitted := policy(t, egress.Config{Deny: []string{"a.test"}}).NetConf()
	assert.Contains(t, string(file), "policy: none\n", "without it, msb opens the public internet")
	assert.Empty(t, omitted)
	file, omitted = policy(t, egress.Config{InternalHosts: []string{"*.corp.test"}}).NetConf()
	assert.Contains(t, string(file), "'*.corp.test:tcp:26-464'")
	assert.NotContains(t, string(file), "rebind")
	assert.Len(t, omitted, 1)
}
