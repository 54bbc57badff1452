package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Config is a policy as a user writes it.
type Config struct {
	Presets       []string   `yaml:"presets" doc:"Well-known sets of hosts to allow. ‹policy› shows their rules."`
	Allow         []string   `yaml:"allow" doc:"What the sandbox may reach, each as ‹TARGET[:PROTOCOL][:PORT[-PORT]]›. A target is a host, ‹*.example.com› (which includes ‹example.com›), an address, a CIDR, ‹*› for the public internet, or one of the groups ‹public›, ‹private›, ‹loopback›, ‹link-local›, ‹meta›, ‹multicast›, ‹host›, ‹dns› and ‹any›. Other tools' spellings are taken too, and ‹policy› shows their normal form: ‹**›, ‹.example.com›, ‹**.example.com›, ‹example.com:*›, ‹192.0.2.1:53/udp›, and a URL with no path. The schemes ‹http›, ‹https›, ‹ws›, ‹wss›, ‹ssh› and ‹git› give their usual ports, and ‹tcp› and ‹udp› need one. A word in a URL is a host, never a group. Only ‹host› opens the machine that the sandbox runs on, which the guest calls ‹host.microsandbox.internal›."`
	Deny          []string   `yaml:"deny" doc:"Exceptions, in the same form. A deny wins over every allow, also over an included one. A URL denies every port of its host, unless it names one."`
	Include       []string   `yaml:"include" doc:"The ‹policy› of up to 100 other policies. Their rules are added, and the stricter of each setting applies."`
	InternalHosts []string   `yaml:"internal_hosts" doc:"Hosts and wildcards that are allowed, and that may resolve to private addresses. No other allowed name may."`
	DNSServers    []string   `yaml:"dns_servers" doc:"Up to 16 servers that resolve the guest's names, in order, each as ‹ADDRESS[:PORT]›. Default: an included policy's, then the host's."`
	UpstreamCAs   []string   `yaml:"upstream_ca_certs" doc:"More certificate authorities that msb trusts in the servers it connects to, as PEM text with up to 500 certificates. Read a UTF-16 file with ‹textdecodebase64(filebase64(PATH), ENCODING)›, because ‹file› takes only UTF-8. Turns TLS interception on, also without ‹strict›."`
	TrustHostCAs  bool       `yaml:"trust_host_cas" doc:"Copy the host's certificate authorities into the guest. A company's TLS proxy requires that only where msb does not intercept TLS."`
	Strict        *bool      `yaml:"strict" doc:"A rule for a name admits only HTTP and HTTPS requests for that name, which msb intercepts TLS to check. With ‹false› it admits anything to the name's addresses, and so to other sites there. ‹false› holds only if every included policy says so too. Default: true."`
	RateLimit     *RateLimit `yaml:"rate_limit" doc:"Limits on the sandbox's traffic."`
}

// RateLimit is Limits as a user writes them.
type RateLimit struct {
	Upload          *string `yaml:"upload" doc:"Bytes per second out of the guest, such as ‹512K› or ‹10M›."`
	Download        *string `yaml:"download" doc:"Bytes per second into the guest."`
	UploadPackets   *int    `yaml:"upload_packets" doc:"Packets per second out of the guest."`
	DownloadPackets *int    `yaml:"download_packets" doc:"Packets per second into the guest."`
	Connections     *int    `yaml:"connections" doc:"TCP connections open at once. With msb 0.6, at most 4,096."`
}

