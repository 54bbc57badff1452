package inventory

import (
	"archive/zip"
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func zipOf(t *testing.T, name, content string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	file, err := archive.Create(name)
	require.NoError(t, err)
	_, err = file.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return data.String()
}

// declared gives the licence of each package URL, with the text of a name that the SBOM defines.
func declared(t *testing.T, in *Inventory) map[string]string {
	text, err := in.SBOM()
	require.NoError(t, err)
	document, err := spdxjson.Read(bytes.NewReader(text))
	require.NoError(t, err)
	licenses := map[string]string{}
	for _, p := range document.Packages[1:] {
		for _, other := range document.OtherLicenses {
			p.PackageLicenseDeclared = strings.ReplaceAll(p.PackageLicenseDeclared, other.LicenseIdentifier, "<"+other.ExtractedText+">")
		}
		licenses[p.PackageExternalReferences[0].Locator] = p.PackageLicenseDeclared
	}
	return licenses
}

func TestEachLanguagesPackagesHaveTheLicenceThatTheyState(t *testing.T) {
	const classified = "Classifier: License :: OSI Approved :: BSD License\n"
	in := read(t, map[string]string{
		"var/lib/dpkg/status":        "Package: jq\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n",
		"usr/share/doc/jq/copyright": "Files: *\nLicense: MIT\n\nFiles: a\nLicense: GPL-2+ or Artistic\n\nLicense: MIT\n text\n",

		"p/A_b-1.dist-info/METADATA": "Name: A_b\r\nVersion: 1\r\nLicense-Expression: MIT OR Apache-2.0\r\nLicense: other\r\n\r\nName: in the description\r\n",
		"p/long-1.egg-info/PKG-INFO": "Name: long\nVersion: 1\nLicense: Copyright\n        more text\n" + classified,
		"p/file-1.egg-info":          "Name: file\nVersion: 1\nLicense: UNKNOWN\n",
		"p/wheel-1-py3-none-any.whl": zipOf(t, "wheel-1.dist-info/METADATA", "Name: wheel\nVersion: 1\nLicense: MIT License\n"),
		"p/damaged.whl":              "no archive",

		"c/conda-meta/zlib-1-h0.json":                         `{"name": "zlib", "version": "1", "build": "h0", "subdir": "linux-64", "license": "LicenseRef-Own"}`,
		"r/cache/old-1.crate":                                 string(testenv.TarGz(t, map[string]string{"old-1/Cargo.toml": "[package]\nname = 'old'\nversion = '1'\nlicense = 'MIT / Apache-2.0'"})),
		"go/pkg/mod/cache/download/a.test/!big/@v/v1.0.0.zip": "",
		"go/pkg/mod/cache/download/a.test/less/@v/v1.0.0.mod": "",

		"n/node_modules/object/package.json": `{"name": "object", "version": "1", "license": {"type": "ISC"}}`,
		"n/node_modules/list/package.json":   `{"name": "list", "version": "1", "licenses": [{"type": "MIT"}, {"type": "ISC"}]}`,
		"n/node_modules/odd/package.json":    `{"licenses": "MIT", "license": 1, "name": "odd", "version": "1"}`,
		"s/pnpm/store/v11/index.db":          "sha512-A==\tstored@1.0.0\xd4r",
		"s/pnpm/store/v11/files/00/1":        `{"name": "stored", "version": "1.0.0", "license": "MIT"}`,
		"s/pnpm/store/v11/files/00/2":        `{"name": "an-example-in-it", "version": "1.0.0"}`,
	})
	assert.Equal(t, map[string]string{
		"pkg:deb/debian/jq@1?arch=all&distro=debian": "<GPL-2+ or Artistic> AND MIT",
		"pkg:pypi/a-b@1": "MIT OR Apache-2.0", "pkg:pypi/long@1": "<BSD License>", "pkg:pypi/file@1": noAssertion, "pkg:pypi/wheel@1": "MIT",
		"pkg:conda/zlib@1?build=h0&subdir=linux-64": "<LicenseRef-Own>", "pkg:cargo/old@1": "MIT OR Apache-2.0", "pkg:golang/a.test/Big@v1.0.0": noAssertion,
		"pkg:npm/object@1": "ISC", "pkg:npm/list@1": "MIT OR ISC", "pkg:npm/odd@1": noAssertion, "pkg:npm/stored@1.0.0": "MIT",
	}, declared(t, in))
}

func TestAGoProgramTellsWhatWasCompiledIntoIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("an image holds only programs for Linux")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	program := testenv.ReadFile(t, self)
	version, _, _ := strings.Cut(strings.TrimPrefix(runtime.Version(), "go"), " ")
	found := declared(t, read(t, map[string]string{"lib/whole.so": program, "lib/cut.so": program[:4096]}))
	assert.Contains(t, found, "pkg:golang/stdlib@"+version)
}
