package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// workspaceMark is a key that tells msb-seed that a package in the image is only a manifest.
const workspaceMark = "msbWorkspace"

const updateLockfile = "run `npm install --package-lock-only` beside package.json"

func (r *reader) npm(project recipe.Project) error {
	root, lock := spec.Manifest{Dependencies: project.Dependencies}, spec.Lockfile{}
	// What is wrong with these two files is reported at their own keys.
	if (project.Manifest != "" && r.decode(project.Manifest, &root) != nil) || (project.Lockfile != "" && (r.decode(project.Lockfile, &lock) != nil || lock.Packages == nil)) {
		return nil //nolint:nilerr // see above
	}
	settings := npmrc{}
	if project.Manifest != "" {
		text, _ := r.Read(path.Join(r.dir, ".npmrc")) // most projects have none
		var err error
		if settings, err = readNpmrc(text); err != nil {
			return fmt.Errorf("%s %w", path.Join(r.dir, ".npmrc"), err)
		}
	}
	workspaces, err := r.workspaces(root)
	if err != nil {
		return err
	}
	if len(workspaces) > 0 && project.Lockfile == "" {
		return fmt.Errorf("has workspaces, whose versions only a lockfile pins: %s, and set lockfile", updateLockfile)
	}
	seen := map[string]bool{r.dir: true}
	for _, dir := range workspaces {
		seen[dir] = true
	}
	for _, dir := range workspaces {
		if err := r.workspace(dir, lock, seen); err != nil {
			return err
		}
	}
	if err := r.localDependencies(r.dir, root, seen); err != nil {
		return err
	}
	if err := r.lockedLocals(lock, seen, settings); err != nil {
		return err
	}
	if len(settings) > 0 {
		r.Texts[path.Join(r.dir, ".npmrc")] = settings.encode()
	}
	return nil
}

func (r *reader) decode(name string, into any) error {
	text, err := r.Read(name)
	if err != nil {
		return err
	}
	if err := spec.DecodeJSON(text, into); err != nil {
		return fmt.Errorf("%s cannot be read (%w): correct it, and save it as UTF-8", name, err)
	}
	return nil
}

// manifest reads a package.json, and also gives each of its keys as it is written.
func (r *reader) manifest(name string) (manifest spec.Manifest, keys map[string]json.RawMessage, err error) {
	if err := r.decode(name, &manifest); err != nil {
		return manifest, nil, err
	}
	if r.decode(name, &keys) != nil || keys == nil {
		return manifest, nil, fmt.Errorf("%s is not a package.json: correct it", name)
	}
	return manifest, keys, nil
}

// matchesLock compares the manifest at name with its entry in a lockfile of npm's.
func matchesLock(name string, manifest, locked spec.Manifest) error {
	if differences := manifest.Differences(locked); len(differences) > 0 {
		return fmt.Errorf("the lockfile does not match %s: %s. To update it, %s", name, differences[0], updateLockfile)
	}
	return nil
}

// workspaces lists the directories that the root's patterns match.
func (r *reader) workspaces(root spec.Manifest) ([]string, error) {
	var patterns []string
	if json.Unmarshal(root.Workspaces, &patterns) != nil {
		var yarns struct{ Packages []string }
		_ = json.Unmarshal(root.Workspaces, &yarns) // npm says what is wrong with any other form
		patterns = yarns.Packages
	}
	var dirs []string
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		manifests, err := locate(r.dir, pattern+"/package.json")
		if err != nil {
			return nil, err
		}
		// The project's own directory is no pattern, whatever characters it has.
		top := "."
		if below, ok := strings.CutPrefix(manifests, r.dir+"/"); ok {
			top, manifests = r.dir, below
		}
		found, err := r.Find(top, []string{manifests})
		if err != nil {
			return nil, err
		}
		for _, manifest := range found {
			if dirs = slices.DeleteFunc(dirs, func(dir string) bool { return dir == path.Dir(manifest) }); !negated && path.Dir(manifest) != r.dir {
				dirs = append(dirs, path.Dir(manifest))
			}
		}
	}
	return dirs, nil
}

// workspace takes a workspace's manifest alone, without the scripts, which would need its sources.
func (r *reader) workspace(dir string, lock spec.Lockfile, seen map[string]bool) error {
	name := path.Join(dir, "package.json")
	manifest, keys, err := r.manifest(name)
	if err != nil {
		return err
	}
	relative, _ := filepath.Rel(r.dir, dir)
	locked, listed := lock.Packages[relative]
	if !listed {
		return fmt.Errorf("the lockfile lacks the workspace %s: %s", dir, updateLockfile)
	}
	if err := matchesLock(name, manifest, locked); err != nil {
		return err
	}
	delete(keys, "scripts")
	keys[workspaceMark] = json.RawMessage("true")
	r.Texts[name], _ = json.Marshal(keys) // it has just been decoded

	// npm links a program only if its file is there.
	var programs map[string]string
	if only := ""; json.Unmarshal(keys["bin"], &only) == nil {
		programs = map[string]string{"": only}
	} else {
		_ = json.Unmarshal(keys["bin"], &programs)
	}
	for _, program := range programs {
		if program = path.Join(dir, path.Clean("/"+program)); program != dir && program != name {
			r.Texts[program] = []byte{}
		}
	}
	return r.localDependencies(dir, manifest, seen)
}

func (r *reader) localDependencies(dir string, manifest spec.Manifest, seen map[string]bool) error {
	for _, version := range slices.Sorted(maps.Values(manifest.All())) {
		if named, local := spec.LocalDependency(version); local {
			if err := r.local(dir, named, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// local takes the whole of an archive or a directory that is a dependency, and of those that it has.
func (r *reader) local(dir, named string, seen map[string]bool) error {
	name, err := locate(dir, named)
	if err != nil || seen[name] {
		return err
	}
	seen[name], r.Whole = true, append(r.Whole, name)
	if manifest := (spec.Manifest{}); r.decode(path.Join(name, "package.json"), &manifest) == nil {
		return r.localDependencies(name, manifest, seen)
	}
	return nil
}

// lockedLocals takes what only the lockfile names, as after an override or a pattern with braces.
func (r *reader) lockedLocals(lock spec.Lockfile, seen map[string]bool, settings npmrc) (err error) {
	for _, key := range slices.Sorted(maps.Keys(lock.Packages)) {
		locked := lock.Packages[key]
		named, packed := strings.CutPrefix(locked.Resolved, "file:")
		switch {
		case slices.Contains(strings.Split(named, "/"), "node_modules"):
		case packed:
			// Some versions of npm copy a directory by default, and a lockfile of theirs fits no other setting.
			if _, err := r.Read(path.Join(r.dir, named, "package.json")); err == nil && settings["install-links"] == nil {
				settings["install-links"] = []string{"true"}
			}
			err = r.local(r.dir, named, seen)
		case locked.Link && !seen[path.Join(r.dir, named)]:
			if named, err = locate(r.dir, named); err == nil {
				seen[named] = true
				err = r.workspace(named, lock, seen)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
