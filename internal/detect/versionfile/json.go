package versionfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/devcontainer"
)

type manifest struct {
	PackageManager string
	// Old packages have a list for engines.
	Engines, Volta json.RawMessage
	DevEngines     struct{ Runtime, PackageManager json.RawMessage }
}

func decodeManifest(text string) (m manifest, err error) {
	if err = json.Unmarshal([]byte(text), &m); err == nil {
		return m, nil
	}
	line := 0
	if located, ok := errors.AsType[*json.SyntaxError](err); ok {
		line = 1 + strings.Count(text[:located.Offset], "\n")
	}
	return m, malformed(line, "a package.json")
}

// PackageManager gives that key of a package.json, less the checksum. Both are empty where there is none.
func PackageManager(text string) (name, version string, err error) {
	m, err := decodeManifest(text)
	name, version, _ = strings.Cut(m.PackageManager, "@")
	version, _, _ = strings.Cut(version, "+")
	return name, version, err
}

func packageJSON(tool, text string) (Stated, error) {
	if name, version, err := PackageManager(text); name == tool || err != nil {
		return Stated{Range: version}, err
	}
	m, _ := decodeManifest(text) // It has just been read.
	return Stated{Range: cmp.Or(byName(m.Volta, tool), devEngine(m.DevEngines.Runtime, tool), devEngine(m.DevEngines.PackageManager, tool), byName(m.Engines, tool))}, nil
}

func byName(object json.RawMessage, tool string) string {
	var versions map[string]string
	_ = json.Unmarshal(object, &versions) // Any other form names no version.
	return versions[tool]
}

// devEngine reads one engine, or a list of them.
func devEngine(value json.RawMessage, tool string) string {
	type engine struct{ Name, Version string }
	engines := make([]engine, 1)
	if json.Unmarshal(value, &engines[0]) != nil {
		_ = json.Unmarshal(value, &engines) // Any other form names no version.
	}
	for _, e := range engines {
		if version, _, _ := strings.Cut(e.Version, "+"); e.Name == tool {
			return version
		}
	}
	return ""
}

func devContainer(tool, text string) (Stated, error) {
	file, err := devcontainer.Parse(text)
	return Stated{Range: file.Version(tool)}, err
}
