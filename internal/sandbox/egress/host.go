package egress

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// hostAlias is the guest's name for the machine that it runs on.
const hostAlias = "host.microsandbox.internal"

var (
	// msb gives each guest a gateway in these ranges, and sends what is addressed to it to the host's loopback.
	gatewaysIPv4 = netip.MustParsePrefix("172.16.0.0/12")
	gatewaysIPv6 = netip.MustParsePrefix("fd42:6d73:62::/48")
	firstGateway = netip.MustParseAddr("172.16.0.1")

	// ownAddresses mean the host once msb connects to them, and the guest's root can route them there.
	ownAddresses = []Rule{
		{network: netip.MustParsePrefix("127.0.0.0/8")}, {network: netip.MustParsePrefix("::1/128")},
		{network: netip.MustParsePrefix("0.0.0.0/32")}, {network: netip.MustParsePrefix("::/128")},
	}

	// otherAliases are what other programs call the host.
	otherAliases = []string{"host.docker.internal", "gateway.docker.internal", "host.containers.internal", "host.lima.internal", "host.orb.internal"}
)

// hostGuard is the denials that keep a wide rule from opening the host, which only the group host
// may do. They leave out what that group allows, so they hold in any order with the allows.
func (p Policy) hostGuard() (denials []Rule) {
	opens := func(network netip.Prefix) bool {
		return slices.ContainsFunc(p.Allow, func(r Rule) bool {
			return r.group == groupAny || r.network.Overlaps(network) || (r.group == groupLoopback && network.Addr().IsLoopback())
		})
	}
	for _, own := range ownAddresses {
		if opens(own.network) {
			denials = append(denials, own)
		}
	}
	if opens(gatewaysIPv4) || opens(gatewaysIPv6) {
		denials = append(denials, p.closedOnHost()...)
	}
	return denials
}

// closedOnHost is all traffic to the host that no rule for the group host allows.
func (p Policy) closedOnHost() (closed []Rule) {
	open := slices.DeleteFunc(slices.Clone(p.Allow), func(r Rule) bool { return r.group != groupHost })
	if len(open) == 0 {
		return []Rule{{group: groupHost}}
	}
	slices.SortFunc(open, func(a, b Rule) int { return a.ports.first - b.ports.first })
	for _, protocol := range []string{tcp, udp} {
		next := 1
		closeUpTo := func(last int) {
			if next <= last {
				closed = append(closed, Rule{group: groupHost, protocol: protocol, ports: portRange{next, last}})
			}
		}
		for _, r := range open {
			if ports := cmp.Or(r.ports, portRange{1, lastPort}); cmp.Or(r.protocol, protocol) == protocol {
				closeUpTo(ports.first - 1)
				next = max(next, ports.last+1)
			}
		}
		closeUpTo(lastPort)
	}
	if pings := (Rule{group: groupHost, protocol: icmp}); !slices.ContainsFunc(open, func(r Rule) bool { return r.covers(pings) }) {
		closed = append(closed, pings)
	}
	return closed
}

// hostAdvice is for a rule that meant the host, and names it otherwise.
func (r Rule) hostAdvice() string {
	return fmt.Sprintf("To reach the machine that the sandbox runs on, write %s, and connect to %s", Rule{group: groupHost, protocol: r.protocol, ports: r.ports}, hostAlias)
}

func (r Rule) isOtherAlias() bool {
	return slices.Contains(otherAliases, r.name) || strings.HasSuffix(r.name, ".localhost")
}

// staysInGuest reports whether r is for addresses that mean the guest itself there.
func (r Rule) staysInGuest() bool {
	unspecified := r.network.IsSingleIP() && r.network.Addr().IsUnspecified()
	return r.group == groupLoopback || unspecified || (r.network.IsValid() && groupOf(r.network) == groupLoopback)
}

// OpensHost reports whether the policy has the rule host.
func (p Policy) OpensHost() bool {
	return slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.group == groupHost })
}
