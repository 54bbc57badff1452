package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const formatVersion = 1

// Policy is what a sandbox may reach. Its zero value is strict, and allows nothing.
type Policy struct {
	Allow         []Rule   `json:"allow,omitempty"`
	Deny          []Rule   `json:"deny,omitempty"`
	InternalHosts []Rule   `json:"internal_hosts,omitempty"`
	DNSServers    []string `json:"dns_servers,omitempty"`
	UpstreamCAs   []string `json:"upstream_ca_certs,omitempty"`
	TrustHostCAs  bool     `json:"trust_host_cas,omitempty"`
	Limits        Limits   `json:"rate_limit,omitzero"`
	// HTTPSPorts are those that a URL has named, and that isUsualHTTPSPort would miss.
	HTTPSPorts []int `json:"https_ports,omitempty"`
	Mode       Mode  `json:"-"`
}

// Limits are per second, except for Connections. Zero is no limit.
type Limits struct {
	UploadBytes     int64 `json:"upload_bytes,omitempty"`
	DownloadBytes   int64 `json:"download_bytes,omitempty"`
	UploadPackets   int64 `json:"upload_packets,omitempty"`
	DownloadPackets int64 `json:"download_packets,omitempty"`
	Connections     int64 `json:"connections,omitempty"`
}

type document struct {
	Version int `json:"version"`
	fields
	// Strict is true unless it is given.
	Strict *bool `json:"strict,omitempty"`
}

// Encode is the policy as versioned JSON. Equal policies give equal text.
func (p Policy) Encode() string {
	written := document{Version: formatVersion, fields: fields(p.sorted())}
	if p.Mode == Lax {
		written.Strict = new(false)
	}
	text, _ := json.Marshal(written) // strings, numbers and booleans cannot fail
	return string(text)
}

// Decode reads what Encode wrote. Anything that it does not understand is an error, because
// skipping it could widen the policy.
func Decode(text string) (Policy, error) {
	if len(text) > MaxEncoded {
		return Policy{}, fmt.Errorf("is longer than a policy can be (%d MiB): use the policy attribute of an msb_egress_policy", MaxEncoded>>20)
	}
	var read document
	if err := strict.DecodeVersioned(text, formatVersion, &read); err != nil {
		return Policy{}, fmt.Errorf("is not a policy (%w): use the policy attribute of an msb_egress_policy", err)
	}
	p := Policy(read.fields)
	p.Mode = modeOf(read.Strict)
	if problems := p.sizes().check(); len(problems) > 0 {
		return Policy{}, errors.New(problems[0].Message)
	}
	return p.normalised()
}

func modeOf(isStrict *bool) Mode {
	if isStrict != nil && !*isStrict {
		return Lax
	}
	return Strict
}

// normalised spells a policy that anyone may have written as msb will report it.
func (p Policy) normalised() (Policy, error) {
	var all []error
	if slices.Contains(slices.Concat(p.Allow, p.Deny), Rule{}) {
		all = append(all, errors.New("has a null rule"))
	}
	for _, rule := range p.InternalHosts {
		all = append(all, checkInternal(rule))
	}
	for i, server := range p.DNSServers {
		var err error
		p.DNSServers[i], err = parseDNSServer(server)
		all = append(all, err)
	}
	var authorities []string
	for _, text := range p.UpstreamCAs {
		certificates, err := parseCertificates(text)
		authorities, all = append(authorities, certificates...), append(all, err)
	}
	p.UpstreamCAs = authorities
	if l := p.Limits; min(l.UploadBytes, l.DownloadBytes, l.UploadPackets, l.DownloadPackets, l.Connections) < 0 {
		all = append(all, errors.New("has a negative rate limit"))
	}
	if slices.ContainsFunc(p.HTTPSPorts, func(port int) bool { return port < 1 || port > lastPort }) {
		all = append(all, errors.New("has an HTTPS port that is not between 1 and 65535"))
	}
	return p.sorted(), errors.Join(all...)
}

func (p Policy) sorted() Policy {
	// The host's own name is allowed like an internal host's, and needs no resolver.
	internal := p.InternalHosts
	p.InternalHosts = nil
	for _, rule := range internal {
		if rule.group == groupHost {
			p.Allow = append(slices.Clip(p.Allow), rule)
		} else {
			p.InternalHosts = append(p.InternalHosts, rule)
		}
	}
	for _, rules := range []*[]Rule{&p.Allow, &p.Deny, &p.InternalHosts} {
		*rules = slices.Compact(slices.SortedFunc(slices.Values(*rules), compareRules))
	}
	p.UpstreamCAs = slices.Compact(slices.Sorted(slices.Values(p.UpstreamCAs)))
	p.HTTPSPorts = slices.Compact(slices.Sorted(slices.Values(p.HTTPSPorts)))
	return p
}

func compareRules(a, b Rule) int { return strings.Compare(a.String(), b.String()) }

// merge adds other's rules, and keeps the stricter of each setting. The mode and the DNS servers are left alone.
func (p Policy) merge(other Policy) Policy {
	p.Allow = slices.Concat(p.Allow, other.Allow)
	p.Deny = slices.Concat(p.Deny, other.Deny)
	p.InternalHosts = slices.Concat(p.InternalHosts, other.InternalHosts)
	p.UpstreamCAs = slices.Concat(p.UpstreamCAs, other.UpstreamCAs)
	p.TrustHostCAs = p.TrustHostCAs || other.TrustHostCAs
	p.HTTPSPorts = slices.Concat(p.HTTPSPorts, other.HTTPSPorts)
	lower := func(a, b int64) int64 {
		if a == 0 || b == 0 {
			return a + b
		}
		return min(a, b)
	}
	a, b := p.Limits, other.Limits
	p.Limits = Limits{
		lower(a.UploadBytes, b.UploadBytes), lower(a.DownloadBytes, b.DownloadBytes),
		lower(a.UploadPackets, b.UploadPackets), lower(a.DownloadPackets, b.DownloadPackets), lower(a.Connections, b.Connections),
	}
	return p
}

// WithSecretHost opens HTTPS to host, a result of ParseHost. A policy that already does so stays
// as it is, so that the secret can come and go without a new VM.
func (p Policy) WithSecretHost(host string) (Policy, error) {
	https := nameRule(host)
	if host == hostAlias {
		https = Rule{group: groupHost}
	}
	https.protocol, https.ports = tcp, portRange{httpsPort, httpsPort}
	if deny, denied := p.denial(https); denied {
		return p, fmt.Errorf("its host %s is denied by the policy's rule %q: remove the host or the rule", host, deny)
	}
	if at, present := slices.BinarySearchFunc(p.Allow, https, compareRules); !present && !p.admits(https) {
		p.Allow = slices.Insert(slices.Clone(p.Allow), at, https)
	}
	return p, nil
}
