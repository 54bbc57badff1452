package spec

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The package managers whose lockfiles can be prebaked.
const (
	NPMManager    = "npm"
	PNPMManager   = "pnpm"
	YarnManager   = "yarn"
	BunManager    = "bun"
	UVManager     = "uv"
	PoetryManager = "poetry"
	PipManager    = "pip"
	GoManager     = "go"
	CargoManager  = "cargo"
)

var (
	managers = map[string]string{
		"package-lock.json": NPMManager, "npm-shrinkwrap.json": NPMManager, "pnpm-lock.yaml": PNPMManager, "yarn.lock": YarnManager, "bun.lock": BunManager, "bun.lockb": BunManager,
		"uv.lock": UVManager, "poetry.lock": PoetryManager, "go.sum": GoManager, "Cargo.lock": CargoManager,
	}
	// requiredTools are those that neither a project's files nor the distribution supply.
	requiredTools = map[string]string{UVManager: "uv", PoetryManager: "poetry", CargoManager: "rust"}

	// rightLockfiles has the files that users take for a lockfile, and what to give in the place of each.
	rightLockfiles = map[string]string{
		"go.mod": "the go.sum beside it", "go.work": "the go.sum of each module, as a set of its own", "go.work.sum": "the go.sum of each module, as a set of its own",
		"pyproject.toml": "its uv.lock or poetry.lock, or a pinned requirements.txt", "setup.py": "a pinned requirements.txt", "requirements.in": "the requirements.txt that is compiled from it",
		"Cargo.toml": "the workspace's Cargo.lock", "pnpm-workspace.yaml": "the pnpm-lock.yaml beside it", "package.json": "its package-lock.json, pnpm-lock.yaml, yarn.lock or bun.lock",
	}

	// otherLockfiles has the manifest of each, and the command that fetches what it lists.
	otherLockfiles = map[string][2]string{
		"Pipfile.lock":  {"Pipfile", "pipenv sync"},
		"Gemfile.lock":  {"Gemfile", "bundle install"},
		"composer.lock": {"composer.json", "composer install"},
	}

	gitDependency = lexical.Pattern(`^(git\+(https?|ssh)://|git://|git@|github:|gitlab:|bitbucket:|[\w-]+/[\w.-]+(#|$))`)
	gitCommit     = lexical.Pattern(`^\S+#[0-9a-f]{40}$`)
	urlWithLogin  = lexical.Pattern(`https?://[^/]*@`)
)

const lockfileNames = "package-lock.json, pnpm-lock.yaml, yarn.lock, bun.lock, uv.lock, poetry.lock, requirements.txt, go.sum and Cargo.lock"

// ManagerOf is the package manager that a lockfile belongs to, or empty.
func ManagerOf(lockfile string) string {
	if path.Ext(lockfile) == ".txt" {
		return PipManager
	}
	return managers[path.Base(lockfile)]
}

// Manager is the package manager of a set. npm's lockfile can have any name.
func (p Prebake) Manager() string { return cmp.Or(ManagerOf(p.Lockfile), NPMManager) }

// FillsStore reports whether the set goes into its manager's own store. The other kind is a node_modules to seed.
func (p Prebake) FillsStore() bool {
	return p.Manager() != NPMManager || (p.Lockfile != "" && p.PackageJSON == "" && len(p.Dependencies) == 0)
}

// NamesOwnVersion reports whether a project of this manager says which version of the manager it needs.
func NamesOwnVersion(manager string) bool {
	return manager == PNPMManager || manager == YarnManager || manager == BunManager
}

// choosesManager reports whether the project of a set can say which version of tool to take.
func (i Image) choosesManager(tool string) bool {
	return NamesOwnVersion(tool) && slices.ContainsFunc(slices.Collect(maps.Values(i.Prebake)), func(set Prebake) bool { return set.Manager() == tool })
}

// LocalDependency is the path in a version that names an archive or a directory.
func LocalDependency(version string) (name string, local bool) {
	name, local = strings.CutPrefix(version, "file:")
	return name, local || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") || strings.HasPrefix(name, "/")
}

// otherLockfile reports whether the set names a file that no package manager of ours installs from.
func (c *checker) otherLockfile(at strict.Path, set Prebake) bool {
	name := path.Base(set.Lockfile)
	switch other, known := otherLockfiles[name]; {
	case rightLockfiles[name] != "":
		c.Addf(at.Key("lockfile"), "%s is not a lockfile: give %s", name, rightLockfiles[name])
	case known:
		c.Addf(at.Key("lockfile"), "only %s can be prebaked. For %s, remove this set and write these steps, with a copy of any other manifest that it needs: "+
			"{copy: %s, to: ~/prebake/}, {copy: %s, to: ~/prebake/}, {run: %q, workdir: ~/prebake, user: agent}",
			lockfileNames, name, path.Join(path.Dir(set.Lockfile), other[0]), path.Clean(set.Lockfile), other[1])
	case set.FillsStore() && ManagerOf(name) == "":
		c.Addf(at.Key("lockfile"), "only %s can be prebaked: give one of those. If %q is npm's, set package_json too", lockfileNames, name)
	default:
		return false
	}
	return true
}

func (c *checker) storeSet(at strict.Path, set Prebake) {
	c.contextPath(at.Key("lockfile"), set.Lockfile)
	manager := set.Manager()
	if _, has := c.image.Tools[requiredTools[manager]]; !has && requiredTools[manager] != "" {
		c.Addf(at.Key("lockfile"), "fills the store of %s, whose layout depends on its version: set tools.%s", manager, requiredTools[manager])
	}
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"dependencies", len(set.Dependencies) > 0},
		// The project's own is found without it, so naming that is harmless.
		{"package_json", set.PackageJSON != "" && (!NamesOwnVersion(manager) || path.Dir(set.PackageJSON) != path.Dir(set.Lockfile))},
		{"seed_into", len(set.SeedInto) > 0},
		{"scripts", set.Scripts && !slices.Contains([]string{UVManager, PoetryManager, PipManager}, manager)},
	} {
		if key.given && manager == NPMManager {
			c.Addf(at.Key(key.name), "does not go with a lockfile alone, which only fills npm's cache: remove it, or set package_json too")
		} else if key.given {
			c.Addf(at.Key(key.name), "does not go with %s, which only fills the store of %s: remove it, and run the install in the sandbox", path.Base(set.Lockfile), manager)
		}
	}
}

// pinned is dependency for a set, which may also have archives, directories and commits.
func (c *checker) pinned(at strict.Path, name, version string) {
	switch _, local := LocalDependency(version); {
	case urlWithLogin().MatchString(version):
		c.Addf(at, "the address of %s holds a login, which would be kept in the image: remove it", name)
	case !npmName().MatchString(name) || (!local && !gitDependency().MatchString(version)):
		c.dependency(at, name, version)
	case !local && !gitCommit().MatchString(version):
		c.Addf(at, "%q floats, so the image could change unnoticed: end the address of %s in # and all 40 digits of a commit, or use a lockfile", version, name)
	}
}
