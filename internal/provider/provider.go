// Package provider is the Terraform face of the project: schemas, plans and diagnostics.
// It is the only package that imports Terraform.
package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/msb-terraform/msb"

type msbProvider struct {
	version string
}

// New makes the provider.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &msbProvider{version: version} }
}

func (p *msbProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "msb", p.version
}

func (p *msbProvider) Resources(context.Context) []func() resource.Resource {
	return slices.Concat(imageResources, sandboxResources)
}

func (p *msbProvider) DataSources(context.Context) []func() datasource.DataSource {
	return slices.Concat(imageDataSources, sandboxDataSources)
}
