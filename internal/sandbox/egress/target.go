package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// singleLabel marks a host name without a dot, which could otherwise be a misspelt group.
const singleLabel = "domain="

const localhost = "localhost"

var (
	toASCII     = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())
	namePattern = lexical.Pattern(`^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?(\.[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?)*$`)
	// Resolvers read such a name as an address, in ways that differ between them.
	endsInNumber = lexical.Pattern(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

func parseTarget(text string) (Rule, error) {
	if text == "*" || text == "**" {
		return Rule{group: groupPublic}, nil
	}
	if slices.Contains(groups, text) {
		return Rule{group: text}, nil
	}
	if _, err := netip.ParseAddr(text); err == nil || strings.ContainsAny(text, "/:") {
		network, err := parseNetwork(text)
		return Rule{network: network}, err
	}
	text, explicit := strings.CutPrefix(text, singleLabel)
	text, wildcard := strings.CutPrefix(text, "*.")
	name, err := parseName(text)
	switch {
	case err != nil:
		return Rule{}, err
	case name == hostAlias && !wildcard:
		return Rule{group: groupHost}, nil
	case strings.Contains(name, "."):
	case wildcard:
		return Rule{}, errors.New("covers a whole top-level domain: name a domain, as in *.example.com, or write * for the public internet")
	case !explicit && strings.Contains(presetsText, "\n"+name+" "): // the presets are parsed by this function, so it cannot ask them
		return Rule{}, errors.New("is the name of a preset: put it in presets")
	case !explicit && name != localhost:
		return Rule{}, fmt.Errorf("is neither a host name with a dot nor a group. For a host of one label write %s%s. %s", singleLabel, name, strict.Suggest(name, groups))
	}
	return Rule{name: name, wildcard: wildcard}, nil
}

func parseName(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", errors.New("has a misplaced *: a wildcard is one leading label, as in *.example.com, and covers every depth")
	}
	name, err := toASCII.ToASCII(text)
	name = strings.TrimSuffix(name, ".")
	switch {
	case err != nil || len(name) > 253 || !namePattern().MatchString(name):
		return "", errors.New("is not a host name: use letters, digits and hyphens, in labels of 1 to 63 that dots separate")
	case endsInNumber().MatchString(name):
		return "", errors.New("is not a valid address: write four numbers from 0 to 255 with no leading zeros")
	}
	return name, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil && address.Zone() == "" {
		network, err = netip.PrefixFrom(address, address.BitLen()), nil
	}
	switch {
	case err != nil:
		return network, errors.New("is not a host, an address or a CIDR: a rule has no path or zone, and a CIDR looks like 192.0.2.0/24")
	case network != network.Masked():
		return network, fmt.Errorf("has bits set beyond its prefix: write %s for the network, or %s for the one address", network.Masked(), network.Addr())
	case network.Addr().Is4In6():
		// msb compares such addresses in their IPv4 form.
		return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96), nil
	}
	return network, nil
}

// checkNotPublicSuffix refuses what *.com is refused for, where the registry's part has two labels.
func checkNotPublicSuffix(rule Rule) error {
	if suffix, icann := publicsuffix.PublicSuffix(rule.name); rule.wildcard && icann && suffix == rule.name {
		return fmt.Errorf("%q covers every domain that anyone registers under %s: name a domain, as in *.example.%[2]s", rule, suffix)
	}
	return nil
}

// groupRanges are in the order in which msb classifies an address. What is left is public.
var groupRanges = []struct{ group, network string }{
	{"", "0.0.0.0/32"}, {"", "::/128"},
	{groupMeta, "169.254.169.254/32"},
	{groupLoopback, "127.0.0.0/8"}, {groupLoopback, "::1/128"},
	{groupPrivate, "10.0.0.0/8"}, {groupPrivate, "172.16.0.0/12"}, {groupPrivate, "192.168.0.0/16"},
	{groupPrivate, "100.64.0.0/10"}, {groupPrivate, "fc00::/7"},
	{groupLinkLocal, "169.254.0.0/16"}, {groupLinkLocal, "fe80::/10"},
	{groupMulticast, "224.0.0.0/4"}, {groupMulticast, "ff00::/8"},
}

// groupOf is the group that all of network is in, or empty if there is no such group.
func groupOf(network netip.Prefix) string {
	for _, known := range groupRanges {
		if members := netip.MustParsePrefix(known.network); members.Overlaps(network) {
			if members.Bits() > network.Bits() {
				return ""
			}
			return known.group
		}
	}
	return groupPublic
}

// SpellHost turns a result of ParseHost back into what that reads.
func SpellHost(host string) string {
	if strings.ContainsAny(host, ".*=:") {
		return host
	}
	return singleLabel + host
}

// CoversHost reports whether one of patterns stands for all that host does. All are results of ParseHost.
func CoversHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return nameRule(pattern).coversName(nameRule(host)) })
}

func nameRule(host string) Rule {
	name, wildcard := strings.CutPrefix(host, "*.")
	return Rule{name: name, wildcard: wildcard}
}

// ParseHost reads a host name or a wildcard that has no port or protocol, as a secret's hosts are.
func ParseHost(text string) (string, error) {
	rule, err := ParseRule(text)
	if rule.group == groupHost {
		rule.group, rule.name = "", hostAlias
	}
	if isHTTPS := strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "https://"); isHTTPS && rule.ports.first == httpsPort {
		rule.protocol, rule.ports = "", portRange{}
	}
	switch {
	case err != nil:
		return "", err
	case rule.name == "":
		return "", fmt.Errorf("%q is not a host name: msb checks a secret's destination by its TLS name, so give one, as in api.example.com or *.example.com", text)
	case rule.international():
		return "", fmt.Errorf("%q is an international name, which msb cannot match in an HTTPS connection: use another name of that host", text)
	case rule.protocol != "" || !rule.ports.all():
		return "", fmt.Errorf("%q has a port or protocol: give only the host. Secrets travel over HTTPS on port 443", text)
	}
	return strings.TrimPrefix(rule.target(), singleLabel), checkNotPublicSuffix(rule)
}
