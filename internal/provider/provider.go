// Package provider is the Terraform face of the project: schemas, plans and diagnostics.
// Apart from main, it is the only package that imports Terraform.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/msb-terraform/msb"

type msbProvider struct {
	version string
	system  msb.System
}

// New makes the provider.
func New(version string, system msb.System) func() provider.Provider {
	return func() provider.Provider { return &msbProvider{version: version, system: system} }
}

func (p *msbProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "msb", p.version
}

func (p *msbProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &imageResource{} },
		func() resource.Resource { return &egressPolicyResource{files: p.system.Files} },
		func() resource.Resource { return &secretResource{} },
		func() resource.Resource { return &volumeResource{} },
		func() resource.Resource { return &sandboxResource{} },
	}
}

func (p *msbProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &imageDataSource{} },
		func() datasource.DataSource { return &sandboxDataSource{} },
		func() datasource.DataSource { return &sourceHashDataSource{} },
	}
}

func (p *msbProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return egressAllowsFunction{} },
		func() function.Function { return sessionConfigFunction{} },
	}
}
