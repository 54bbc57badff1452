package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// MaxSets bounds prebaked sets, plugins and global packages, each of which is a layer.
const MaxSets = 12

var (
	loginName = lexical.Pattern(`^[\w.@+$-]{0,200}$`)
	npmName   = lexical.Pattern(`^(@[a-z0-9][a-z0-9._~-]*/)?[A-Za-z0-9][A-Za-z0-9._~-]*$`)
	npmScope  = lexical.Pattern(`^@[a-z0-9][a-z0-9._~-]*$`)
	// A registry's URL goes into an npmrc, where other characters have meanings.
	npmRegistryURL = lexical.Pattern(`^https?://[A-Za-z0-9._~:/%@+-]+$`)
)

func (c *checker) openCode(at strict.Path, openCode *OpenCode) {
	if openCode == nil {
		return
	}
	c.versionRange(at, version.NPM, openCode.Version)
	c.exactPackages(at.Key("plugins"), openCode.Plugins)
}

// exactPackages checks a list of NAME@VERSION.
func (c *checker) exactPackages(at strict.Path, packages []string) {
	if len(packages) > MaxSets {
		c.Addf(at, "has %d packages and the limit is %d, because each is a layer", len(packages), MaxSets)
	}
	var names []string
	for n, text := range packages {
		name, version := SplitPackage(text)
		if c.dependency(at.Index(n), name, version); slices.Contains(names, name) {
			c.Addf(at.Index(n), "%s is listed twice: keep one", name)
		}
		names = append(names, name)
	}
}

func (c *checker) prebakes(at strict.Path, sets map[string]Prebake) {
	if len(sets) > MaxSets {
		c.Addf(at, "has %d sets and the limit is %d, because each is a layer: join some", len(sets), MaxSets)
	}
	seededBy := map[string]string{}
	for _, name := range sortedKeys(sets) {
		set, at := sets[name], at.Key(name)
		if c.plainName(at, name); name == OpenCodeSet {
			c.Addf(at, "this name is kept for OpenCode's plugin SDK: choose another")
		}
		switch c.from(at, set.From); {
		case c.otherLockfile(at, set):
			continue
		case set.FillsStore():
			c.storeSet(at, set)
			continue
		case (len(set.Dependencies) > 0) == (set.PackageJSON != ""):
			c.Addf(at, "give exactly one of dependencies and package_json")
		case set.PackageJSON != "":
			c.contextPath(at.Key("package_json"), set.PackageJSON)
			c.contextPath(at.Key("lockfile"), set.Lockfile)
		case set.Lockfile != "":
			c.Addf(at.Key("lockfile"), "goes only with package_json: remove it")
		}
		for _, dependency := range sortedKeys(set.Dependencies) {
			c.pinned(at.Key("dependencies").Key(dependency), dependency, set.Dependencies[dependency])
		}
		for n, dir := range set.SeedInto {
			at, clean := at.Key("seed_into").Index(n), c.image.SeedDir(dir)
			switch c.guestPath(at, dir); {
			case dir == "" || clean == ".." || strings.HasPrefix(clean, "../"):
				c.Addf(at, "%q is not a directory of the project: give one such as \".opencode\" or \".\", or an absolute path", dir)
			case seededBy[clean] != "":
				c.Addf(at, "%s is already seeded by the set %q, and holds one package.json: join the two", dir, seededBy[clean])
			}
			seededBy[clean] = name
		}
	}
}

// SeedDir is an entry of seed_into as the guest reads it.
func (i Image) SeedDir(dir string) string {
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		dir = i.GuestPath(dir)
	}
	return path.Clean(dir)
}

func (c *checker) dependency(at strict.Path, name, wanted string) {
	exact := wanted
	if alias, ok := strings.CutPrefix(wanted, "npm:"); ok {
		_, exact = SplitPackage(alias)
	}
	switch {
	case !npmName().MatchString(name):
		c.Addf(at, "%q is not the name of an npm package", name)
	case wanted == "":
		c.Addf(at, "%s has no version, so the image could change unnoticed. Pin the one that `npm view %[1]s version` prints", name)
	case !version.IsExact(exact):
		c.Addf(at, "the version %q of %s floats, so the image could change unnoticed. Pin the one that `npm view %s version` prints, or use a lockfile", wanted, name, name)
	case name == PluginSDK:
		c.pluginSDK(at, wanted)
	}
}

func (c *checker) pluginSDK(at strict.Path, pinned string) {
	if cli := c.image.OpenCode; cli != nil && version.IsExact(cli.Version) && pinned != cli.Version {
		c.Addf(at, "%s is pinned to %s and OpenCode to %s. OpenCode never checks this, so make them the same", PluginSDK, pinned, cli.Version)
	}
}

func (c *checker) npm(at strict.Path, npm NPM) {
	if npm.NPMRegistry != (NPMRegistry{}) {
		c.npmRegistry(at, npm.NPMRegistry)
	}
	for _, scope := range sortedKeys(npm.Scopes) {
		at := at.Key("scopes").Key(scope)
		if !npmScope().MatchString(scope) {
			c.Addf(at, "%q is not a scope: write it like \"@acme\"", scope)
		}
		c.npmRegistry(at, npm.Scopes[scope])
	}
}

func (c *checker) npmRegistry(at strict.Path, registry NPMRegistry) {
	if c.required(at, "registry", registry.Registry != "") {
		c.registryURL(at.Key("registry"), registry.Registry)
	}
	if registry.TokenSecret != "" {
		c.secretName(at.Key("token_secret"), registry.TokenSecret)
	}
}

// index checks the server of another ecosystem than npm's, whose address is at key.
func (c *checker) index(at strict.Path, key, address string, login Login) {
	if (address == "" && login == Login{}) || !c.required(at, key, address != "") {
		return
	}
	if c.registryURL(at.Key(key), address); login.TokenSecret != "" {
		c.secretName(at.Key("token_secret"), login.TokenSecret)
	}
	switch {
	case !loginName().MatchString(login.Username):
		c.Addf(at.Key("username"), "is not a user's name: use letters, digits and the characters . _ @ + $ -")
	case login.Username != "" && login.TokenSecret == "":
		c.Addf(at.Key("username"), "goes only with token_secret: set that, or remove this")
	}
}

func (c *checker) registryURL(at strict.Path, text string) {
	if c.url(at, text); !c.Touch(at) && !npmRegistryURL().MatchString(text) {
		c.Addf(at, "is not a registry's URL: give only its host and path")
	}
}

func (c *checker) buildSecrets(at strict.Path, secrets map[string]BuildSecret) {
	for _, name := range sortedKeys(secrets) {
		secret, at := secrets[name], at.Key(name)
		switch c.plainName(at, name); {
		case count(secret.FromEnv, secret.FromFile) != 1:
			c.Addf(at, "give exactly one of from_env and from_file")
		case secret.FromEnv != "" && (!envName().MatchString(secret.FromEnv) || strict.IsTokenNotName(secret.FromEnv)):
			// It may be the value itself, so it is not repeated.
			c.Addf(at.Key("from_env"), "is not a variable's name: give the name, not the value")
		case c.supplied != nil && slices.Contains(*c.supplied, name):
			c.Addf(at, "is in build_secrets_wo too: keep one")
		}
	}
}

// secretName never repeats the name, in case the user wrote the value in its place.
func (c *checker) secretName(at strict.Path, name string) {
	_, declared := c.image.BuildSecrets[name]
	if !declared && c.supplied != nil && !slices.Contains(*c.supplied, name) {
		c.Addf(at, "is not the name of a build secret: declare it in build_secrets or build_secrets_wo, and give its name here")
	}
}
