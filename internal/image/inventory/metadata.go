package inventory

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/package-url/packageurl-go"
	"github.com/pelletier/go-toml/v2"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// npmLicense is a text, or in an old package an object with that text as its type.
type npmLicense struct{ Type string }

func (l *npmLicense) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &l.Type) != nil {
		_ = json.Unmarshal(data, (*struct{ Type string })(l)) // Any other form states no licence.
	}
	return nil
}

func readNPMManifest(document []byte) []Package {
	var manifest struct {
		Name, Version string
		License       npmLicense
		Licenses      []npmLicense
	}
	text, _ := lexical.DecodeText(document)
	_ = json.Unmarshal([]byte(text), &manifest) // A key of another type leaves the others as they are.
	var choices []string
	for _, license := range manifest.Licenses {
		choices = append(choices, license.Type)
	}
	return newPackage(packageurl.TypeNPM, manifest.Name, manifest.Version, []string{cmp.Or(manifest.License.Type, strings.Join(choices, " OR "))})
}

var (
	// pythonField has a second group if its value goes on in the next line.
	pythonField      = lexical.Pattern(`(?m)^([\w-]+): *(.*?)[ \r]*$(\n[ \t])?`)
	pythonHeadersEnd = lexical.Pattern(`\r?\n\r?\n`)
	pythonSeparators = lexical.Pattern(`[-_.]+`)
)

// readPythonMetadata takes the field License only where that is a name. Many packages put the whole text there.
func readPythonMetadata(document []byte) []Package {
	const longestName = 100
	var name, version, expression, named string
	var classified []string
	for _, field := range pythonField().FindAllStringSubmatch(pythonHeadersEnd().Split(string(document), 2)[0], -1) {
		switch value := field[2]; field[1] {
		case "Name":
			name = value
		case "Version":
			version = value
		case "License-Expression":
			expression = value
		case "License":
			if field[3] == "" && len(value) <= longestName && value != "UNKNOWN" {
				named = value
			}
		case "Classifier":
			if parts := strings.Split(value, " :: "); parts[0] == "License" && parts[len(parts)-1] != "OSI Approved" {
				classified = append(classified, parts[len(parts)-1])
			}
		}
	}
	if stated := cmp.Or(expression, named); stated != "" {
		classified = []string{stated}
	}
	return newPackage(packageurl.TypePyPi, pythonSeparators().ReplaceAllString(strings.ToLower(name), "-"), version, classified)
}

func readCondaRecord(document []byte) []Package {
	var record struct{ Name, Version, Build, Subdir, License string }
	_ = json.Unmarshal(document, &record) // What is no record names no package.
	return newPackage(packageurl.TypeConda, record.Name, record.Version, []string{record.License},
		packageurl.Qualifier{Key: "build", Value: record.Build}, packageurl.Qualifier{Key: "subdir", Value: record.Subdir})
}

func readCargoManifest(document []byte) []Package {
	var manifest struct {
		Package struct{ Name, Version, License string }
	}
	_ = toml.Unmarshal(document, &manifest) // What is no manifest names no package.
	// Older crates have a slash for OR.
	crate := manifest.Package
	return newPackage(packageurl.TypeCargo, crate.Name, crate.Version, []string{strings.Join(strings.Fields(strings.ReplaceAll(crate.License, "/", " OR ")), " ")})
}
