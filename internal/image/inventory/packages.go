package inventory

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const dpkgStatus = "/var/lib/dpkg/status"

var (
	osReleases = []string{"/etc/os-release", "/usr/lib/os-release"}
	// npmManifest is that of an installed package, or of a tool that is one.
	npmManifest = regexp.MustCompile(`(/node_modules/(@[^/]+/)?[^/.][^/]*|^` + spec.ToolsDir + `/[^/]+)/package\.json$`)
	// toolStep is how the image's history names a tool's layer.
	toolStep = regexp.MustCompile(`^install ([a-z]+) (\d\S*)$`)
)

// Package is a deb, a tool or an npm package.
type Package struct {
	// Kind is the type of its package URL: deb, generic for a tool, or npm.
	Kind, Name, Version string
	URL                 string
	// Place is the file that tells of it.
	Place string
}

func describesPackages(name string) bool {
	return name == dpkgStatus || slices.Contains(osReleases, name) || isNpmManifest(name)
}

func isNpmManifest(name string) bool {
	return path.Base(name) == "package.json" && npmManifest.MatchString(name)
}

func (in *Inventory) findPackages() {
	in.findDebs()
	for name, file := range in.Files {
		var manifest struct{ Name, Version string }
		if file.document == nil || !isNpmManifest(name) {
			continue
		}
		// What is no package's manifest is no package.
		if text, _ := lexical.DecodeText(file.document); json.Unmarshal([]byte(text), &manifest) == nil && manifest.Name != "" && manifest.Version != "" {
			scope, bare := path.Split(manifest.Name)
			in.add(packageurl.NewPackageURL(packageurl.TypeNPM, strings.TrimSuffix(scope, "/"), bare, manifest.Version, nil, ""), manifest.Name, name)
		}
	}
	tools := map[string]string{}
	for _, entry := range in.Config.History {
		if match := toolStep.FindStringSubmatch(entry.CreatedBy); match != nil {
			tools[match[1]] = match[2]
		}
	}
	for _, tool := range spec.ToolNames() {
		if dir := spec.ToolsDir + "/" + tool; in.Files[dir].Mode.IsDir() && in.Files[dir+"/package.json"].document == nil {
			in.add(packageurl.NewPackageURL(packageurl.TypeGeneric, "", tool, tools[tool], nil, ""), tool, dir)
		}
	}
	slices.SortFunc(in.Packages, func(a, b Package) int { return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Place, b.Place)) })
}

func (in *Inventory) add(url *packageurl.PackageURL, name, place string) {
	in.Packages = append(in.Packages, Package{url.Type, name, url.Version, url.ToString(), place})
}

func (in *Inventory) findDebs() {
	distribution, release := in.distribution()
	for stanza := range lock.Stanzas(string(in.Files[dpkgStatus].document)) {
		if state := strings.Fields(stanza.Get("Status")); len(state) < 3 || state[2] == "not-installed" || state[2] == "config-files" {
			continue
		}
		qualifiers := packageurl.Qualifiers{{Key: "arch", Value: stanza.Get("Architecture")}, {Key: "distro", Value: strings.TrimSuffix(distribution+"-"+release, "-")}}
		// Advisories name the source package.
		if source := stanza.Get("Source"); source != "" {
			qualifiers = append(qualifiers, packageurl.Qualifier{Key: "upstream", Value: strings.NewReplacer(" (", "@", ")", "").Replace(source)})
		}
		in.add(packageurl.NewPackageURL(packageurl.TypeDebian, distribution, stanza.Get("Package"), stanza.Get("Version"), qualifiers, ""), stanza.Get("Package"), dpkgStatus)
	}
}

// distribution is the ID and the VERSION_ID of os-release.
func (in *Inventory) distribution() (id, version string) {
	for _, name := range osReleases {
		for line := range strings.Lines(string(in.Files[name].document)) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
			case "ID":
				id = cmp.Or(id, strings.Trim(value, `"'`))
			case "VERSION_ID":
				version = cmp.Or(version, strings.Trim(value, `"'`))
			}
		}
	}
	return cmp.Or(id, "debian"), version
}
