package spec

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (c *checker) tools(at strict.Path) {
	for _, tool := range toolTable {
		options, given := c.image.Tools[tool.Name]
		if !given {
			continue
		}
		at := at.Key(tool.Name)
		if c.toolOptions(at, tool, options); tool.Check == nil || c.Touch(at) {
			continue
		}
		if err := tool.Check(Target{options.Version, c.image.Platform}, c.image.allTools()); err != nil {
			c.Addf(at, "%v", err)
		}
	}
}

func (c *checker) toolOptions(at strict.Path, tool Tool, options ToolOptions) {
	if tool.FromApt(options) {
		if options.Version != "" && !packageName.MatchString(tool.Apt[0]+"="+options.Version) {
			c.Addf(at.Key("version"), "%q is not an apt version: give one that `apt-cache madison %s` lists, or leave it out", options.Version, tool.Apt[0])
		}
		return
	}
	c.version(at, options.Version)
	if !slices.Contains([]string{"", SourceUpstream, SourceCondaForge}, options.Source) {
		c.Addf(at.Key("source"), "%q is no source: use %q or %q", options.Source, SourceUpstream, SourceCondaForge)
	}
	switch {
	case options.Mirror != "" && tool.NPM != nil:
		c.registryURL(at.Key("mirror"), options.Mirror)
	case options.Mirror != "":
		c.url(at.Key("mirror"), options.Mirror)
	}
	switch {
	case options.SHA256 != "" && options.Source == SourceCondaForge:
		c.Addf(at.Key("sha256"), "is for the upstream archive, and conda-forge's packages are checked against its index: remove it")
	case options.SHA256 != "":
		c.checksum(at, "sha256", options.SHA256)
	}
}
