package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
)

// ToolsDir holds a directory for each tool that is not the distribution's.
const ToolsDir = "/opt/msb"

// The values of ToolOptions.Source.
const (
	SourceUpstream   = "makers"
	SourceCondaForge = "conda-forge"
)

// Tool is an entry of toolTable. It has NPM, Upstream or Conda, or else Apt alone.
type Tool struct {
	Name, Doc string

	// Apt is the distribution's packages, where "?A|B" is the first of those that it has, if any. They
	// are taken when no version is given. If there is no other source, a version pins the first.
	Apt []string
	// NPM is one package that runs as it is unpacked, with no dependencies.
	NPM func(Target) Package
	// Upstream is an archive below Site, which `mirror` replaces. Conda is the alternative to it.
	Upstream func(Target) Archive
	Site     string
	Conda    *Package

	// Ranges are the rules by which a version that is not exact is read, and Index lists what there is to choose from.
	Ranges version.Rules
	Index  Index

	// Needs gives the tools to add where the spec does not set them.
	Needs func(Target) Tools
	// Check is a rule beyond the form of the options. It gets all the image's tools.
	Check func(Target, Tools) error

	// Programs must answer --version in the finished image, or the argument that follows a space.
	Programs []string
	// Packages are what it needs of the distribution, whatever its source.
	Packages []string
	// IsAgent brings tmux, which `msbtf attach` needs.
	IsAgent bool
	// Group is one that the agent joins.
	Group string
	// Script names a file in images/guest, which is put on PATH.
	Script string
	// Files are by absolute path. They are left out with Apt, whose packages bring their own.
	Files map[string]string
	// HomeFiles are relative to the agent's home.
	HomeFiles map[string]string
	// Path is added to the end of PATH.
	Path []string
	Env  map[string]string
	// AgentEnv names the agent's directories, so it is empty in another user's run step.
	AgentEnv map[string]string
}

// Package is a tool in npm's registry or in conda-forge.
type Package struct {
	Name string
	// Version is set where it is not the tool's own.
	Version string
	// Links put programs on PATH. Each is NAME=PATH, with a path in the tool's directory.
	Links []string
}

// Index says where a tool's versions are listed. conda-forge has its own list.
type Index struct {
	// Packages are in npm's registry. Of two, the later one's tags count.
	Packages []string
	// InEach takes only the versions that all of Packages have.
	InEach bool
	// URL is upstream's list, and AtMirror the same below a mirror, where it may be the listing of a directory.
	URL, AtMirror string
	// Pattern is an extended regular expression whose matches in that list each hold one version.
	Pattern string
	// Known stands in for a list that nobody publishes.
	Known func() []string
}

// Archive is an upstream release, which has one top directory.
type Archive struct {
	// Path and Checksums are relative to the site. Checksums is in the format of sha256sum, or one checksum alone.
	Path, Checksums string
	// Components are directories in the top one. If there are any, their contents together are the tool.
	Components []string
	// Links are as in Package.
	Links []string
	// Libraries are the distribution's packages that this build of the tool needs.
	Libraries []string
}

// Target is what a tool's files depend on.
type Target struct{ Version, Platform string }

// Arch chooses between the names that upstream gives the two architectures.
func (t Target) Arch(amd64, arm64 string) string {
	if t.Platform == "linux/arm64" {
		return arm64
	}
	return amd64
}

// Major is the first number of the version.
func (t Target) Major() int { return version.Major(t.Version) }

// Tools is what a spec asks for, by the names in toolTable.
type Tools map[string]ToolOptions

// ToolOptions is what a user may say of a tool. Its sources decide which keys it takes.
type ToolOptions struct {
	Version     string `yaml:"version"`
	VersionFile string `yaml:"version_file"`
	From        string `yaml:"from"`
	Source      string `yaml:"source"`
	Mirror      string `yaml:"mirror"`
	SHA256      string `yaml:"sha256"`
}

