package lock

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type packageLock struct {
	LockfileVersion int                                   `json:"lockfileVersion"`
	Packages        map[string]map[string]json.RawMessage `json:"packages"`
}

func text(value json.RawMessage) (s string) {
	_ = json.Unmarshal(value, &s) // Any other value is as good as none.
	return s
}

// ParseTree reads a package-lock.json. It drops the URL of each package of a registry, which npm
// then finds by its name and version, and checks against its integrity value.
func ParseTree(answer []byte, manifest string) (Tree, error) {
	var parsed packageLock
	if err := json.Unmarshal(answer, &parsed); err != nil || parsed.Packages == nil {
		return Tree{}, errors.New("npm wrote no lockfile with packages: use a base whose npm is 7 or later")
	}
	written := map[string]bool{}
	for _, entry := range parsed.Packages {
		for _, key := range []string{"dependencies", "optionalDependencies", "devDependencies"} {
			var dependencies map[string]string
			_ = json.Unmarshal(entry[key], &dependencies) // An entry need not have dependencies.
			for _, wanted := range dependencies {
				written[wanted] = true
			}
		}
	}
	for _, place := range slices.Sorted(maps.Keys(parsed.Packages)) {
		entry := parsed.Packages[place]
		// A registry may word these two keys otherwise than its mirror.
		delete(entry, "deprecated")
		delete(entry, "funding")
		switch address := text(entry["resolved"]); {
		case strings.HasPrefix(address, "http") && entry["integrity"] == nil:
			return Tree{}, fmt.Errorf("the registry gives no checksum for %s, so it cannot be locked", place)
		case strings.HasPrefix(address, "http") && !written[address]:
			delete(entry, "resolved")
		case strings.Contains(address, "http") && urlLogin().MatchString(address):
			return Tree{}, fmt.Errorf("the address of %s holds a login, which must not be in a lock: take it from a registry", place)
		}
	}
	return Tree{manifest, parsed.Packages}, nil
}

// Lockfile is the tree as npm reads it, less the packages with the given names.
func (t Tree) Lockfile(without ...string) string {
	packages := maps.Clone(t.Packages)
	maps.DeleteFunc(packages, func(place string, _ map[string]json.RawMessage) bool { return slices.Contains(without, npmName(place)) })
	encoded, _ := json.Marshal(packageLock{3, packages}) // The packages were read from JSON.
	return string(encoded)
}

// npmName is empty for the project itself.
func npmName(place string) string {
	const dir = "node_modules/"
	if at := strings.LastIndex(place, dir); at >= 0 {
		return place[at+len(dir):]
	}
	return ""
}
