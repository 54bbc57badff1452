package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// installKeys are those of a package.json that decide what is installed, so that an edit to any other fetches nothing.
var installKeys = []string{
	"name", "version", "private", "bin", "workspaces", "engines", "devEngines", "os", "cpu", "installConfig",
	"dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "bundleDependencies", "bundledDependencies",
	"dependenciesMeta", "peerDependenciesMeta", "overrides", "resolutions", "patchedDependencies", "trustedDependencies", "catalog", "catalogs",
}

// yarnSettings decide what berry fetches, and under which names it keeps that.
var yarnSettings = []string{
	"cacheMigrationMode", "catalog", "catalogs", "checksumBehavior", "compressionLevel", "defaultProtocol", "enableGlobalCache", "enableTransparentWorkspaces",
	"nmHoistingLimits", "nodeLinker", "packageExtensions", "supportedArchitectures", "approvedGitRepositories",
}

// keepManifest keeps the installKeys of a package.json.
func (r *reader) keepManifest(name string) (spec.Manifest, error) {
	manifest, keys, err := r.manifest(name)
	if err != nil {
		return manifest, err
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return !slices.Contains(installKeys, key) })
	r.Texts[name], _ = json.Marshal(keys) // It has just been decoded.
	return manifest, nil
}

// npmCache reads a project whose install runs in the sandbox.
func (r *reader) npmCache(project recipe.Project) error {
	project.Manifest = path.Join(r.dir, "package.json")
	text, err := r.keep(project.Lockfile)
	if err != nil {
		return err
	}
	manifest, err := r.keepManifest(project.Manifest)
	if err != nil {
		return err
	}
	var lock struct {
		spec.Lockfile
		Version int `json:"lockfileVersion"`
	}
	if spec.DecodeJSON(text, &lock) != nil || (lock.Packages == nil && lock.Version != 1) {
		return fmt.Errorf("%s is not a lockfile of npm's in UTF-8: %s", project.Lockfile, updateLockfile)
	}
	if err := matchesLock(project.Manifest, manifest, lock.Packages[""]); err != nil && lock.Packages != nil {
		return err
	}
	if err := r.npm(project); err != nil {
		return err
	}
	return r.keepRegistries()
}

func (r *reader) yarn(lockfile string) error {
	if err := r.keepYAML(path.Join(r.dir, ".yarnrc.yml"), yarnSettings); err != nil {
		return err
	}
	return r.bun(lockfile)
}

// bun reads what yarn needs too: the lockfile, the manifests, and the files that those name.
func (r *reader) bun(lockfile string) error {
	lock, err := r.keep(lockfile)
	if err != nil {
		return err
	}
	dirs, seen := []string{r.dir}, map[string]bool{r.dir: true}
	manifests := map[string]spec.Manifest{}
	for n := 0; n < len(dirs); n++ {
		manifest, err := r.keepManifest(path.Join(dirs[n], "package.json"))
		if err != nil {
			return err
		}
		manifests[dirs[n]] = manifest
		// In berry a workspace can have its own.
		members, err := (&reader{Context: r.Context, dir: dirs[n]}).workspaces(manifest)
		if err != nil {
			return err
		}
		for _, dir := range members {
			if !seen[dir] {
				seen[dir], dirs = true, append(dirs, dir)
			}
		}
	}
	if err := yarnIsCurrent(lockfile, lock, manifests); err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := r.namedFiles(dir, manifests[dir], seen); err != nil {
			return err
		}
	}
	return r.keepRegistries()
}

// namedFiles takes the archives, directories and patches that the manifest in dir names.
func (r *reader) namedFiles(dir string, manifest spec.Manifest, seen map[string]bool) (err error) {
	var more struct {
		patches
		Resolutions, Overrides map[string]string
	}
	_ = json.Unmarshal(r.Texts[path.Join(dir, "package.json")], &more) // An override can be an object, which names no file.
	for _, file := range slices.Sorted(maps.Values(more.Files)) {
		if err := r.takeWhole(dir, file); err != nil {
			return err
		}
	}
	for _, wanted := range slices.Concat(slices.Sorted(maps.Values(manifest.All())), slices.Sorted(maps.Values(more.Resolutions)), slices.Sorted(maps.Values(more.Overrides))) {
		switch named, local := spec.LocalDependency(strings.Replace(wanted, "portal:", "file:", 1)); {
		case local:
			err = r.local(dir, named, seen)
		case strings.HasPrefix(wanted, "patch:"):
			err = r.yarnPatches(dir, wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// yarnPatches reads patch:PACKAGE#FILE&FILE::OPTIONS, where a file that starts with ~/ is relative to the project.
func (r *reader) yarnPatches(dir, wanted string) error {
	_, files, _ := strings.Cut(wanted, "#")
	files, _, _ = strings.Cut(files, "::")
	for file := range strings.SplitSeq(files, "&") {
		file, _ = url.PathUnescape(strings.TrimPrefix(file, "optional!"))
		from := dir
		if below, ok := strings.CutPrefix(file, "~/"); ok {
			from, file = r.dir, below
		}
		if file == "" || strings.Contains(file, "builtin<") {
			continue
		}
		if err := r.takeWhole(from, file); err != nil {
			return err
		}
	}
	return nil
}
