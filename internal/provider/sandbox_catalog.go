package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

var (
	sandboxResources   = []func() resource.Resource{}
	sandboxDataSources = []func() datasource.DataSource{}
)
