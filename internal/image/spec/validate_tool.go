package spec

import (
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (c *checker) tools(at strict.Path) {
	for _, tool := range toolTable {
		options, given := c.image.Tools[tool.Name]
		if !given {
			continue
		}
		at := at.Key(tool.Name)
		if c.toolOptions(at, tool, options); tool.Check == nil || c.Touch(at) || !version.IsExact(options.Version) {
			continue
		}
		if err := tool.Check(Target{options.Version, c.image.Platform}, c.image.allTools()); err != nil {
			c.Addf(at, "%v", err)
		}
	}
}

// ValidateVersions repeats the checks that depend on a version, for a spec whose versions have been made exact.
func (i Image) ValidateVersions() strict.Problems {
	c := &checker{image: i.WithDefaults()}
	c.tools("tools")
	c.prebakes("prebake", i.Prebake)
	return c.Problems
}

func (c *checker) toolOptions(at strict.Path, tool Tool, options ToolOptions) {
	if tool.FromApt(options) {
		if options.Version != "" && !packageName().MatchString(tool.Apt[0]+"="+options.Version) {
			c.Addf(at.Key("version"), "%q is not an apt version: give one that `apt-cache madison %s` lists, or leave it out", options.Version, tool.Apt[0])
		}
		return
	}
	c.toolVersion(at, tool, options)
	switch {
	case tool.Upstream == nil && options.Source != "" && options.Source != SourceCondaForge:
		c.Addf(at.Key("source"), "%q is no source of %s: use %q, or leave it out", options.Source, tool.Name, SourceCondaForge)
	case !slices.Contains([]string{"", SourceUpstream, SourceCondaForge}, options.Source):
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

func (c *checker) toolVersion(at strict.Path, tool Tool, options ToolOptions) {
	switch names := versionfile.Names(tool.Name); {
	case options.VersionFile != "" && options.Version != "":
		c.Addf(at, "has both version and version_file: keep one")
	case options.VersionFile != "" && !versionfile.CanName(tool.Name, options.VersionFile):
		c.Addf(at.Key("version_file"), "%q is no file that names a version of %s: give the path of one of %s", options.VersionFile, tool.Name, strings.Join(names, ", "))
	case options.VersionFile != "":
		c.contextPath(at.Key("version_file"), options.VersionFile)
		c.from(at, options.From)
	case options.From != "":
		c.Addf(at.Key("from"), "goes only with version_file: remove it")
	case options.Version == "" && c.image.choosesManager(tool.Name):
	case options.Version == "":
		c.Addf(at, `needs a version: give version, such as "1.2.3", or version_file`)
	default:
		c.versionRange(at, tool.Ranges, options.Version)
	}
}

func (c *checker) versionRange(at strict.Path, rules version.Rules, text string) {
	if text == "" {
		c.Addf(at, `needs a version: give one such as "1.2.3"`)
	} else if _, err := version.Parse(rules, text); err != nil {
		c.Addf(at.Key("version"), "%q %v", text, err)
	}
}

func (c *checker) from(at strict.Path, name string) {
	if _, declared := c.image.Contexts[name]; name != "" && !declared {
		c.Addf(at.Key("from"), "%q is not the name of a context: add it to contexts, with its directory", name)
	}
}
