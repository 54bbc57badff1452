package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	dpkgStatus = "/var/lib/dpkg/status"
	debDocs    = "/usr/share/doc/"
)

var (
	osReleases = []string{"/etc/os-release", "/usr/lib/os-release"}
	// debLicense is a field of a copyright file in Debian's machine-readable form.
	debLicense = lexical.Pattern(`(?m)^License:[ \t]*(\S.*?)[ \t]*$`)
)

func describesDebs(name string) bool {
	return name == dpkgStatus || slices.Contains(osReleases, name) || (strings.HasPrefix(name, debDocs) && strings.HasSuffix(name, "/copyright"))
}

func (in *Inventory) findDebs() {
	distribution, release := in.distribution()
	for stanza := range lock.Stanzas(string(in.Files[dpkgStatus].document)) {
		if state := strings.Fields(stanza.Get("Status")); len(state) < 3 || state[2] == "not-installed" || state[2] == "config-files" {
			continue
		}
		name := stanza.Get("Package")
		qualifiers := packageurl.Qualifiers{{Key: "arch", Value: stanza.Get("Architecture")}, {Key: "distro", Value: strings.TrimSuffix(distribution+"-"+release, "-")}}
		// Advisories name the source package.
		if source := stanza.Get("Source"); source != "" {
			qualifiers = append(qualifiers, packageurl.Qualifier{Key: "upstream", Value: strings.NewReplacer(" (", "@", ")", "").Replace(source)})
		}
		url := packageurl.NewPackageURL(packageurl.TypeDebian, distribution, name, stanza.Get("Version"), qualifiers, "")
		in.add(dpkgStatus, []Package{{Kind: url.Type, Name: name, Version: url.Version, URL: url.ToString(), Licenses: in.licensesOfDeb(name)}})
	}
}

func (in *Inventory) licensesOfDeb(name string) (licenses []string) {
	copyright, _ := in.follow(debDocs + name + "/copyright")
	for _, match := range debLicense().FindAllSubmatch(copyright.document, -1) {
		licenses = append(licenses, string(match[1]))
	}
	return slices.Compact(slices.Sorted(slices.Values(licenses)))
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
