package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

var (
	sandboxResources = []func() resource.Resource{
		func() resource.Resource { return &egressPolicyResource{} },
		func() resource.Resource { return &secretResource{} },
		func() resource.Resource { return &volumeResource{} },
		func() resource.Resource { return &sandboxResource{} },
	}
	sandboxDataSources = []func() datasource.DataSource{
		func() datasource.DataSource { return &sandboxDataSource{} },
	}
)

func (p *msbProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return egressAllowsFunction{} },
		func() function.Function { return sessionConfigFunction{} },
	}
}
