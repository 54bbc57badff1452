package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

var (
	imageResources   = []func() resource.Resource{func() resource.Resource { return &imageResource{} }}
	imageDataSources = []func() datasource.DataSource{func() datasource.DataSource { return &imageDataSource{} }}
)
