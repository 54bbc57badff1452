package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// hostResource is embedded in each resource. host is nil while Terraform only validates, and
// while the provider's settings are unknown.
type hostResource struct {
	host *setup
	// hostUnknown means that the setting host itself is unknown.
	hostUnknown bool
}

// unknownHost is what Configure then gives in place of a setup.
type unknownHost struct{}

func (r *hostResource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.host, _ = req.ProviderData.(*setup)
	_, r.hostUnknown = req.ProviderData.(unknownHost)
}

// hostDataSource is hostResource for data sources.
type hostDataSource struct{ host *setup }

func (d *hostDataSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.host, _ = req.ProviderData.(*setup)
}
