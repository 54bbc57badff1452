package inventory

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Package is one that the image holds, installed, in a package manager's store or compiled into a program.
type Package struct {
	// Kind is the type of its package URL. A tool that is no package of another kind is generic.
	Kind, Name, Version string
	URL                 string
	// Licenses are as its own metadata words them, and all of them apply.
	Licenses []string
	// Place is the file that tells of it.
	Place string
}

// newPackage takes a name with its scope or its module's whole path. It gives none for metadata that names no package.
func newPackage(kind, name, version string, licenses []string, qualifiers ...packageurl.Qualifier) []Package {
	if name == "" || version == "" {
		return nil
	}
	namespace, bare := path.Split(name)
	url := packageurl.NewPackageURL(kind, strings.TrimSuffix(namespace, "/"), bare, version, qualifiers, "")
	return []Package{{Kind: kind, Name: name, Version: version, URL: url.ToString(), Licenses: slices.DeleteFunc(licenses, func(text string) bool { return text == "" })}}
}

// documents are the small files that each describe one package. The first that matches a path reads it.
var documents = []struct {
	// hint is in every path that matches, and spares most paths the pattern.
	hint    string
	pattern func() *regexp.Regexp
	read    func(document []byte) []Package
}{
	{"/package.json", lexical.Pattern(`(/node_modules/(@[^/]+/)?[^/.][^/]*|/install/cache/(@[^/]+/)?[^/@]+@[^/@]+@@@\d+|^` + spec.ToolsDir + `/[^/]+)/package\.json$`), readNPMManifest},
	{"-info", lexical.Pattern(`\.(dist-info/METADATA|egg-info(/PKG-INFO)?)$`), readPythonMetadata},
	{"/conda-meta/", lexical.Pattern(`/conda-meta/[^/]+\.json$`), readCondaRecord},
}

func readerOf(name string) func([]byte) []Package {
	for _, kind := range documents {
		if strings.Contains(name, kind.hint) && kind.pattern().MatchString(name) {
			return kind.read
		}
	}
	return nil
}

func describesPackages(name string) bool { return readerOf(name) != nil || describesDebs(name) }

func (in *Inventory) findPackages() {
	in.findDebs()
	in.findInPNPMStores()
	for name, file := range in.Files {
		if read := readerOf(name); read != nil && file.document != nil {
			in.add(name, read(file.document))
		}
		in.add(name, file.holds)
	}
	in.findTools()
	slices.SortFunc(in.Packages, func(a, b Package) int { return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.Place, b.Place)) })
}

func (in *Inventory) add(place string, found []Package) {
	for _, p := range found {
		p.Place = place
		in.Packages = append(in.Packages, p)
	}
}

// toolStep is how the image's history names a tool's layer.
var toolStep = lexical.Pattern(`^install ([a-z]+) (\d\S*)$`)

func (in *Inventory) findTools() {
	versions := map[string]string{}
	for _, entry := range in.Config.History {
		if match := toolStep().FindStringSubmatch(entry.CreatedBy); match != nil {
			versions[match[1]] = match[2]
		}
	}
	for _, tool := range spec.ToolNames() {
		if dir := spec.ToolsDir + "/" + tool; in.Files[dir].Mode.IsDir() && in.Files[dir+"/package.json"].document == nil {
			url := packageurl.NewPackageURL(packageurl.TypeGeneric, "", tool, versions[tool], nil, "")
			in.add(dir, []Package{{Kind: url.Type, Name: tool, Version: url.Version, URL: url.ToString()}})
		}
	}
}
