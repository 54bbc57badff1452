package provider

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress/policyfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type settings struct {
	Host        types.String  `tfsdk:"host"`
	HostProgram types.String  `tfsdk:"host_program"`
	MsbPath     types.String  `tfsdk:"msb_path"`
	MsbHome     types.String  `tfsdk:"msb_home"`
	Owner       types.String  `tfsdk:"owner"`
	TakeOver    types.Bool    `tfsdk:"take_over"`
	Kubernetes  types.Dynamic `tfsdk:"kubernetes"`

	BuildKitAddress types.String   `tfsdk:"buildkit_address"`
	BuildKitTLS     *buildKitTLS   `tfsdk:"buildkit_tls"`
	BuildKitIdle    types.String   `tfsdk:"buildkit_idle_timeout"`
	CacheDir        types.String   `tfsdk:"cache_dir"`
	CAFiles         []*string      `tfsdk:"ca_files"`
	RegistryAuth    []registryAuth `tfsdk:"registry_auth"`
}

type buildKitTLS struct {
	CAFile     types.String `tfsdk:"ca_file"`
	CertFile   types.String `tfsdk:"cert_file"`
	KeyFile    types.String `tfsdk:"key_file"`
	ServerName types.String `tfsdk:"server_name"`
}

type registryAuth struct {
	Address  string `tfsdk:"address"`
	Username string `tfsdk:"username"`
	Password string `tfsdk:"password"`
}

// setup is what the provider's settings give to resources and data sources.
type setup struct {
	// Host is home, unless a resource has chosen another with on. home has the images and the records of the secrets.
	*host.Host
	home *host.Host
	pool *hosts.Pool
	// resolved has a resolvedAhead for each resolvedKey.
	resolved *sync.Map
	// owner marks what is created now. What exists keeps the owner in its own state.
	owner string
	// defaultOwner means that owner follows from the directory of this run.
	defaultOwner, takeOver bool
	builds                 *image.Manager
	policyFiles            policyfile.Files
}

func (p *Provider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// Settings that another resource computes arrive with the apply. Until then there is no host.
	if !req.Config.Raw.IsFullyKnown() {
		if !attributeIn(req.Config.Raw, "host").IsKnown() {
			resp.ResourceData = unknownHost{}
		}
		return
	}
	var config settings
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	pods, err := p.readKubernetes(req.Config.Raw)
	if err == nil {
		p.host, err = config.open(p, pods)
	}
	if err != nil {
		report(&resp.Diagnostics, "Cannot configure the msb provider", err)
		return
	}
	resp.ResourceData, resp.DataSourceData = p.host, p.host
}

// ValidateConfig finds a mistake in kubernetes even where no resource is planned.
func (p *Provider) ValidateConfig(_ context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	_, err := p.readKubernetes(req.Config.Raw)
	report(&resp.Diagnostics, "Invalid provider setting", err)
}

func (p *Provider) readKubernetes(written tftypes.Value) (kubernetes.Settings, error) {
	var config struct {
		Kubernetes *kubernetes.Config `yaml:"kubernetes"`
	}
	doc := decodeConfig(written, &config)
	checked, problems := cmp.Or(config.Kubernetes, &kubernetes.Config{}).Check("kubernetes", p.version)
	doc.Add(problems)
	return checked, doc.Problems.Err()
}

func (s settings) open(p *Provider, pods kubernetes.Settings) (*setup, error) {
	network, problems := s.network()
	h := &setup{resolved: &sync.Map{}, owner: s.Owner.ValueString(), takeOver: s.TakeOver.ValueBool()}
	h.pool = &hosts.Pool{
		System: p.system, Program: s.HostProgram.ValueString(), CacheDir: s.CacheDir.ValueString(), Dial: p.Dial, Kubernetes: pods, Network: network,
		Settings: host.Settings{MsbPath: s.MsbPath.ValueString(), MsbHome: s.MsbHome.ValueString(), TakeOver: h.takeOver, Version: p.version},
	}
	address, err := hosts.OrDefault(s.Host.ValueString())
	if h.pool.Default = address; err == nil {
		h.home, err = h.pool.Open(address)
	}
	if h.Host = h.home; err != nil {
		return nil, err
	}
	here := h.pool.PathsHere(h.home)
	// A policy's file is the caller's and in no store, so it has claims of its own.
	h.policyFiles.Claims = &claim.Registry{Dir: here.Records, Files: p.system.Files, TakeOver: h.takeOver}
	if h.defaultOwner = h.owner == ""; h.defaultOwner {
		if h.owner, err = defaultOwner(); err != nil {
			return nil, err
		}
	}
	if h.builds, err = s.images(h.Host, here, network, &problems); err != nil {
		return nil, err
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return h, nil
}

func (s settings) network() (network outbound.Network, problems strict.Problems) {
	if s.CAFiles != nil {
		network.CAFiles = []string{}
	}
	// A module passes null for an entry that it does not want.
	for i, file := range s.CAFiles {
		if file == nil {
			continue
		}
		absolute, err := hostfile.Absolute("", *file)
		if network.CAFiles = append(network.CAFiles, absolute); err != nil {
			problems.Addf(strict.Path("ca_files").Index(i), "%v", err)
		}
	}
	for i, auth := range s.RegistryAuth {
		if _, err := outbound.ParseRegistry(auth.Address); err != nil {
			problems.Addf(strict.Path("registry_auth").Index(i).Key("address"), "is not a registry: give a host such as ghcr.io, with its port if it has one")
		}
		network.Logins = append(network.Logins, outbound.Login{Registry: auth.Address, Username: auth.Username, Password: auth.Password})
	}
	return network, problems
}

func (s settings) images(h *host.Host, here host.Paths, network outbound.Network, problems *strict.Problems) (*image.Manager, error) {
	images, err := image.New(image.Options{
		Host: h, Store: here.Home, BuildKitAddress: s.BuildKitAddress.ValueString(), CacheDir: s.CacheDir.ValueString(), Network: network,
	})
	if err != nil {
		return nil, err
	}
	if given := s.BuildKitTLS; given != nil {
		file := func(key string, path types.String) (absolute string) {
			if path.ValueString() != "" {
				if absolute, err = hostfile.Absolute("", path.ValueString()); err != nil {
					problems.Addf(strict.Path("buildkit_tls").Key(key), "%v", err)
				}
			}
			return absolute
		}
		images.Finder.TLS = builder.TLS{
			CAFile: file("ca_file", given.CAFile), CertFile: file("cert_file", given.CertFile), KeyFile: file("key_file", given.KeyFile),
			ServerName: given.ServerName.ValueString(),
		}
	}
	if !s.BuildKitIdle.IsNull() {
		if images.Finder.Idle, err = time.ParseDuration(s.BuildKitIdle.ValueString()); err != nil || images.Finder.Idle < 0 {
			problems.Addf("buildkit_idle_timeout", "%s is not a duration: write it like \"10m\" or \"1h30m\"", s.BuildKitIdle)
		}
	}
	return images, nil
}

// missing reports an operation that cannot wait for the provider's settings to be known.
func (h *setup) missing(diags *diag.Diagnostics) bool {
	if h == nil {
		diags.AddError("The msb provider's settings are not known yet",
			"They depend on a value that is computed during the apply. Apply what computes it first, with -target, or use fixed values.")
	}
	return h == nil
}
