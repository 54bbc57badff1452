package msb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Inspect reports a sandbox, or nil when msb says that there is none of that name. Of a
// running or paused one it reports what runs, not what the next boot would use.
func (s Sandboxes) Inspect(ctx context.Context, name string) (*microvm.Sandbox, error) {
	report, err := inspect[sandboxReport](ctx, s.msb, name, checkSandboxShape)
	if report == nil || err != nil {
		return nil, err
	}
	sandbox, err := report.sandbox()
	if err == nil && sandbox.Name != name {
		err = fmt.Errorf("it is about %.128q", sandbox.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the output of `msb inspect %s`: %w", name, err)
	}
	return sandbox, nil
}

func inspect[Report any](ctx context.Context, c *Client, name string, check func(shape)) (*Report, error) {
	out, err := c.run(ctx, call{args: []string{"inspect", name, "--format", "json"}})
	if said(err, "sandbox not found") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return parseReport[*Report]("inspect "+name, out, check)
}

// Has shares its run of msb with those who ask at the same time.
func (s Sandboxes) Has(ctx context.Context, name string) (bool, error) {
	statuses, err := s.msb.sandboxListings.Do(ctx, struct{}{}, func() (map[string]string, error) { return s.Statuses(ctx) })
	_, listed := statuses[name]
	return listed, err
}

// Names lists every sandbox in the store.
func (s Sandboxes) Names(ctx context.Context) ([]string, error) {
	statuses, err := s.Statuses(ctx)
	return slices.Sorted(maps.Keys(statuses)), err
}

// Statuses gives the status of every sandbox in the store by its name, from one run of msb.
func (s Sandboxes) Statuses(ctx context.Context) (map[string]string, error) {
	out, err := s.msb.run(ctx, call{args: []string{"ls", "--format", "json"}})
	if err != nil {
		return nil, err
	}
	listed, err := parseReport[[]struct{ Name, Status string }]("ls", out, func(list shape) {
		list.each(func(sandbox shape) { sandbox.has("name") })
	})
	if err != nil {
		return nil, err
	}
	statuses := map[string]string{}
	for _, sandbox := range listed {
		if microvm.CheckObjectName(sandbox.Name) != nil {
			return nil, fmt.Errorf("cannot read the output of `msb ls`: %.128q is not a sandbox's name", sandbox.Name)
		}
		statuses[sandbox.Name] = strings.ToLower(sandbox.Status)
	}
	return statuses, nil
}

type sandboxReport struct {
	Name           string
	Status         string
	CreatedAt      string            `json:"created_at"`
	Config         *configReport     `json:"config"`
	ActiveConfig   *configReport     `json:"active_config"`
	PendingChanges []json.RawMessage `json:"pending_changes"`
}

type configReport struct {
	Image struct {
		Oci struct {
			Reference string
			RootDisk  struct {
				Kind, Path string
				Size       microvm.MiB `json:"size_mib"`
			} `json:"root_disk"`
		}
	}
	Digest  string `json:"manifest_digest"`
	Env     []struct{ Key, Value string }
	Labels  map[string]string
	Runtime struct {
		Workdir  string
		LogLevel string `json:"log_level"`
	}
	Resources struct {
		CPUs      int
		MaxCPUs   int         `json:"max_cpus"`
		Memory    microvm.MiB `json:"memory_mib"`
		MaxMemory microvm.MiB `json:"max_memory_mib"`
	}
	Mounts []struct {
		Type              string
		Host, Name, Guest string
		Quota             microvm.MiB `json:"quota_mib"`
		Options           struct{ ReadOnly bool }
	}
	Network networkReport
}

type networkReport struct {
	Policy struct {
		DefaultEgress string `json:"default_egress"`
		Rules         []ruleReport
	}
	DNS struct {
		Nameservers      []string
		RebindProtection *bool `json:"rebind_protection"`
	}
	TLS struct {
		Enabled     bool
		Ports       []int    `json:"intercepted_ports"`
		UpstreamCAs []string `json:"upstream_ca_cert"`
	}
	Ports          []microvm.Port
	Strict         bool
	TrustHostCAs   bool                                    `json:"trust_host_cas"`
	MaxConnections int64                                   `json:"max_connections"`
	RateLimiter    struct{ Egress, Ingress limiterReport } `json:"rate_limiter"`
	Secrets        struct{ Secrets []secretReport }
}

type limiterReport struct{ Bandwidth, Ops struct{ Size int64 } }

type ruleReport struct {
	Action, Direction string
	Destination       json.RawMessage
	Protocols         []string
	Ports             []struct{ Start, End int }
}

type secretReport struct {
	Name         string `json:"env_var"`
	Placeholder  string
	Hosts        []json.RawMessage `json:"allowed_hosts"`
	Passthrough  []json.RawMessage `json:"passthrough_hosts"`
	Substitution *struct {
		Headers, Query, Body bool
		HeaderFields         []string `json:"header_fields"`
	}
}

func (r sandboxReport) sandbox() (*microvm.Sandbox, error) {
	status, config := strings.ToLower(r.Status), r.Config
	booted := status == microvm.StatusRunning || status == microvm.StatusPaused
	if booted && r.ActiveConfig != nil {
		config = r.ActiveConfig
	}
	if status == "" || r.CreatedAt == "" || config == nil || config.Resources.CPUs == 0 {
		return nil, errors.New("it lacks the status, the creation time or the configuration")
	}
	resources := config.Resources
	s := &microvm.Sandbox{
		Name: r.Name, Status: status, CreatedAt: r.CreatedAt, ImageDigest: config.Digest, Placeholders: map[string]string{},
		HasPendingChanges: booted && len(r.PendingChanges) > 0,
		Machine:           microvm.Machine{Image: config.Image.Oci.Reference, Network: config.Network.network(), Ports: config.Network.Ports},
		Settings: microvm.Settings{
			CPUs: resources.CPUs, MaxCPUs: resources.MaxCPUs, Memory: resources.Memory, MaxMemory: resources.MaxMemory,
			RootDisk: config.Image.Oci.RootDisk.Size, Workdir: config.Runtime.Workdir, Env: map[string]string{}, Labels: config.Labels,
		},
	}
	s.DebugLog = config.Runtime.LogLevel == debugLevel || config.Runtime.LogLevel == "trace"
	if root := config.Image.Oci.RootDisk; s.Image != "" {
		if s.RootDiskKind, s.RootDiskFile = cmp.Or(root.Kind, microvm.RootDiskManaged), root.Path; root.Kind == microvm.RootDiskImage {
			s.RootDisk = FileSize(root.Path)
		}
	}
	for _, variable := range config.Env {
		s.Env[variable.Key] = variable.Value
	}
	for _, m := range config.Mounts {
		if m.Type == "Tmpfs" {
			continue // msb 0.6 adds one at /tmp. It shares nothing with the host.
		}
		s.Mounts = append(s.Mounts, microvm.Mount{Host: m.Host, Volume: m.Name, Guest: m.Guest, ReadOnly: m.Options.ReadOnly, Quota: m.Quota})
	}
	for _, secret := range config.Network.Secrets.Secrets {
		s.Placeholders[secret.Name] = secret.Placeholder
		s.SecretOptions = s.SecretOptions || secret.Substitution != nil
		s.Secrets = append(s.Secrets, secret.secret())
	}
	return s, nil
}

func (r networkReport) network() microvm.Network {
	out, in := r.RateLimiter.Egress, r.RateLimiter.Ingress
	network := microvm.Network{
		OpenByDefault:  r.Policy.DefaultEgress != "deny",
		DNSServers:     r.DNS.Nameservers,
		PrivateAnswers: r.DNS.RebindProtection != nil && !*r.DNS.RebindProtection,
		InterceptTLS:   r.TLS.Enabled,
		UpstreamCAs:    r.TLS.UpstreamCAs,
		TrustHostCAs:   r.TrustHostCAs,
		Strict:         r.Strict,
		Limits: microvm.RateLimits{
			UploadBytes: out.Bandwidth.Size, DownloadBytes: in.Bandwidth.Size, UploadPackets: out.Ops.Size, DownloadPackets: in.Ops.Size, Connections: r.MaxConnections,
		},
	}
	for _, port := range slices.Sorted(slices.Values(r.TLS.Ports)) {
		if port != httpsPort {
			network.OtherTLSPorts = append(network.OtherTLSPorts, port)
		}
	}
	for _, rule := range r.Policy.Rules {
		network.Rules = append(network.Rules, rule.text())
	}
	return network
}

// text spells the rule as --net-rule takes it. One that we could not have written stays
// different from all that we could.
func (r ruleReport) text() string {
	text := r.Action
	if r.Direction != "egress" {
		text += ":" + r.Direction
	}
	var ports []string
	for _, p := range r.Ports {
		ports = append(ports, strings.TrimSuffix(fmt.Sprintf("%d-%d", p.Start, p.End), fmt.Sprintf("-%d", p.Start)))
	}
	destination := r.target()
	if len(r.Protocols)+len(ports) > 0 {
		destination += ":" + cmp.Or(strings.Join(r.Protocols, "+"), "any")
	}
	if len(ports) > 0 {
		destination += ":" + strings.Join(ports, "+")
	}
	if destination == "host:udp+tcp:53" {
		destination = "dns"
	}
	return text + "@" + destination
}

func (r ruleReport) target() string {
	var to struct {
		Group, Domain string
		Suffix        string `json:"domain_suffix"`
		CIDR          netip.Prefix
	}
	switch err := json.Unmarshal(r.Destination, &to); {
	case err != nil:
	case to.Group != "":
		return strings.NewReplacer("metadata", "meta", "_", "-").Replace(to.Group)
	case to.Suffix != "":
		return "*." + to.Suffix
	case strings.Contains(to.Domain, "."):
		return to.Domain
	case to.Domain != "":
		return "domain=" + to.Domain
	case to.CIDR.IsValid():
		text := to.CIDR.String()
		if to.CIDR.IsSingleIP() {
			text = to.CIDR.Addr().String()
		}
		if to.CIDR.Addr().Is6() {
			return "[" + text + "]"
		}
		return text
	}
	return strings.Trim(string(r.Destination), `"`)
}

func (r secretReport) secret() microvm.Secret {
	hosts := func(patterns []json.RawMessage) (texts []string) {
		for _, pattern := range patterns {
			var host struct{ Exact, Wildcard string }
			_ = json.Unmarshal(pattern, &host) // "any" is a bare string
			texts = append(texts, cmp.Or(host.Exact, host.Wildcard, string(pattern)))
		}
		slices.Sort(texts)
		return texts
	}
	secret := microvm.Secret{Name: r.Name, Hosts: hosts(r.Hosts), Passthrough: hosts(r.Passthrough), Headers: true}
	if where := r.Substitution; where != nil {
		secret.Headers, secret.Query, secret.Body = where.Headers, where.Query, where.Body
		secret.HeaderFields = append(secret.HeaderFields, where.HeaderFields...) // nil when there are none
	}
	return secret
}
