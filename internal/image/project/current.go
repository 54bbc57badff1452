package project

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

func behind(lockfile, dir, name, command string) error {
	return fmt.Errorf("%s is behind %s, which asks for another %.80s: run `%s`", lockfile, path.Join(dir, "package.json"), name, command)
}

// pnpmIsCurrent compares the manifests with the lockfile, because `pnpm fetch` reads only the second.
func (r *reader) pnpmIsCurrent(lockfile string, text []byte) error {
	// Only the start of the last document is parsed, which is a small part of the file.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	head, _, _ := bytes.Cut(text[max(bytes.LastIndex(text, []byte("\n---\n")), 0):], []byte("\npackages:"))
	var lock struct {
		Overrides map[string]string
		Hooks     string `yaml:"pnpmfileChecksum"`
		Importers map[string]struct {
			Usual    map[string]struct{ Specifier string } `yaml:"dependencies"`
			Dev      map[string]struct{ Specifier string } `yaml:"devDependencies"`
			Optional map[string]struct{ Specifier string } `yaml:"optionalDependencies"`
		}
	}
	// An old format has no specifiers there, and a hook can change any manifest.
	if _, noHooks := r.Read(path.Join(r.dir, ".pnpmfile.cjs")); yaml.Unmarshal(head, &lock) != nil || lock.Hooks != "" || noHooks == nil {
		return nil //nolint:nilerr // see above
	}
	overridden := strings.Join(slices.Collect(maps.Keys(lock.Overrides)), " ")
	for _, member := range slices.Sorted(maps.Keys(lock.Importers)) {
		var manifest spec.Manifest
		dir, locked := path.Join(r.dir, member), lock.Importers[member]
		_ = r.decode(path.Join(dir, "package.json"), &manifest) // The context need not have the manifests.
		wanted := manifest.All()
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			has := []string{locked.Usual[name].Specifier, locked.Dev[name].Specifier, locked.Optional[name].Specifier}
			if !slices.Contains(has, wanted[name]) && !strings.Contains(overridden, name) && !strings.HasPrefix(wanted[name], "link:") {
				return behind(lockfile, dir, name, "pnpm install --lockfile-only")
			}
		}
	}
	return nil
}

// yarnIsCurrent is for yarn 1, whose --frozen-lockfile lets a workspace take packages that the lockfile lacks. manifests are by directory.
func yarnIsCurrent(lockfile string, text []byte, manifests map[string]spec.Manifest) error {
	if path.Base(lockfile) != "yarn.lock" || bytes.Contains(text, []byte("\n__metadata:")) {
		return nil
	}
	// A line such as `"a@^1", a@^1.2:` starts each package.
	locked := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if patterns, starts := strings.CutSuffix(strings.TrimRight(line, "\r\n"), ":"); starts && !strings.HasPrefix(line, " ") {
			for pattern := range strings.SplitSeq(patterns, ", ") {
				locked[strings.Trim(pattern, `"`)] = true
			}
		}
	}
	own := map[string]bool{}
	for _, manifest := range manifests {
		own[manifest.Name] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(manifests)) {
		wanted := manifests[dir].All()
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			_, local := spec.LocalDependency(strings.Replace(wanted[name], "link:", "file:", 1))
			if !local && !own[name] && !locked[name+"@"+wanted[name]] && !locked[name+"@"+manifests[dir].DevDependencies[name]] {
				return behind(lockfile, dir, name, "yarn install")
			}
		}
	}
	return nil
}
