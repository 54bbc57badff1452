package egress_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

const hostAlias = "host.microsandbox.internal"

func allows(t *testing.T, p egress.Policy, host string, port int64) bool {
	allowed, err := p.Allows(host, port)
	require.NoError(t, err)
	return allowed
}

func TestOnlyTheGroupHostOpensTheHost(t *testing.T) {
	for _, wide := range []string{"172.16.0.0/12", "172.16.0.5", "172.16.0.0/24:tcp:80", "0.0.0.0/0", "::ffff:172.16.0.0/108", "fc00::/7", "fd42:6d73:62:1::1", "::/0", "any"} {
		p := policy(t, egress.Config{Allow: []string{wide}})
		rules := strings.Join(p.MsbRules(), " ")
		assert.Regexp(t, `^(deny@\S+ )*deny@host:any:1-52 deny@host:any:54-65535 deny@host:icmpv4 deny@host:icmpv6 allow@`, rules, wide)
		withPort := policy(t, egress.Config{Allow: []string{wide, "host:tcp:11434"}})
		for _, name := range []string{hostAlias, "fd42:6d73:62:1::1"} {
			assert.False(t, allows(t, p, name, 80), wide)
			assert.False(t, allows(t, withPort, name, 80), wide)
			assert.True(t, allows(t, withPort, name, 11434), wide)
		}
		for _, own := range []string{"127.0.0.1", "::1", "0.0.0.0", "::"} {
			assert.False(t, allows(t, p, own, 80), "%s with %s", own, wide)
		}
	}
	assert.True(t, allows(t, policy(t, egress.Config{Allow: []string{"172.16.0.0/12"}}), "172.20.1.1", 80), "the rest of the range stays open")
	assert.Equal(t, []string{"allow@10.0.0.0/8", "allow@private"}, policy(t, egress.Config{Allow: []string{"private", "10.0.0.0/8"}}).MsbRules(), "a policy that never opened the host keeps its VM")
	assert.Equal(t, []string{
		"deny@host:tcp:1-52", "deny@host:tcp:54-79", "deny@host:tcp:91-65535", "deny@host:udp:1-52", "deny@host:udp:54-79", "deny@host:udp:86-65535",
		"allow@172.16.0.0/12", "allow@host:any:80-85", "allow@host:icmpv4", "allow@host:icmpv6", "allow@host:tcp:82-90",
	}, policy(t, egress.Config{Allow: []string{"172.16.0.0/12", "host:tcp:82-90", "host:80-85", "host:icmp"}}).MsbRules())

	denied := policy(t, egress.Config{Allow: []string{"host:80"}, Deny: []string{"172.16.0.0/12"}})
	assert.False(t, allows(t, denied, hostAlias, 80), "deny wins")
	assert.Len(t, denied.Warnings(), 1)
}

func TestTheHostsNames(t *testing.T) {
	wanted := policy(t, egress.Config{Allow: []string{"host:11434"}})
	assert.Equal(t, wanted, policy(t, egress.Config{Allow: []string{"Host.Microsandbox.Internal.:11434"}}))
	assert.Equal(t, wanted, policy(t, egress.Config{InternalHosts: []string{hostAlias + ":11434"}}))
	stored, err := egress.Decode(`{"version":1,"allow":["` + hostAlias + `:11434"]}`)
	require.NoError(t, err)
	assert.Equal(t, wanted, stored)

	const advice = "write host:11434, and connect to " + hostAlias
	_, problems := egress.Config{Allow: []string{"localhost:11434"}}.Policy()
	assert.ErrorContains(t, problems.Err(), advice)
	for _, name := range []string{"host.docker.internal", "host.containers.internal", "app.localhost", "127.0.0.1", "[::1]", "*.microsandbox.internal"} {
		p := policy(t, egress.Config{Allow: []string{name + ":11434"}})
		assert.Contains(t, strings.Join(p.Warnings(), " "), advice, name)
		assert.False(t, allows(t, p, hostAlias, 11434), name)
	}
}
