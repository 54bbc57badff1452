package egress_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func TestAPolicyIsStrictUnlessItSaysNot(t *testing.T) {
	for text, wanted := range map[string]egress.Mode{
		`{"version":1}`: egress.Strict, `{"version":1,"strict":true}`: egress.Strict, `{"version":1,"strict":null}`: egress.Strict, `{"version":1,"strict":false}`: egress.Lax,
	} {
		p, err := egress.Decode(text)
		require.NoError(t, err)
		assert.Equal(t, wanted, p.Mode, text)
		assert.Equal(t, wanted == egress.Strict, p.InterceptsTLS(), text)
	}
	assert.Equal(t, egress.Strict, egress.Policy{}.Mode)
	assert.Equal(t, egress.Policy{}, policy(t, egress.Config{}))
	assert.JSONEq(t, `{"version":1,"strict":false}`, policy(t, egress.Config{Strict: new(false)}).Encode())
}

func TestOneStrictPolicyMakesAnIncludeStrict(t *testing.T) {
	strict, lax := egress.Policy{}.Encode(), policy(t, egress.Config{Strict: new(false), Allow: []string{"a.test:22"}}).Encode()
	assert.Equal(t, egress.Lax, policy(t, egress.Config{Strict: new(false), Include: []string{lax}}).Mode)

	overruled := egress.Config{Strict: new(false), Include: []string{strict}}
	assert.Equal(t, egress.Strict, policy(t, overruled).Mode)
	assert.Contains(t, strings.Join(overruled.Warnings(policy(t, overruled)), " "), "strict = false has no effect")

	for _, config := range []egress.Config{{Include: []string{lax}}, {Strict: new(false), Include: []string{lax, strict}}} {
		_, problems := config.Policy()
		assert.ErrorContains(t, problems.Err(), `include: the included rule "a.test:22" cannot work in strict mode`)
	}
}

func TestARuleThatStrictModeCannotCheckSaysWhatToWrite(t *testing.T) {
	for written, wanted := range map[string]string{
		"github.com:22":    `SSH carries no host name for msb to check. Write "github.com" in its place, so that the name resolves, and add "ADDRESS:tcp:22"`,
		"ssh://github.com": "its SSH remotes then go over HTTPS", "git://a.test": "git's own", "*.db.test:tcp:5432": `Write "*.db.test"`, "a.test:udp": `"ADDRESS:udp"`, "a.test:443/udp": "UDP", "a.test:icmp": "ICMP",
	} {
		for _, config := range []egress.Config{{Allow: []string{written}}, {InternalHosts: []string{written}}} {
			_, problems := config.Policy()
			assert.ErrorContains(t, problems.Err(), wanted)
			assert.ErrorContains(t, problems.Err(), "strict = false")

			config.Strict = new(false)
			p := policy(t, config)
			require.NoError(t, p.CheckRules())
			p.Mode = egress.Strict
			assert.ErrorContains(t, p.CheckRules(), wanted)
			assert.NotContains(t, strings.Join(p.MsbRules(), " "), "allow@")
		}
	}
	advised := policy(t, egress.Config{Allow: []string{"github.com", "192.0.2.0/24:tcp:22", "host:22", "*:udp:123"}, Deny: []string{"a.test:22"}})
	assert.True(t, allows(t, advised, "192.0.2.1", 22))
	assert.True(t, allows(t, advised, hostAlias, 22))
}