// optionDocs describes each key that the tool takes.
func (t Tool) optionDocs() map[string]string {
	if t.aptOnly() {
		return map[string]string{"version": "An apt version of the package ‹" + t.Apt[0] + "›. Default: the distribution's current one."}
	}
	docs := map[string]string{
		"version":      "A version in quotes. One that is not exact, such as a range or ‹latest›, needs a ‹lock_file›.",
		"version_file": "In place of ‹version›: a file in the context that names it. One of ‹" + strings.Join(versionfile.Names(t.Name), "›, ‹") + "›.",
		"from":         "With ‹version_file›: the name of one of ‹contexts›, to read the file from there.",
	}
	switch {
	case t.NPM != nil:
		docs["mirror"] = "URL of an npm registry. Default: ‹npm.registry›."
		return docs
	case t.Upstream == nil:
		docs["source"], docs["mirror"] = "‹"+SourceCondaForge+"›, which is the only one.", "URL of conda-forge's channel."
		return docs
	}
	docs["mirror"] = "URL that replaces ‹" + t.Site + "›."
	docs["sha256"] = "The checksum of the upstream archive. Default: the one published beside it."
	if t.Conda != nil {
		docs["source"] = "‹" + SourceUpstream + "› for the upstream archive, which is the default, or ‹" + SourceCondaForge + "›."
		docs["mirror"] += " With ‹" + SourceCondaForge + "›, the channel's URL."
	}
	return docs
}

func (t Tool) aptOnly() bool { return t.NPM == nil && t.Upstream == nil && t.Conda == nil }

// FromCondaForge reports whether these options ask for conda-forge's package.
func (t Tool) FromCondaForge(options ToolOptions) bool {
	return t.Conda != nil && (t.Upstream == nil || options.Source == SourceCondaForge)
}

// FromApt reports whether these options ask for the distribution's packages.
func (t Tool) FromApt(options ToolOptions) bool {
	return t.aptOnly() || (t.Apt != nil && options == ToolOptions{})
}

// Shape makes Tools a strict.Table.
func (Tools) Shape() reflect.Type {
	tag := func(key, doc string) reflect.StructTag {
		return reflect.StructTag(fmt.Sprintf("yaml:%q doc:%q", key, doc))
	}
	var tools []reflect.StructField
	for n, tool := range toolTable {
		docs, options := tool.optionDocs(), reflect.VisibleFields(reflect.TypeFor[ToolOptions]())
		for i, option := range options {
			key := option.Tag.Get("yaml")
			if options[i].Tag = ""; docs[key] != "" {
				options[i].Tag = tag(key, docs[key])
			}
		}
		tools = append(tools, reflect.StructField{Name: fmt.Sprint("Tool", n), Type: reflect.PointerTo(reflect.StructOf(options)), Tag: tag(tool.Name, tool.Doc)})
	}
	return reflect.StructOf(tools)
}

// ToolNames are the keys of `tools`.
func ToolNames() (names []string) {
	for _, tool := range toolTable {
		names = append(names, tool.Name)
	}
	return names
}

// ToolNamed is the entry with one of ToolNames.
func ToolNamed(name string) Tool {
	return toolTable[slices.IndexFunc(toolTable, func(tool Tool) bool { return tool.Name == name })]
}

// Selected is a tool that an image gets.
type Selected struct {
	Tool
	Options ToolOptions
}

// SelectedTools lists the spec's tools and those that they need, in the order of their layers.
func (i Image) SelectedTools() []Selected {
	var selected []Selected
	all := i.allTools()
	for _, tool := range toolTable {
		if options, wanted := all[tool.Name]; wanted {
			selected = append(selected, Selected{tool, options})
		}
	}
	return selected
}

func (i Image) allTools() Tools {
	all := Tools{}
	for _, set := range i.Prebake {
		if set.FillsStore() && set.Manager() == NPMManager {
			all["node"] = ToolOptions{}
		}
	}
	if len(i.NPMGlobal) > 0 {
		maps.Copy(all, defaultNode)
	}
	for _, tool := range toolTable {
		if options, wanted := i.Tools[tool.Name]; wanted && tool.Needs != nil {
			for name, needed := range tool.Needs(Target{options.Version, i.Platform}) {
				// A need for a version outweighs one that any will meet.
				if all[name].Version == "" {
					all[name] = needed
				}
			}
		}
	}
	maps.Copy(all, i.Tools)
	return all
}
