package egress

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// step is one of msb's rules. The first that matches decides, and no match is a denial.
type step struct {
	allow bool
	Rule
	// ofMode marks a denial that only narrows the names of a strict policy.
	ofMode bool
}

// publicMetadata are the metadata services of Azure and Oracle Cloud, which msb counts as public.
var publicMetadata = []Rule{{network: netip.MustParsePrefix("168.63.129.16/32")}, {network: netip.MustParsePrefix("192.0.0.192/32")}}

// steps puts the policy in the order that gives it its meaning in msb.
func (p Policy) steps() []step {
	var steps []step
	add := func(allow bool, rules ...Rule) {
		for _, rule := range rules {
			steps = append(steps, step{allow: allow, Rule: rule})
		}
	}
	names := slices.DeleteFunc(slices.Clone(p.Allow), func(r Rule) bool { return r.name == "" })
	public := slices.DeleteFunc(slices.Clone(p.Allow), func(r Rule) bool { return r.group != groupPublic })
	addresses := slices.DeleteFunc(slices.Clone(p.Allow), func(r Rule) bool { return r.name != "" || r.group == groupPublic })

	add(false, p.Deny...)
	add(false, p.hostGuard()...)
	add(true, addresses...)
	if len(public) > 0 {
		add(false, publicMetadata...)
		add(true, public...)
	}
	if len(public) > 0 || slices.ContainsFunc(addresses, func(r Rule) bool { return r.group == groupAny }) {
		add(true, Rule{group: groupDNS})
	}
	// Internal hosts need msb's filter on DNS answers off, and it has one switch for all names.
	// These denials do the filter's work for the other names.
	if len(p.InternalHosts) > 0 {
		add(false, Rule{group: groupMeta}, Rule{group: groupLinkLocal}, Rule{group: groupLoopback}, Rule{group: groupMulticast}, Rule{group: groupHost})
		steps = append(steps, p.nameSteps(p.InternalHosts)...)
		add(false, Rule{group: groupPrivate})
	}
	return append(steps, p.nameSteps(names)...)
}

// MsbRules are the values for msb's --net-rule, in order. They assume that the default is deny.
func (p Policy) MsbRules() []string { return msbRules(p.steps()) }

// RulesWithoutMode leaves out the denials that come with a name in strict mode. They take away nothing that another rule gave.
func (p Policy) RulesWithoutMode() []string {
	return msbRules(slices.DeleteFunc(p.steps(), func(s step) bool { return s.ofMode }))
}

func msbRules(steps []step) (rules []string) {
	for _, s := range steps {
		action := "deny@"
		if s.allow {
			action = "allow@"
		}
		for _, destination := range s.destinations() {
			rules = append(rules, action+destination)
		}
	}
	return rules
}

// destinations are the step's rules in msb, each as TARGET[:PROTOCOL[:PORTS]].
func (s step) destinations() []string {
	if s.allow || !s.international() {
		return s.spelt()
	}
	readable := s.Rule
	readable.name, _ = idna.Punycode.ToUnicode(s.name) // parseName has checked it
	return append(s.spelt(), readable.spelt()...)
}

// international marks a name that msb knows by its Unicode form in DNS, and by its ASCII form in
// a connection. So a denial needs both, and an allow, which must match in both places, never does.
func (r Rule) international() bool { return strings.Contains("."+r.name, ".xn--") }

func (r Rule) spelt() []string {
	pings := []string{r.target() + ":icmpv4", r.target() + ":icmpv6"}
	onPorts := func(ports portRange) string {
		return r.target() + ":" + cmp.Or(r.protocol, "any") + ":" + ports.String()
	}
	switch {
	case r.protocol == icmp:
		return pings
	case r.group == groupHost:
		// To msb, port 53 of the host is its resolver. Left in, denying the host would stop every
		// name from resolving, and allowing it would let every name resolve.
		var destinations []string
		ports := cmp.Or(r.ports, portRange{1, lastPort})
		for _, part := range []portRange{{ports.first, min(ports.last, dnsPort-1)}, {max(ports.first, dnsPort+1), ports.last}} {
			if part.first <= part.last {
				destinations = append(destinations, onPorts(part))
			}
		}
		if r.protocol == "" && r.ports.all() {
			destinations = append(destinations, pings...)
		}
		return destinations
	case !r.ports.all():
		return []string{onPorts(r.ports)}
	}
	return []string{r.String()}
}
