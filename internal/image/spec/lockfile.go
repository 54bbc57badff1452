package spec

import (
	"path"
	"regexp"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The package managers whose lockfiles can be prebaked. npm's gives a node_modules, and each
// other fills that manager's own store. Each but Go is also the name of the tool that it needs.
const (
	NPMManager  = "npm"
	PNPMManager = "pnpm"
	UVManager   = "uv"
	GoManager   = "go"
)

var (
	storeLockfiles = map[string]string{"pnpm-lock.yaml": PNPMManager, "uv.lock": UVManager, "go.sum": GoManager}

	// otherLockfiles has the manifest of each, and the command that fetches what it lists.
	otherLockfiles = map[string][2]string{
		"bun.lock":         {"package.json", "bun install --frozen-lockfile"},
		"bun.lockb":        {"package.json", "bun install --frozen-lockfile"},
		"yarn.lock":        {"package.json", "yarn install --frozen-lockfile"},
		"poetry.lock":      {"pyproject.toml", "poetry install --no-root"},
		"Pipfile.lock":     {"Pipfile", "pipenv sync"},
		"Cargo.lock":       {"Cargo.toml", "cargo fetch --locked"},
		"Gemfile.lock":     {"Gemfile", "bundle install"},
		"composer.lock":    {"composer.json", "composer install"},
		"requirements.txt": {"", "python3 -m venv ~/.venv && ~/.venv/bin/pip install -r requirements.txt"},
	}

	gitDependency = regexp.MustCompile(`^(git\+(https?|ssh)://|git://|git@|github:|gitlab:|bitbucket:|[\w-]+/[\w.-]+(#|$))`)
	gitCommit     = regexp.MustCompile(`^\S+#[0-9a-f]{40}$`)
	urlWithLogin  = regexp.MustCompile(`https?://[^/]*@`)
)

// Manager is the package manager that a set's lockfile belongs to.
func (p Prebake) Manager() string {
	if manager, found := storeLockfiles[path.Base(p.Lockfile)]; found {
		return manager
	}
	return NPMManager
}

// LocalDependency is the path in a version that names an archive or a directory.
func LocalDependency(version string) (name string, local bool) {
	name, local = strings.CutPrefix(version, "file:")
	return name, local || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") || strings.HasPrefix(name, "/")
}

// otherLockfile reports whether the set is of a package manager that we do not run.
func (c *checker) otherLockfile(at strict.Path, set Prebake) bool {
	other, found := otherLockfiles[path.Base(set.Lockfile)]
	if !found {
		return false
	}
	steps := ""
	for _, file := range []string{other[0], path.Base(set.Lockfile)} {
		if file != "" {
			steps += "{copy: " + path.Join(path.Dir(set.Lockfile), file) + ", to: ~/prebake/}, "
		}
	}
	c.Addf(at.Key("lockfile"), "only package-lock.json, pnpm-lock.yaml, uv.lock and go.sum can be prebaked. For %s, remove this set and write these steps, with a copy of any other manifest that it needs: "+
		"%s{run: %q, workdir: ~/prebake, user: agent}", path.Base(set.Lockfile), steps, other[1])
	return true
}

func (c *checker) storeSet(at strict.Path, set Prebake) {
	c.contextPath(at.Key("lockfile"), set.Lockfile)
	manager := set.Manager()
	if _, has := c.image.Tools[manager]; !has && manager != GoManager {
		c.Addf(at.Key("lockfile"), "fills the store of %s, whose layout depends on its version: set tools.%[1]s", manager)
	}
	for _, key := range []struct {
		name  string
		given bool
	}{
		{"dependencies", len(set.Dependencies) > 0},
		// pnpm's own is found without it, so naming that is harmless.
		{"package_json", set.PackageJSON != "" && (manager != PNPMManager || path.Dir(set.PackageJSON) != path.Dir(set.Lockfile))},
		{"seed_into", len(set.SeedInto) > 0},
		{"scripts", set.Scripts && manager != UVManager},
	} {
		if key.given {
			c.Addf(at.Key(key.name), "does not go with %s, which only fills the store of %s: remove it, and run the install in the sandbox", path.Base(set.Lockfile), manager)
		}
	}
}

// pinned is dependency for a set, which may also have archives, directories and commits.
func (c *checker) pinned(at strict.Path, name, version string) {
	switch _, local := LocalDependency(version); {
	case urlWithLogin.MatchString(version):
		c.Addf(at, "the address of %s holds a login, which would be kept in the image: remove it", name)
	case !npmName.MatchString(name) || (!local && !gitDependency.MatchString(version)):
		c.dependency(at, name, version)
	case !local && !gitCommit.MatchString(version):
		c.Addf(at, "%q floats, so the image could change unnoticed: end the address of %s in # and all 40 digits of a commit, or use a lockfile", version, name)
	}
}
