package project

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// A lockfile of pnpm's is read in every plan, and takes a YAML parser most of a second.
var pnpmLocal = lexical.Pattern(`(?m)^ +resolution: \{.*?(?:tarball: '?file:|(directory): '?)([^,'}]+)`)

// pnpmSettings decide what `pnpm fetch` takes, or what pnpm wants to know of a package before it installs.
var pnpmSettings = []string{
	"configDependencies", "patchedDependencies", "supportedArchitectures", "enableGlobalVirtualStore",
	"minimumReleaseAge", "minimumReleaseAgeExclude", "minimumReleaseAgeIgnoreMissingTime", "minimumReleaseAgeStrict",
	"trustLockfile", "trustPolicy", "trustPolicyExclude", "trustPolicyIgnoreAfter", "blockExoticSubdeps",
}

type patches struct {
	Files map[string]string `json:"patchedDependencies" yaml:"patchedDependencies"`
}

func (r *reader) pnpm(lockfile string) error {
	lock, err := r.keep(lockfile)
	if err != nil {
		return err
	}
	if !bytes.Contains(lock, []byte("lockfileVersion:")) {
		return fmt.Errorf("%s is not a lockfile of pnpm's in UTF-8: run `pnpm install --lockfile-only`", lockfile)
	}
	if err := r.pnpmIsCurrent(lockfile, lock); err != nil {
		return err
	}
	// pnpm keeps its settings in either file, by its version. Both may be missing.
	var manifest struct {
		PNPM map[string]json.RawMessage `json:"pnpm,omitempty"`
	}
	manifestName, workspaceName := path.Join(r.dir, "package.json"), path.Join(r.dir, "pnpm-workspace.yaml")
	_ = r.decode(manifestName, &manifest)
	maps.DeleteFunc(manifest.PNPM, func(key string, _ json.RawMessage) bool { return !slices.Contains(pnpmSettings, key) })
	r.Texts[manifestName], _ = json.Marshal(manifest)
	if err := r.keepYAML(workspaceName, pnpmSettings); err != nil {
		return err
	}
	var patched patches
	_ = json.Unmarshal(manifest.PNPM["patchedDependencies"], &patched.Files) // pnpm says what is wrong with any other form
	if settings := r.Texts[workspaceName]; settings != nil {
		_ = yaml.Unmarshal(settings, &patched)
		r.Texts[workspaceName] = append(settings, "packages: [.]\n"...)
	}

	whole := slices.Sorted(maps.Values(patched.Files))
	for _, found := range pnpmLocal().FindAllSubmatch(lock, -1) {
		if found[1] == nil {
			whole = append(whole, string(found[2]))
			continue
		}
		// A directory is not kept in the store, so it need only be there.
		dir, err := locate(r.dir, string(found[2]))
		if err != nil {
			return err
		}
		if dir != r.dir {
			r.Texts[path.Join(dir, "package.json")] = []byte(`{"name": "local", "version": "0.0.0"}`)
		}
	}
	for _, named := range whole {
		if err := r.takeWhole(r.dir, named); err != nil {
			return err
		}
	}
	return r.keepRegistries()
}
