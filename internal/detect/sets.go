package detect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Set is a lockfile that the project installs from.
type Set struct {
	Manager, Lockfile string
	// Held says what the user must accept before the set can be prebaked, if anything.
	Held string
	// Scripts says that it has a package which must be built.
	Scripts bool
}

// lockfiles has the names of each ecosystem. Of several in one directory the first counts.
var lockfiles = [][]string{
	{"pnpm-lock.yaml", "bun.lock", "bun.lockb", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json"},
	{"uv.lock", "poetry.lock", "requirements.txt"},
	{"go.sum"},
	{"Cargo.lock"},
}

var requirementsFile = lexical.Pattern(`^([a-z]+[_-])?requirements([_.-](dev|develop|development|tests?|testing|lint))?\.txt$`)

var gitDependency = lexical.Pattern(`resol(ved|ution)"?:? +"(git[+:]|[^"]*#commit=)`)

func (r *repository) findSets() {
	for _, file := range r.files {
		name := path.Base(file)
		if requirementsFile().MatchString(name) {
			name = "requirements.txt"
		}
		ecosystem := slices.IndexFunc(lockfiles, func(names []string) bool { return slices.Contains(names, name) })
		if ecosystem < 0 {
			continue
		}
		set := Set{Manager: spec.ManagerOf(name), Lockfile: file}
		if winner := r.winner(path.Dir(file), lockfiles[ecosystem], name); winner != "" {
			r.omit("%s is not prebaked, because %s. If it is the one that you use, change that set in prebake.", file, winner)
			continue
		}
		text := r.text(file)
		if built := needsBuilding(set.Manager, text); built != "" {
			set.Held, set.Scripts = built+" has no wheel, so its own code would run in the build", true
		}
		switch fromGit := gitDependency().MatchString(text); {
		case fromGit && set.Manager == spec.NPMManager:
			r.omit("%s is not prebaked, because it has a dependency from git, which npm fetches at each install.", file)
			continue
		case fromGit && set.Manager == spec.YarnManager:
			set.Held = "it has a dependency from git, whose own code yarn would run in the build"
		}
		for _, registry := range r.Registries {
			if registry.serves(set, text) {
				set.Held = "it has packages of " + registry.URL + ", which " + registry.File + " names. First put that registry in the image's npm.scopes or npm.registry, and its token in build_secrets"
			}
		}
		r.Sets = append(r.Sets, set)
	}
	for _, file := range r.named("Pipfile.lock", "Gemfile.lock", "composer.lock", "pom.xml", "build.gradle", "build.gradle.kts", "mix.exs", "deno.json", "global.json") {
		if !strings.Contains(file, "/") {
			r.omit("%s is of a toolchain that no tool covers: add its packages and steps yourself.", file)
		}
	}
}

// winner says what goes before the lockfile called name in dir, or is empty.
func (r *repository) winner(dir string, names []string, name string) string {
	if slices.Contains(names, "yarn.lock") {
		switch manager, _, _ := versionfile.PackageManager(r.text(path.Join(dir, "package.json"))); {
		case manager == spec.ManagerOf(name):
			names = slices.DeleteFunc(slices.Clone(names), func(other string) bool { return spec.ManagerOf(other) != manager })
		case manager == spec.NPMManager || spec.NamesOwnVersion(manager):
			return "packageManager names " + manager
		}
	}
	for _, other := range names[:slices.Index(names, name)] {
		if slices.Contains(r.files, path.Join(dir, other)) {
			return other + " is beside it"
		}
	}
	return ""
}

// needsBuilding names a package that a lockfile of Python's has only as source.
func needsBuilding(manager, text string) string {
	var lock struct {
		Package []struct {
			Name   string
			Sdist  *struct{}
			Wheels []struct{}
			Files  []struct{ File string }
			Source struct{ Git, Type string }
		}
	}
	if (manager != spec.UVManager && manager != spec.PoetryManager) || toml.Unmarshal([]byte(text), &lock) != nil {
		return ""
	}
	for _, p := range lock.Package {
		hasWheel := len(p.Wheels) > 0 || slices.ContainsFunc(p.Files, func(f struct{ File string }) bool { return path.Ext(f.File) == ".whl" })
		if !hasWheel && (p.Sdist != nil || len(p.Files) > 0 || p.Source.Git != "" || p.Source.Type == "git") {
			return cmp.Or(p.Name, "a package")
		}
	}
	return ""
}
