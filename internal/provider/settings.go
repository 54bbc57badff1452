package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

type settings struct {
	MsbPath types.String `tfsdk:"msb_path"`
	MsbHome types.String `tfsdk:"msb_home"`
	Owner   types.String `tfsdk:"owner"`
}

// host is what the provider's settings give to resources and data sources.
type host struct {
	msb *msb.Client
	// owner marks what is created now. What exists keeps the owner in its own state.
	owner string
}

func (p *msbProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Builds images for microsandbox (`msb`) and registers them. Every setting is optional.",
		Attributes: map[string]schema.Attribute{
			"msb_path": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The msb program, version " + msb.MinVersion + " or later. Default: `MSB_PATH`, then `msb` on `PATH`, then `bin/msb` in msb's home.",
			},
			"msb_home": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "msb's store. Default: `MSB_HOME`, then `~/.microsandbox`.",
			},
			"owner": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "Marks what this configuration creates, so that it changes and removes nothing else. " +
					"An object keeps the owner that it was created with. Default: derived from the root module's path and the workspace.",
				Validators: []validator.String{stringvalidator.RegexMatches(ownerPattern, "must be 1 to 100 letters, digits and the characters . _ - / @")},
			},
		},
	}
}

func (p *msbProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// Settings that another resource computes arrive with the apply. Until then there is no host.
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var config settings
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	h, err := config.host()
	if err != nil {
		resp.Diagnostics.AddError("Cannot configure the msb provider", err.Error())
		return
	}
	resp.ResourceData, resp.DataSourceData = h, h
}

func (s settings) host() (*host, error) {
	client, err := msb.New(s.MsbPath.ValueString(), s.MsbHome.ValueString())
	if err != nil {
		return nil, err
	}
	h := &host{msb: client, owner: s.Owner.ValueString()}
	if h.owner == "" {
		if h.owner, err = defaultOwner(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// missing reports an operation that cannot wait for the provider's settings to be known.
func (h *host) missing(diags *diag.Diagnostics) bool {
	if h == nil {
		diags.AddError("The msb provider's settings are not known yet",
			"They depend on a value that is computed during the apply. Apply what computes it first, with -target, or use fixed values.")
	}
	return h == nil
}
