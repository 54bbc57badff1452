// Package provider is the Terraform face of the project: schemas, plans and diagnostics.
// Apart from main, it is the only package that imports Terraform.
package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
)

// Address is the provider's source address.
const Address = "registry.terraform.io/msb-terraform/msb"

// Provider serves one run of Terraform.
type Provider struct {
	version string
	system  host.System
	host    *setup
	// Dial is nil for the system's ssh.
	Dial hosts.Dial
}

// New makes the provider.
func New(version string, system host.System) *Provider {
	return &Provider{version: version, system: system}
}

// Server speaks Terraform's protocol.
func (p *Provider) Server() tfprotov6.ProviderServer {
	return withStateUpgrade{withSettledSandboxes{withLargeSets{providerserver.NewProtocol6(p)()}, p}, p}
}

// Serve answers Terraform until that ends the run.
func (p *Provider) Serve() error {
	if err := tf6server.Serve(Address, p.Server); err != nil {
		return err
	}
	return p.Close()
}

// Close is the orderly end of a run. A provider whose Terraform was killed must never get here.
func (p *Provider) Close() error {
	if p.host == nil {
		return nil
	}
	return errors.Join(p.host.pool.Close(), p.host.policyFiles.Claims.Close())
}

func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "msb", p.version
}

func (p *Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &imageResource{} },
		func() resource.Resource { return &egressPolicyResource{} },
		func() resource.Resource { return &secretResource{} },
		func() resource.Resource { return &volumeResource{} },
		func() resource.Resource { return &sandboxResource{} },
	}
}

func (p *Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &imageDataSource{} },
		func() datasource.DataSource { return &sandboxDataSource{} },
		func() datasource.DataSource { return &sourceHashDataSource{} },
	}
}

func (p *Provider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return egressAllowsFunction{} },
		func() function.Function { return sessionConfigFunction{} },
	}
}
