package provider

import (
	"context"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (p *Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Builds images for microsandbox (`msb`), and runs them as sandboxes. Every setting is optional.",
		Attributes: map[string]schema.Attribute{
			"host": schema.StringAttribute{
				Optional: true, Validators: []validator.String{hostValidator{}},
				MarkdownDescription: "What has the images, the secrets' records and the sandboxes: `local`, `ssh://[USER@]HOST[:PORT][/MSB_HOME]` or `kubernetes://[CONTEXT]/NAMESPACE`. " +
					"`msb_path` and `msb_home` are paths on that machine, and a cluster ignores them. Default: `" + hosts.Variable + "`, then `local`.",
			},
			"kubernetes": schema.DynamicAttribute{
				Optional: true, MarkdownDescription: "The pods of the sandboxes on each `kubernetes://` host. A change to a pod restarts its sandbox, and the plan shows that." + strict.Markdown(reflect.TypeFor[kubernetes.Config]()),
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
				Validators: []validator.String{stringvalidator.RegexMatches(ownerPattern(), "must be 1 to 100 letters, digits and the characters . _ - / @")},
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