// Policy checks and normalises c. With any problem the policy must not be used.
func (c Config) Policy() (Policy, strict.Problems) {
	problems := c.sizes().check()
	if len(problems) > 0 {
		return Policy{}, problems
	}
	includes, mode := strict.Each(&problems, "include", c.Include, Decode), modeOf(c.Strict)
	if slices.ContainsFunc(includes, func(included Policy) bool { return included.Mode == Strict }) && !problems.Touch("include") {
		mode = Strict
	}
	p := Policy{
		Allow:         strict.Each(&problems, "allow", c.Allow, checkedRule(mode, checkNotPublicSuffix)),
		Deny:          strict.Each(&problems, "deny", c.Deny, parseDenial),
		InternalHosts: strict.Each(&problems, "internal_hosts", c.InternalHosts, checkedRule(mode, checkInternal)),
		DNSServers:    strict.Each(&problems, "dns_servers", c.DNSServers, parseDNSServer),
		UpstreamCAs:   slices.Concat(strict.Each(&problems, "upstream_ca_certs", c.UpstreamCAs, parseCertificates)...),
		TrustHostCAs:  c.TrustHostCAs,
		HTTPSPorts:    urlHTTPSPorts(slices.Concat(c.Allow, c.InternalHosts)),
		Mode:          mode,
	}
	p.Allow = append(p.Allow, slices.Concat(strict.Each(&problems, "presets", c.Presets, presetRules)...)...)
	if c.RateLimit != nil {
		p.Limits = c.RateLimit.limits(&problems)
	}
	for _, included := range includes {
		included.Mode = mode
		if err := included.CheckRules(); err != nil {
			problems.Addf("include", "the included rule %v", err)
		}
		p = p.merge(included)
		switch {
		case len(c.DNSServers) > 0 || len(included.DNSServers) == 0:
		case len(p.DNSServers) == 0:
			p.DNSServers = included.DNSServers
		case !slices.Equal(p.DNSServers, included.DNSServers):
			problems.Addf("dns_servers", "the included policies name different DNS servers: set dns_servers here to choose")
		}
	}
	p = p.sorted()
	return p, append(problems, p.sizes().check()...)
}

// Warnings names what c asks for and p, its Policy, does not do.
func (c Config) Warnings(p Policy) []string {
	if modeOf(c.Strict) == p.Mode {
		return p.Warnings()
	}
	return append(p.Warnings(), "strict = false has no effect, because an included policy is strict. Set it there too, or remove it here.")
}

func checkedRule(mode Mode, check func(Rule) error) func(string) (Rule, error) {
	return func(text string) (Rule, error) {
		rule, err := ParseRule(text)
		if err != nil {
			return rule, err
		}
		if err := check(rule); err != nil || mode == Lax {
			return rule, err
		}
		return rule, rule.checkStrict()
	}
}

func checkInternal(rule Rule) error {
	if rule.name == "" && rule.group != groupHost {
		return fmt.Errorf("%q is not a host name: put addresses and groups in allow", rule)
	}
	return checkNotPublicSuffix(rule)
}

func parseDNSServer(text string) (string, error) {
	text = strings.TrimSpace(text)
	server, err := netip.ParseAddrPort(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		server, err = netip.AddrPortFrom(address, dnsPort), nil
	}
	if err != nil || server.Port() == 0 || server.Addr().Zone() != "" {
		return "", fmt.Errorf("%q is not a DNS server: give an address and perhaps a port, as in 192.0.2.53 or [2001:db8::53]:5353", text)
	}
	return server.String(), nil
}

func (r RateLimit) limits(problems *strict.Problems) Limits {
	const at = strict.Path("rate_limit")
	bytes := func(key string, text *string) int64 {
		if text == nil {
			return 0
		}
		size, err := units.RAMInBytes(*text)
		if err != nil || size < units.KiB {
			problems.Addf(at.Key(key), "%q is not a rate: give at least 1K, in bytes per second, as in 512K or 10M", *text)
		}
		return size
	}
	count := func(key string, number *int) int64 {
		if number == nil {
			return 0
		}
		if *number < 1 {
			problems.Addf(at.Key(key), "must be at least 1: leave it out for no limit")
		}
		return int64(*number)
	}
	return Limits{
		bytes("upload", r.Upload), bytes("download", r.Download),
		count("upload_packets", r.UploadPackets), count("download_packets", r.DownloadPackets), count("connections", r.Connections),
	}
}
