package egress

import (
	"go.yaml.in/yaml/v3"
)

type netConf struct {
	Policy         string      `yaml:"policy"`
	Allow          []string    `yaml:"allow,omitempty"`
	Deny           []string    `yaml:"deny,omitempty"`
	DNS            *netConfDNS `yaml:"dns,omitempty"`
	TLS            *netConfTLS `yaml:"tls,omitempty"`
	Strict         bool        `yaml:"strict"`
	TrustHostCAs   bool        `yaml:"trust_host_cas,omitempty"`
	MaxConnections int64       `yaml:"max_connections,omitempty"`
}

type netConfDNS struct {
	Nameservers []string `yaml:"nameservers"`
}

type netConfTLS struct {
	Enabled bool `yaml:"enabled"`
}

// FileHeader starts each file that NetConf makes.
const FileHeader = "# Written by Terraform's msb_egress_policy, for `msb run --net-conf`. Changes here are undone.\n"

// NetConf is the policy as a file for `msb run --net-conf`, and the settings that such a file
// has no way to say. It holds only parsed values, so msb finds no ${NAME} in it to expand.
func (p Policy) NetConf() (file []byte, omitted []string) {
	conf := netConf{Policy: "none", Strict: p.Mode != Lax, TrustHostCAs: p.TrustHostCAs, MaxConnections: p.Limits.Connections}
	if len(p.InternalHosts) > 0 {
		omitted = append(omitted, "that internal_hosts may resolve to private addresses")
		p = p.merge(Policy{Allow: p.InternalHosts}).sorted()
		p.InternalHosts = nil
	}
	if len(p.UpstreamCAs) > 0 {
		omitted = append(omitted, "upstream_ca_certs")
	}
	if p.Limits != (Limits{Connections: p.Limits.Connections}) {
		omitted = append(omitted, "the limits on bytes and packets")
	}
	if len(p.OtherHTTPSPorts()) > 0 {
		omitted = append(omitted, "the interception of HTTPS on ports other than 443")
	}
	for _, s := range p.unordered().steps() {
		if s.allow {
			conf.Allow = append(conf.Allow, s.destinations()...)
		} else {
			conf.Deny = append(conf.Deny, s.destinations()...)
		}
	}
	if len(p.DNSServers) > 0 {
		conf.DNS = &netConfDNS{p.DNSServers}
	}
	if conf.Strict {
		conf.TLS = &netConfTLS{Enabled: true}
	}
	body, _ := yaml.Marshal(conf) // strings, numbers and booleans cannot fail
	return append([]byte(FileHeader), body...), omitted
}

// unordered is p with rules that say all that its mode would. msb puts a file's denials first,
// where those of nameSteps would close addresses too.
func (p Policy) unordered() Policy {
	if p.Mode != Strict {
		return p
	}
	var allow []Rule
	for _, rule := range p.Allow {
		if rule.name == "" {
			allow = append(allow, rule)
			continue
		}
		for _, name := range overTCP([]Rule{rule}) {
			allow = append(allow, name.withoutClosedPorts()...)
		}
	}
	p.Allow = allow
	return p
}
