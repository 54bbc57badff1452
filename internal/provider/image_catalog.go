package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

var (
	imageResources   = []func() resource.Resource{}
	imageDataSources = []func() datasource.DataSource{}
)