func TestAStrictNameOpensOnlyWhatCanBeHTTP(t *testing.T) {
	assert.Equal(t, []string{"allow@a.test:tcp:443"}, policy(t, egress.Config{Allow: []string{"a.test:443"}}).MsbRules(), "no QUIC")
	assert.Equal(t, []string{"deny@any:tcp:25", "allow@a.test:tcp:23-24", "deny@a.test:tcp:22", "allow@a.test:tcp:22-30"},
		policy(t, egress.Config{Allow: []string{"a.test:22-30"}}).MsbRules())
	assert.Equal(t, []string{"deny@168.63.129.16", "deny@192.0.0.192", "allow@*.a.test:tcp:80"}, policy(t, egress.Config{Allow: []string{"*.a.test:80"}}).MsbRules(),
		"msb counts these metadata services as public")

	many := []string{"a.test"}
	for i := range 300 {
		many = append(many, fmt.Sprintf("n%d.test", i))
	}
	for _, config := range []egress.Config{{Allow: many[:1]}, {InternalHosts: []string{"*.a.test"}}, {Allow: many}} {
		strict := policy(t, config)
		config.Strict = new(false)
		for port, wanted := range map[int64]bool{22: false, 25: false, 5432: false, 9418: false, 21: true, 80: true, 443: true, 8080: true} {
			assert.Equal(t, wanted, allows(t, strict, "a.test", port), port)
			assert.True(t, allows(t, policy(t, config), "a.test", port), port)
		}
		for _, rule := range strict.MsbRules() {
			assert.True(t, strings.HasPrefix(rule, "deny@") || strings.Contains(rule, ":tcp"), rule)
		}
	}
	assert.Less(t, len(policy(t, egress.Config{Allow: many}).MsbRules()), len(many)+20)
}

func TestHTTPSOnAnotherPortIsIntercepted(t *testing.T) {
	config := egress.Config{
		Allow:         []string{"https://a.test", "b.test:8443", "HTTPS://c.test:5000", "http://d.test:8080", "192.0.2.1:6443", "https://192.0.2.1:7000", "e.test:9000-9999"},
		InternalHosts: []string{"wss://f.test:8081"},
	}
	p, err := egress.Decode(policy(t, egress.Config{Include: []string{policy(t, config).Encode()}}).Encode())
	require.NoError(t, err)
	assert.Equal(t, []int{5000, 8081, 8443}, p.OtherHTTPSPorts())
	_, omitted := p.NetConf()
	assert.Contains(t, strings.Join(omitted, " "), "ports other than 443")

	config.Strict = new(false)
	assert.Empty(t, policy(t, config).OtherHTTPSPorts())
	assert.Equal(t, "https://a.test:5000", egress.SuggestURL("https://a.test:5000/v2/").Entry)
	assert.Zero(t, egress.SuggestURL("https://a.test:22"))
}

func TestTheFileOfAStrictPolicy(t *testing.T) {
	file, omitted := policy(t, egress.Config{Allow: []string{"a.test:20-80", "b.test:443", "192.0.2.1:22"}}).NetConf()
	assert.Empty(t, omitted)
	assert.YAMLEq(t, `{policy: none, strict: true, tls: {enabled: true},
allow: ["192.0.2.1:any:22", "a.test:tcp:20-21", "a.test:tcp:23-24", "a.test:tcp:26-80", "b.test:tcp:443"]}`, string(file))

	file, _ = policy(t, egress.Config{Allow: []string{"a.test"}, Strict: new(false)}).NetConf()
	assert.YAMLEq(t, `{policy: none, strict: false, allow: [a.test]}`, string(file), "msb 0.7.3 is strict unless it is told")
}

func TestARecordKeepsTheRulesThatItsVMWasGiven(t *testing.T) {
	now := policy(t, egress.Config{Allow: []string{"a.test:443"}})
	for record, wanted := range map[string]struct {
		rule, change string
		intercepts   bool
	}{
		`{"allow":["a.test:443"]}`:                                {"allow@a.test:any:443", "strict becomes true", false},
		`{"allow":["a.test:443"],"strict":true}`:                  {"allow@a.test:any:443", "names open only HTTP and HTTPS", true},
		`{"allow":["a.test:443"],"strict":true,"http_only":true}`: {"allow@a.test:tcp:443", "", true},
	} {
		var p egress.Policy
		require.NoError(t, json.Unmarshal([]byte(record), &p))
		assert.Equal(t, []string{wanted.rule}, p.MsbRules())
		assert.Equal(t, wanted.intercepts, p.InterceptsTLS())
		assert.Equal(t, wanted.change, strings.Join(now.Changes(p), ", "))
		again, err := json.Marshal(p)
		require.NoError(t, err)
		assert.Equal(t, record, string(again))
	}
}
