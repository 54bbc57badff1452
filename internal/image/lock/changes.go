package lock

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Versions gives each package's versions. There are several where a tree or a later step has another.
type Versions map[string][]string

// Add keeps a package's versions sorted.
func (v Versions) Add(name, version string) {
	if at, found := slices.BinarySearch(v[name], version); !found {
		v[name] = slices.Insert(v[name], at, version)
	}
}

// Change is a name whose versions differ. Was is empty for a new name, and Is for a removed name.
type Change struct{ Name, Was, Is string }

// String is as in "curl 8.5.0-2 -> 8.5.0-3".
func (c Change) String() string {
	switch {
	case c.Was == "":
		return fmt.Sprintf("+ %s %s", c.Name, c.Is)
	case c.Is == "":
		return fmt.Sprintf("- %s %s", c.Name, c.Was)
	}
	return fmt.Sprintf("%s %s -> %s", c.Name, c.Was, c.Is)
}

// BuildOnly reports whether the change is to a deb that only a build stage uses.
func (c Change) BuildOnly() bool { return strings.HasPrefix(c.Name, buildOnly) }

// Diff is sorted by name.
func (v Versions) Diff(before Versions) (changes []Change) {
	all := Versions{}
	maps.Copy(all, v)
	maps.Copy(all, before)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if was, is := strings.Join(before[name], ", "), strings.Join(v[name], ", "); was != is {
			changes = append(changes, Change{name, was, is})
		}
	}
	return changes
}

// Changes is Diff as lines.
func (v Versions) Changes(before Versions) (lines []string) {
	for _, change := range v.Diff(before) {
		lines = append(lines, change.String())
	}
	return lines
}

var condaFile = lexical.Pattern(`^(.+)-([^-]+-[^-]+)\.(conda|tar\.bz2)$`)

// CondaName gives the package and the version of a file of conda-forge. Both are empty for any other address.
func CondaName(address string) (name, version string) {
	if match := condaFile().FindStringSubmatch(path.Base(address)); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

const buildOnly = "build-only "

// Versions lists all that p holds. A deb of the image has its bare name, and any other name starts with its kind and a space. p may be nil.
func (p *Platform) Versions() Versions {
	versions := Versions{}
	if p == nil {
		return versions
	}
	versions.Add("the base", fmt.Sprintf("%.19s", p.Base.Digest))
	for tool, choice := range p.Choices {
		versions.Add("version of "+tool, choice.Version)
	}
	for key, ids := range p.Apt {
		for _, id := range ids {
			name, version, _ := strings.Cut(id, "=")
			if strings.HasPrefix(key, ForTheBuild) {
				name = buildOnly + name
			}
			versions.Add(name, version)
		}
	}
	for _, downloads := range p.Tools {
		for _, download := range downloads {
			if name, version := CondaName(download.Address); name != "" {
				versions.Add("conda "+name, version)
			} else {
				versions.Add("tool "+download.Address, fmt.Sprintf("%.19s", download.Checksum))
			}
		}
	}
	for _, tree := range p.Trees {
		for place, entry := range tree.Packages {
			if name := npmName(place); name != "" && entry["version"] != nil {
				versions.Add("npm "+name, text(entry["version"]))
			}
		}
	}
	return versions
}
