package egress

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Mode is how much of a connection msb checks against a rule for a name.
type Mode int

const (
	// Strict has msb intercept HTTPS and check the host of each request. A name opens no other protocol.
	Strict Mode = iota
	// Lax lets anything through to the addresses that an allowed name has resolved to.
	Lax
	// earlierStrict is only in the records of VMs that 0.2.0 or older made. It is msb's strict mode with no rules of ours.
	earlierStrict
)

const (
	sshPort = 22
	// maxLoggedNames bounds the names that get two more rules each, so that the largest policy fits msb's command line.
	maxLoggedNames = 200
)

// otherProtocols are the ports of well-known services that do not speak HTTP. msb's strict mode lets
// a client through unchecked if it speaks first, so a name never opens these.
var otherProtocols = map[int]string{
	sshPort: "SSH", 25: "SMTP", 465: "SMTP", 587: "SMTP", 1433: "SQL Server", 3306: "MySQL", 5432: "PostgreSQL",
	6379: "Redis", 9418: "git's own protocol", 27017: "MongoDB",
}

var closedPorts = slices.Sorted(maps.Keys(otherProtocols))

// ClosedToNames reports whether, in strict mode, only a rule for an address or a group opens port.
func ClosedToNames(port int) bool { return otherProtocols[port] != "" }

// uncheckable names the traffic of a rule for a name, if msb can check none of it.
func (r Rule) uncheckable() string {
	switch {
	case r.name == "":
		return ""
	case r.protocol != "" && r.protocol != tcp:
		return strings.ToUpper(r.protocol)
	case r.ports.first == r.ports.last:
		return otherProtocols[r.ports.first]
	}
	return ""
}

// checkStrict refuses an allow that opens nothing in strict mode.
func (r Rule) checkStrict() error {
	traffic := r.uncheckable()
	if traffic == "" {
		return nil
	}
	byAddress := Rule{group: "ADDRESS", protocol: cmp.Or(r.protocol, tcp), ports: r.ports}
	var forGit string
	if traffic == otherProtocols[sshPort] {
		forGit = ". git needs no such rule for the host of an msb_secret, because its SSH remotes then go over HTTPS"
	}
	return fmt.Errorf("%q cannot work in strict mode, because %s carries no host name for msb to check. "+
		"Write %q in its place, so that the name resolves, and add %q to allow with the server's address or CIDR. "+
		"Or set strict = false in this policy and in each that it includes, which lets the guest reach other sites at an allowed name's address%s",
		r, traffic, r.target(), byAddress, forGit)
}

// CheckRules refuses a policy that has an allow which its mode rules out.
func (p Policy) CheckRules() error {
	for _, rule := range slices.Concat(p.Allow, p.InternalHosts) {
		if err := rule.checkStrict(); err != nil && p.Mode == Strict {
			return err
		}
	}
	return nil
}

// InterceptsTLS reports whether the policy alone has msb open the guest's HTTPS connections.
func (p Policy) InterceptsTLS() bool { return p.Mode != Lax || len(p.UpstreamCAs) > 0 }

// OtherHTTPSPorts are those beside 443 on which msb must intercept TLS, since strict mode refuses the TLS that it does not intercept.
func (p Policy) OtherHTTPSPorts() []int {
	if p.Mode != Strict {
		return nil
	}
	ports := slices.Clone(p.HTTPSPorts)
	for _, rule := range slices.Concat(p.Allow, p.InternalHosts) {
		if port := rule.ports.first; rule.name != "" && port == rule.ports.last && isUsualHTTPSPort(port) {
			ports = append(ports, port)
		}
	}
	ports = slices.DeleteFunc(ports, func(port int) bool { return port == httpsPort })
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}

func isUsualHTTPSPort(port int) bool { return port%1000 == httpsPort }

// urlHTTPSPorts are the unusual ports that https and wss URLs give to names.
func urlHTTPSPorts(entries []string) (ports []int) {
	for _, text := range entries {
		scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://")
		if scheme != "https" && scheme != "wss" {
			continue
		}
		if rule, err := ParseRule(text); err == nil && rule.name != "" && !rule.ports.all() && !isUsualHTTPSPort(rule.ports.first) {
			ports = append(ports, rule.ports.first)
		}
	}
	return ports
}

// overTCP leaves a strict policy's names only TCP. Before 0.8.2, msb lets UDP through to a name's address unchecked.
func overTCP(names []Rule) (rules []Rule) {
	for _, rule := range names {
		if rule.uncheckable() == "" {
			rule.protocol = tcp
			rules = append(rules, rule)
		}
	}
	return rules
}

func (r Rule) hasPort(port int) bool { return r.ports.covers(portRange{port, port}) }

func (r Rule) onPorts(first, last int) Rule {
	r.ports = portRange{first, last}
	return r
}

// nameSteps allows names. In strict mode it first closes what a name must not open.
func (p Policy) nameSteps(names []Rule) (steps []step) {
	if p.Mode != Strict {
		for _, rule := range names {
			steps = append(steps, step{allow: true, Rule: rule})
		}
		return steps
	}
	names = overTCP(names)
	// Whoever can register a name below a wildcard chooses its address.
	if slices.ContainsFunc(names, func(r Rule) bool { return r.wildcard }) {
		for _, service := range publicMetadata {
			steps = append(steps, step{ofMode: true, Rule: service})
		}
	}
	logsSSH := len(names) <= maxLoggedNames
	for _, port := range closedPorts {
		if (port != sshPort || !logsSSH) && slices.ContainsFunc(names, func(r Rule) bool { return r.hasPort(port) }) {
			steps = append(steps, step{ofMode: true, Rule: Rule{group: groupAny, protocol: tcp}.onPorts(port, port)})
		}
	}
	for _, rule := range names {
		// msb logs a refusal only if a name's denial comes before an allow that matches too. The first
		// rule for a name decides its lookups, so an allow of other ports leads.
		if logsSSH && rule.hasPort(sshPort) {
			steps = append(steps, step{allow: true, Rule: rule.withoutClosedPorts()[0]}, step{ofMode: true, Rule: rule.onPorts(sshPort, sshPort)})
		}
		steps = append(steps, step{allow: true, Rule: rule})
	}
	return steps
}

// withoutClosedPorts splits r around the ports of other protocols.
func (r Rule) withoutClosedPorts() (parts []Rule) {
	rest := cmp.Or(r.ports, portRange{1, lastPort})
	for _, port := range closedPorts {
		if r.hasPort(port) {
			if rest.first < port {
				parts = append(parts, r.onPorts(rest.first, port-1))
			}
			rest.first = port + 1
		}
	}
	if rest.first <= rest.last {
		parts = append(parts, r.onPorts(rest.first, rest.last))
	}
	return parts
}
