package egress_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

// oneRule is msb's grammar for a single rule, less the parts that we never write.
var oneRule = regexp.MustCompile(`^(allow|deny)@((\*\.|domain=)?[^\s,:@=*$\[\]{}"']+|\[[0-9a-f:/.]+\])(:(tcp|udp|any|icmpv4|icmpv6)(:\d+(-\d+)?)?)?$`)

func FuzzRule(f *testing.F) {
	for _, seed := range []string{
		"api.example.com", "*.example.com:tcp:443", "domain=wiki", "192.0.2.0/24:udp:1-53", "[2001:db8::/32]:443", "::ffff:192.0.2.1", "host:53", "*", "any:icmp",
		"bücher.example", "xn--bcher-kva.example", "a.test,allow@any", "a.test：80", "a，b.test", "${HOME}.test", "-a.test", "a.test\nb.test", "domain=*.a.test", "domain=host",
		"https://a.test/", "tcp://[2001:db8::1]:22", ".a.test:*", "a.test:53/udp", "http://any",
	} {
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

		policy := egress.Policy{Allow: []egress.Rule{rule}, Deny: []egress.Rule{rule}}
		lax := policy
		lax.Mode = egress.Lax
		for _, compiled := range append(policy.MsbRules(), lax.MsbRules()...) {
			require.Regexp(t, oneRule, compiled)
		}
		file, _ := policy.NetConf()
		require.NotContains(t, string(file), "$")
		if allowed, err := policy.Allows(text, 443); err == nil {
			require.False(t, allowed, "deny wins")
		}
		if host, err := egress.ParseHost(text); err == nil {
			same, err := egress.ParseHost(egress.SpellHost(host))
			require.NoError(t, err)
			require.Equal(t, host, same)
		}
	})
}

func FuzzPolicy(f *testing.F) {
	for _, seed := range []string{
		`{"version":1}`, `{"version":2}`, `{"version":1,"allow":[null]}`, `{"version":1,"dns_servers":[" 192.0.2.53"]}`,
		`{"version":1,"allow":["B.test","*.a.test:443"],"deny":["10.0.0.0/8"],"internal_hosts":["domain=wiki"],"strict":true,"rate_limit":{"connections":5}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := egress.Decode(text)
		if err != nil {
			return
		}
		again, err := egress.Decode(policy.Encode())
		require.NoError(t, err)
		require.Equal(t, policy.Encode(), again.Encode())
		for _, compiled := range policy.MsbRules() {
			require.Regexp(t, oneRule, compiled)
		}
		for _, server := range policy.DNSServers {
			require.Regexp(t, `^([0-9.]+|\[[0-9a-f:.]+\]):\d+$`, server, "as msb will report it")
		}
	})
}
