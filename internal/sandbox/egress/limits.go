package egress

import "github.com/msb-terraform/terraform-provider-msb/internal/strict"

// MaxRules counts allow, deny and internal_hosts together, with those of included policies.
const MaxRules = 5000

const (
	maxIncludes     = 100
	maxCertificates = 500
	maxDNSServers   = 16
	// MaxEncoded holds the most rules and certificates at their longest.
	MaxEncoded = 4 << 20
)

// Rules is the number that MaxRules limits.
func (p Policy) Rules() int { return len(p.Allow) + len(p.Deny) + len(p.InternalHosts) }

// sizes are those of a Config or of a Policy.
type sizes struct{ allow, deny, internal, includes, certificates, dnsServers int }

func (c Config) sizes() sizes {
	return sizes{len(c.Allow), len(c.Deny), len(c.InternalHosts), len(c.Include), len(c.UpstreamCAs), len(c.DNSServers)}
}

func (p Policy) sizes() sizes {
	return sizes{len(p.Allow), len(p.Deny), len(p.InternalHosts), 0, len(p.UpstreamCAs), len(p.DNSServers)}
}

func (s sizes) check() (problems strict.Problems) {
	longest := strict.Path("allow")
	switch {
	case s.deny > max(s.allow, s.internal):
		longest = "deny"
	case s.internal > s.allow:
		longest = "internal_hosts"
	}
	limit := func(at strict.Path, count, most int, what, fix string) {
		if count > most {
			problems.Addf(at, "the policy has %d %s, and the limit is %d: %s", count, what, most, fix)
		}
	}
	limit(longest, s.allow+s.deny+s.internal, MaxRules, "rules", "cover several with one wildcard or CIDR")
	limit("include", s.includes, maxIncludes, "included policies", "merge some of them")
	limit("upstream_ca_certs", s.certificates, maxCertificates, "certificates", "give only the authorities that msb does not trust already")
	limit("dns_servers", s.dnsServers, maxDNSServers, "DNS servers", "keep the first few")
	return problems
}
