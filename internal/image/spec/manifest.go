package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Manifest is a package.json, or a package's entry in a lockfile.
type Manifest struct {
	Name                 string            `json:"name"`
	Version              string            `json:"version"`
	Dependencies         map[string]string `json:"dependencies"`
	DevDependencies      map[string]string `json:"devDependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
	Workspaces           json.RawMessage   `json:"workspaces"`
	Resolved             string            `json:"resolved"`
	Link                 bool              `json:"link"`
}

// Lockfile is a package-lock.json.
type Lockfile struct {
	Packages map[string]Manifest `json:"packages"`
}

// Differences says where locked, the manifest's entry in a lockfile, is out of date.
func (m Manifest) Differences(locked Manifest) (differences []string) {
	declared, listed, either := m.All(), locked.All(), m.All()
	maps.Copy(either, listed)
	for _, name := range sortedKeys(either) {
		was, wasLocal := LocalDependency(listed[name])
		is, isLocal := LocalDependency(declared[name])
		if declared[name] != listed[name] && (!wasLocal || !isLocal || path.Clean(was) != path.Clean(is)) {
			differences = append(differences, fmt.Sprintf("for %s it has %s, and package.json has %s", name, shown(listed[name]), shown(declared[name])))
		}
	}
	return differences
}

func shown(version string) string {
	return cmp.Or(urlWithLogin().ReplaceAllString(version, "https://"), "nothing")
}

// All is the dependencies that an install takes.
func (m Manifest) All() map[string]string {
	all := map[string]string{}
	maps.Copy(all, m.DevDependencies)
	maps.Copy(all, m.Dependencies)
	maps.Copy(all, m.OptionalDependencies)
	return all
}

// ValidateManifests finds what npm would refuse in the files of the prebaked sets, or would accept
// and should not. read gives the file that a key names, or nil.
func (i Image) ValidateManifests(read func(strict.Path) []byte) (problems strict.Problems) {
	for _, set := range sortedKeys(i.Prebake) {
		if i.Prebake[set].FillsStore() {
			continue
		}
		at := strict.Path("prebake").Key(set)
		manifest, lockfile := read(at.Key("package_json")), read(at.Key("lockfile"))
		// A file that could not be read has been reported already.
		if manifest != nil && (lockfile != nil || i.Prebake[set].Lockfile == "") {
			problems = append(problems, i.ValidateManifest(set, manifest, lockfile)...)
		}
	}
	return problems
}

// ValidateManifest checks the files of the named prebaked set. lockfile is nil when the set has none.
func (i Image) ValidateManifest(set string, packageJSON, lockfile []byte) strict.Problems {
	c, at := &checker{image: i}, strict.Path("prebake").Key(set)
	var wanted Manifest
	if err := DecodeJSON(packageJSON, &wanted); err != nil {
		c.Addf(at.Key("package_json"), "is not a package.json (%v): correct it, and save it as UTF-8", err)
		return c.Problems
	}
	declared := wanted.All()
	if i.NeedsPluginSDK(i.Prebake[set]) && declared[PluginSDK] == "" {
		c.Addf(at.Key("package_json"), "is seeded into a directory of OpenCode's, which would then go to the registry for its SDK. Run: npm install --save-exact %s@%s",
			PluginSDK, i.OpenCode.Version)
	}
	if lockfile == nil {
		for _, name := range sortedKeys(declared) {
			c.pinned(at.Key("package_json"), name, declared[name])
		}
		return c.Problems
	}

	const fix = "run `npm install --package-lock-only` beside package.json"
	var lock Lockfile
	if at = at.Key("lockfile"); DecodeJSON(lockfile, &lock) != nil || lock.Packages == nil {
		c.Addf(at, "is not a package-lock.json of npm 7 or later: %s", fix)
		return c.Problems
	}
	for _, difference := range wanted.Differences(lock.Packages[""]) {
		c.Addf(at, "does not match package.json: %s. To update it, %s", difference, fix)
	}
	if sdk, ok := lock.Packages["node_modules/"+PluginSDK]; ok {
		c.pluginSDK(at, sdk.Version)
	}
	return c.Problems
}

// DecodeJSON skips a byte-order mark, as npm does.
func DecodeJSON(data []byte, target any) error {
	// npm itself reads these files, and only as UTF-8.
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), target)
}
