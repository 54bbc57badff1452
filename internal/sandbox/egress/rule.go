// Package egress turns what a user allows and denies into the ordered rules that msb enforces,
// and predicts msb's verdict on a connection.
package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// The groups of addresses that msb knows.
const (
	groupAny       = "any"
	groupDNS       = "dns"
	groupHost      = "host"
	groupLinkLocal = "link-local"
	groupLoopback  = "loopback"
	groupMeta      = "meta"
	groupMulticast = "multicast"
	groupPrivate   = "private"
	groupPublic    = "public"
)

var groups = []string{groupAny, groupDNS, groupHost, groupLinkLocal, groupLoopback, groupMeta, groupMulticast, groupPrivate, groupPublic}

const (
	tcp  = "tcp"
	udp  = "udp"
	icmp = "icmp"

	dnsPort   = 53
	httpsPort = 443
	lastPort  = 65535
)

// Rule is a set of connections. Exactly one of group, name and network is set.
type Rule struct {
	group    string
	name     string
	wildcard bool // name and every name below it
	network  netip.Prefix
	protocol string // empty for all
	ports    portRange
}

// portRange is inclusive. Its zero value is every port, and traffic that has none.
type portRange struct{ first, last int }

func (p portRange) all() bool { return p == portRange{} }

func (p portRange) covers(other portRange) bool {
	return p.all() || (p.first <= other.first && other.last <= p.last)
}

func (p portRange) String() string {
	if p.first == p.last {
		return strconv.Itoa(p.first)
	}
	return fmt.Sprintf("%d-%d", p.first, p.last)
}

// ParseRule reads TARGET[:PROTOCOL][:PORT[-PORT]], or a spelling of another tool's that has one meaning.
func ParseRule(text string) (Rule, error) {
	rule, err := parseRule(strings.ToLower(strings.TrimSpace(text)))
	if err != nil && (strings.Contains(text, "@") || (isURL(text) && !bareURL().MatchString(strings.TrimSpace(text)))) {
		return Rule{}, fmt.Errorf("an entry %w", err) // A URL's login, path and query may each hold a secret.
	}
	if err != nil {
		return Rule{}, fmt.Errorf("%.300q %w", text, err)
	}
	return rule, nil
}

func parseRule(text string) (Rule, error) {
	switch {
	case text == "":
		return Rule{}, errors.New("is empty: name a host, or remove it")
	case strings.Contains(text, ","):
		return Rule{}, errors.New("holds a comma: make each host, and each port, an entry of its own")
	case strings.Contains(text, "@"):
		return Rule{}, errors.New("holds an @: give only the host, with no user or action before it")
	}
	text, err := respell(text)
	if err != nil {
		return Rule{}, err
	}
	target, qualifiers, err := splitRule(text)
	if err != nil {
		return Rule{}, err
	}
	rule, err := parseTarget(target)
	if err != nil {
		return Rule{}, err
	}
	if len(qualifiers) > 0 && slices.Contains([]string{tcp, udp, icmp, "any"}, qualifiers[0]) {
		rule.protocol, qualifiers = strings.TrimPrefix(qualifiers[0], "any"), qualifiers[1:]
	}
	if len(qualifiers) > 1 {
		return Rule{}, errors.New("is not of the form HOST[:PROTOCOL][:PORT], where PROTOCOL is tcp, udp or icmp. An IPv6 address with a port needs [brackets]")
	}
	if len(qualifiers) == 1 && qualifiers[0] != "*" {
		if rule.ports, err = parsePorts(qualifiers[0]); err != nil {
			return Rule{}, err
		}
	}
	switch {
	case rule.name == localhost:
		return Rule{}, errors.New("is the sandbox itself, which needs no rule. " + rule.hostAdvice())
	case rule.protocol == icmp && !rule.ports.all():
		return Rule{}, errors.New("gives a port to icmp, which has none: remove the port")
	case rule.group == groupDNS && (rule.protocol != "" || !rule.ports.all()):
		return Rule{}, errors.New("narrows the group dns, which takes no protocol or port: write dns alone")
	}
	return rule, nil
}

func splitRule(text string) (target string, qualifiers []string, err error) {
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		target, rest, closed := strings.Cut(inner, "]")
		parts := strings.Split(rest, ":")
		if !closed || parts[0] != "" || !strings.Contains(target, ":") {
			return "", nil, errors.New("misuses brackets: they go around an IPv6 address, as in [2001:db8::1]:443")
		}
		return target, parts[1:], nil
	}
	address, _, _ := strings.Cut(text, "/")
	if parsed, err := netip.ParseAddr(address); err == nil && parsed.Is6() {
		return text, nil, nil
	}
	parts := strings.Split(text, ":")
	return parts[0], parts[1:], nil
}

func parsePorts(text string) (portRange, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return portRange{}, fmt.Errorf("has a bad port or protocol %q: use a port from 1 to 65535, a rising range such as 8000-8099, or tcp, udp or icmp", text)
	}
	return portRange{int(first), int(last)}, nil
}

// String is the rule's one canonical spelling, which ParseRule reads back.
func (r Rule) String() string {
	text := r.target()
	if r.protocol != "" {
		text += ":" + r.protocol
	}
	if !r.ports.all() {
		text += ":" + r.ports.String()
	}
	return text
}

// target is spelt so that both ParseRule and msb read it.
func (r Rule) target() string {
	switch {
	case r.group != "":
		return r.group
	case r.wildcard:
		return "*." + r.name
	case r.name != "" && !strings.Contains(r.name, "."):
		return singleLabel + r.name
	case r.name != "":
		return r.name
	}
	text := r.network.String()
	if r.network.IsSingleIP() {
		text = r.network.Addr().String()
	}
	if r.network.Addr().Is6() {
		return "[" + text + "]"
	}
	return text
}

// MarshalText stores a rule as its canonical spelling.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText checks the form of a stored rule. It does not ask the public suffix list, because a
// later list must not refuse a policy that is in force.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

func (r Rule) coversName(other Rule) bool {
	if r.name == "" || other.name == "" {
		return false
	}
	if r.wildcard {
		return other.name == r.name || strings.HasSuffix(other.name, "."+r.name)
	}
	return other.name == r.name && !other.wildcard
}

func (r Rule) coversTraffic(other Rule) bool {
	return (r.protocol == "" || r.protocol == other.protocol) && r.ports.covers(other.ports)
}

// covers reports whether every connection of other is one of r's, wherever names resolve to.
func (r Rule) covers(other Rule) bool {
	switch {
	case !r.coversTraffic(other):
		return false
	case r.group != "" && other.network.IsValid():
		return r.group == groupAny || r.group == groupOf(other.network)
	case r.group != "":
		return r.group == groupAny || r.group == other.group
	case r.network.IsValid() && other.group == groupHost:
		// A guest's gateway is near the start of its range. Only a denial gets this far: see hostGuard.
		return r.network.Contains(firstGateway) && !r.network.IsSingleIP()
	case r.network.IsValid():
		return other.network.IsValid() && r.network.Bits() <= other.network.Bits() && r.network.Contains(other.network.Addr())
	}
	return r.coversName(other)
}
