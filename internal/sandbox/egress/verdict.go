package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Allows reports whether msb lets a guest open a TCP connection to host, a name or an address.
// It takes a name to resolve to a public address, or to a private one if it is an internal host.
func (p Policy) Allows(host string, port int64) (bool, error) {
	if port < 1 || port > lastPort {
		return false, fmt.Errorf("the port %d is not between 1 and 65535", port)
	}
	text := strings.TrimSpace(host)
	if text != "" && !strings.ContainsAny(text, ".:*") {
		text = singleLabel + text
	}
	connection, err := ParseRule(text)
	if err != nil {
		return false, err
	}
	if gatewaysIPv6.Contains(connection.network.Addr()) && connection.network.IsSingleIP() {
		connection.network, connection.group = netip.Prefix{}, groupHost
	}
	if connection.protocol != "" || !connection.ports.all() || connection.wildcard || (connection.name == "" && connection.group != groupHost && !connection.network.IsSingleIP()) {
		return false, fmt.Errorf("%q is not one host: give a name or an address, with no wildcard or port", host)
	}
	connection.protocol, connection.ports = tcp, portRange{int(port), int(port)}
	return p.admits(connection), nil
}

// Resolves reports whether msb looks up a result of HostName for the guest.
func (p Policy) Resolves(name string) bool {
	steps := p.steps()
	i := slices.IndexFunc(steps, func(s step) bool { return s.decidesLookup(Rule{name: name}) })
	return i >= 0 && steps[i].allow && !steps[i].international()
}

// IsInternal reports whether a result of HostName may resolve to a private address.
func (p Policy) IsInternal(name string) bool {
	return slices.ContainsFunc(p.InternalHosts, func(internal Rule) bool { return internal.coversName(Rule{name: name}) })
}

// admits follows msb: the name must resolve, and then the first rule for the connection decides.
func (p Policy) admits(connection Rule) bool {
	steps := slices.DeleteFunc(p.steps(), func(s step) bool { return s.allow && s.international() })
	firstAllows := func(matches func(Rule) bool) bool {
		i := slices.IndexFunc(steps, func(s step) bool { return matches(s.Rule) })
		return i >= 0 && steps[i].allow
	}
	if connection.name != "" && !firstAllows(func(r Rule) bool { return r.decidesLookup(connection) }) {
		return false
	}
	return firstAllows(func(r Rule) bool { return p.decidesConnection(r, connection) })
}

// decidesLookup reports whether r applies to the DNS query for other's name. A rule for the name
// does, whatever its ports.
func (r Rule) decidesLookup(other Rule) bool {
	query := Rule{protocol: udp, ports: portRange{dnsPort, dnsPort}}
	return other.name != "" && (r.coversName(other) || r.group == groupDNS || (r.group == groupAny && r.coversTraffic(query)))
}

func (p Policy) decidesConnection(r, connection Rule) bool {
	if connection.name == "" || r.group == "" {
		return r.covers(connection)
	}
	resolved := Rule{group: groupPublic, protocol: connection.protocol, ports: connection.ports}
	if slices.ContainsFunc(p.InternalHosts, func(internal Rule) bool { return internal.coversName(connection) }) {
		resolved.group = groupPrivate
	}
	return r.covers(resolved)
}

// denial is a deny rule that leaves nothing of wanted.
func (p Policy) denial(wanted Rule) (Rule, bool) {
	for _, deny := range p.Deny {
		if deny.decidesLookup(wanted) || p.decidesConnection(deny, wanted) {
			return deny, true
		}
	}
	return Rule{}, false
}

// Warnings names the rules that cannot do what they say.
func (p Policy) Warnings() []string {
	var warnings []string
	allowed := slices.Concat(p.Allow, p.InternalHosts)
	for _, rule := range allowed {
		if deny, denied := p.denial(rule); denied {
			warnings = append(warnings, fmt.Sprintf("The allowed %q can never match, because the denied %q wins. What is not allowed is denied already, so remove one of them.", rule, deny))
		}
		if rule.international() {
			warnings = append(warnings, fmt.Sprintf("The allowed %q can never match, because msb cannot tie an international name to its address. Allow its address and dns instead.", rule))
		}
		if len(rule.spelt()) == 0 {
			warnings = append(warnings, fmt.Sprintf("The allowed %q can never match, because that port is msb's own resolver. To let every name resolve, allow dns.", rule))
		}
		if rule.staysInGuest() {
			warnings = append(warnings, fmt.Sprintf("The allowed %q can never match, because the guest's loopback traffic stays in the guest. %s.", rule, rule.hostAdvice()))
		}
		if rule.isOtherAlias() || rule.coversName(Rule{name: hostAlias}) {
			warnings = append(warnings, fmt.Sprintf("The allowed %q does not open the host. %s.", rule, rule.hostAdvice()))
		}
	}
	for _, deny := range p.Deny {
		if deny.name != "" && (deny.protocol != "" || !deny.ports.all()) {
			warnings = append(warnings, fmt.Sprintf("The denied %q closes every port, because msb does not resolve a denied name. Allow only the ports that you want instead.", deny))
		}
	}
	return warnings
}
