package provider

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress/policyfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type settings struct {
	Host        types.String `tfsdk:"host"`
	HostProgram types.String `tfsdk:"host_program"`
	MsbPath     types.String `tfsdk:"msb_path"`
	MsbHome     types.String `tfsdk:"msb_home"`
	Owner       types.String `tfsdk:"owner"`
	TakeOver    types.Bool   `tfsdk:"take_over"`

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

func (p *Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Builds images for microsandbox (`msb`), and runs them as sandboxes. Every setting is optional.",
		Attributes: map[string]schema.Attribute{
			"host": schema.StringAttribute{
				Optional: true, Validators: []validator.String{hostValidator{}},
				MarkdownDescription: "The machine that has the images, the secrets' records and the sandboxes: `local`, or `ssh://[USER@]HOST[:PORT][/MSB_HOME]`. " +
					"`msb_path` and `msb_home` are paths on that machine. Default: `" + hosts.Variable + "`, then `local`.",
			},
			"host_program": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "A build of this version of the provider, for a host with another system or architecture than this machine. " +
					"Default: `" + program.Variable + "`, then the release's own build, whose signed checksum is checked.",
			},
			"msb_path": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The msb program, version " + host.MinMsbVersion + " or later. Default: `MSB_PATH`, then `msb` on `PATH`, then `bin/msb` in msb's home.",
			},
			"msb_home": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "msb's store. Default: `MSB_HOME`, then `~/.microsandbox`.",
			},
			"owner": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "Names this configuration in what it creates, and in messages to others. An apply that was killed is finished by the next one of the same owner. " +
					"An object keeps the owner that it was created with. Default: derived from the root module's path and the workspace.",
				Validators: []validator.String{stringvalidator.RegexMatches(ownerPattern, "must be 1 to 100 letters, digits and the characters . _ - / @")},
			},
			"take_over": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Lets a new resource take the sandbox, volume, alias or policy file of its name from the resource that holds it, with its data. " +
					"The state also forgets what it had in another msb store. Set it for one apply, after a state or a store is lost. Default: false.",
			},
			"buildkit_address": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "Where BuildKit listens, such as `tcp://HOST:1234`, `docker-container://NAME` or `kube-pod://NAME`. " +
					"`docker` is the Docker engine, and `docker://CONTEXT` that of one context. `private` is a buildkitd that is started from `PATH` on demand. " +
					"Default: `BUILDKIT_HOST`, then a running local buildkitd, then `docker`, then `private`.",
			},
			"buildkit_tls": schema.SingleNestedAttribute{
				Optional:            true,
				MarkdownDescription: "PEM files for a buildkitd on `tcp://`. Default: `ca.pem`, `cert.pem` and `key.pem` in `BUILDKIT_TLS_DIR`, else no TLS.",
				Attributes: map[string]schema.Attribute{
					"ca_file":     schema.StringAttribute{Optional: true, MarkdownDescription: "The CA that signed the builder's certificate. Default: the system's."},
					"cert_file":   schema.StringAttribute{Optional: true, MarkdownDescription: "The client certificate."},
					"key_file":    schema.StringAttribute{Optional: true, MarkdownDescription: "The client certificate's key."},
					"server_name": schema.StringAttribute{Optional: true, MarkdownDescription: "The name in the builder's certificate. Default: the address's host."},
				},
			},
			"buildkit_idle_timeout": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "How long a private buildkitd that this configuration starts outlives its last build. Default: `10m`.",
			},
			"cache_dir": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "Holds build logs, the hashes of files and the private buildkitd's cache. Deleting it costs only time. " +
					"Default: `terraform-provider-msb` in the user's cache directory.",
			},
			"ca_files": schema.ListAttribute{
				Optional:    true,
				ElementType: types.StringType,
				MarkdownDescription: "PEM files of extra CA certificates that builds trust. They reach neither the image nor its hash. " +
					"Default: the files that `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS` name.",
			},
			"registry_auth": schema.ListNestedAttribute{
				Optional: true,
				MarkdownDescription: "Logins for registries. Any other registry uses Docker's configuration and credential helpers. " +
					"Pass a password as an ephemeral variable, because a saved plan holds the configuration.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"address":  schema.StringAttribute{Required: true, MarkdownDescription: "The registry, such as `ghcr.io`."},
					"username": schema.StringAttribute{Required: true, MarkdownDescription: "The user's name."},
					"password": schema.StringAttribute{Required: true, Sensitive: true, MarkdownDescription: "The password or token."},
				}},
			},
		},
	}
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
	h, err := config.open(p.system, p.version, p.Dial)
	if err != nil {
		report(&resp.Diagnostics, "Cannot configure the msb provider", err)
		return
	}
	p.host = h
	resp.ResourceData, resp.DataSourceData = h, h
}

func (s settings) open(system host.System, version string, dial hosts.Dial) (*setup, error) {
	h := &setup{resolved: &sync.Map{}, owner: s.Owner.ValueString(), takeOver: s.TakeOver.ValueBool()}
	h.pool = &hosts.Pool{
		System: system, Program: s.HostProgram.ValueString(), CacheDir: s.CacheDir.ValueString(), Dial: dial,
		Settings: host.Settings{MsbPath: s.MsbPath.ValueString(), MsbHome: s.MsbHome.ValueString(), TakeOver: h.takeOver, Version: version},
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
	h.policyFiles.Claims = &claim.Registry{Dir: here.Records, Files: system.Files, TakeOver: h.takeOver}
	if h.defaultOwner = h.owner == ""; h.defaultOwner {
		if h.owner, err = defaultOwner(); err != nil {
			return nil, err
		}
	}
	h.builds, err = s.images(h.Host, here)
	return h, err
}

func (s settings) images(h *host.Host, here host.Paths) (*image.Manager, error) {
	var problems strict.Problems
	var network outbound.Network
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
	return images, problems.Err()
}

// missing reports an operation that cannot wait for the provider's settings to be known.
func (h *setup) missing(diags *diag.Diagnostics) bool {
	if h == nil {
		diags.AddError("The msb provider's settings are not known yet",
			"They depend on a value that is computed during the apply. Apply what computes it first, with -target, or use fixed values.")
	}
	return h == nil
}
