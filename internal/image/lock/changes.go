package lock

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Versions gives each package's versions. There are several where a tree or a later step has another.
type Versions map[string][]string

// Add keeps them sorted.
func (v Versions) Add(name, version string) {
	if at, found := slices.BinarySearch(v[name], version); !found {
		v[name] = slices.Insert(v[name], at, version)
	}
}

// Changes has a line for each name that differs, as in "curl 8.5.0-2 -> 8.5.0-3".
func (v Versions) Changes(before Versions) (lines []string) {
	all := Versions{}
	maps.Copy(all, v)
	maps.Copy(all, before)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch was, is := strings.Join(before[name], ", "), strings.Join(v[name], ", "); {
		case was == is:
		case was == "":
			lines = append(lines, fmt.Sprintf("+ %s %s", name, is))
		case is == "":
			lines = append(lines, fmt.Sprintf("- %s %s", name, was))
		default:
			lines = append(lines, fmt.Sprintf("%s %s -> %s", name, was, is))
		}
	}
	return lines
}

var condaFile = regexp.MustCompile(`^(.+)-([^-]+-[^-]+)\.(conda|tar\.bz2)$`)

// CondaName takes a file of conda-forge apart. It is empty for any other address.
func CondaName(address string) (name, version string) {
	if match := condaFile.FindStringSubmatch(path.Base(address)); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// BuildOnly is the kind of a deb that a build stage uses.
const BuildOnly = "build-only "

// Versions lists all that p holds. A name that is not that of a deb of the image starts with its kind and a space. p may be nil.
func (p *Platform) Versions() Versions {
	versions := Versions{}
	if p == nil {
		return versions
	}
	versions.Add("the base", fmt.Sprintf("%.19s", p.Base.Digest))
	for key, ids := range p.Apt {
		for _, id := range ids {
			name, version, _ := strings.Cut(id, "=")
			if strings.HasPrefix(key, ForTheBuild) {
				name = BuildOnly + name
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
