package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type manifest struct {
	Version              string            `json:"version"`
	Dependencies         map[string]string `json:"dependencies"`
	DevDependencies      map[string]string `json:"devDependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
}

func (m manifest) all() map[string]string {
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
	var wanted manifest
	if err := decodeJSON(packageJSON, &wanted); err != nil {
		c.Addf(at.Key("package_json"), "is not a package.json (%v): correct it, and save it as UTF-8", err)
		return c.Problems
	}
	declared := wanted.all()
	if i.NeedsPluginSDK(i.Prebake[set]) && declared[PluginSDK] == "" {
		c.Addf(at.Key("package_json"), "is seeded into a directory of OpenCode's, which would then go to the registry for its SDK. Run: npm install --save-exact %s@%s",
			PluginSDK, i.OpenCode.Version)
	}
	if lockfile == nil {
		for _, name := range sortedKeys(declared) {
			c.dependency(at.Key("package_json"), name, declared[name])
		}
		return c.Problems
	}

	const fix = "run `npm install --package-lock-only` beside package.json"
	var lock struct {
		Packages map[string]manifest `json:"packages"`
	}
	if at = at.Key("lockfile"); decodeJSON(lockfile, &lock) != nil || lock.Packages == nil {
		c.Addf(at, "is not a package-lock.json of npm 7 or later: %s", fix)
		return c.Problems
	}
	locked := lock.Packages[""].all()
	either := maps.Clone(declared)
	maps.Copy(either, locked)
	for _, name := range sortedKeys(either) {
		if declared[name] != locked[name] {
			c.Addf(at, "does not match package.json: for %s it has %s, and package.json has %s. To update it, %s",
				name, cmp.Or(locked[name], "nothing"), cmp.Or(declared[name], "nothing"), fix)
		}
	}
	if sdk, ok := lock.Packages["node_modules/"+PluginSDK]; ok {
		c.pluginSDK(at, sdk.Version)
	}
	return c.Problems
}

// decodeJSON skips a byte-order mark, as npm does.
func decodeJSON[T any](data []byte, target *T) error {
	// npm itself reads these files, and only as UTF-8.
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), target)
}
