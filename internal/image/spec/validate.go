package spec

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

var (
	packageName = lexical.Pattern(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[0-9][A-Za-z0-9.+~:*-]*|/[a-z][a-z0-9.-]*)?$`)
	envName     = lexical.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)
	plainName   = lexical.Pattern(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	contextName = lexical.Pattern(`^[a-z0-9]+([_-][a-z0-9]+)*$`)
	aptWord     = lexical.Pattern(`^[A-Za-z0-9./][A-Za-z0-9._/+~-]*$`)
	checksum    = lexical.Pattern(`^(sha256:)?[0-9a-fA-F]{64}$`)

	// Giving one of these to the agent would break the image, or amount to root.
	systemDirs = []string{"/", "/home", "/opt", "/root", "/run", "/tmp", "/usr", "/usr/local", "/var", "/var/lib", "/var/tmp"}
	systemTree = []string{"/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr/bin", "/usr/lib", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"}
	kernelTree = []string{"/dev", "/proc", "/sys"}
)

type checker struct {
	valueChecker
	image    Image
	supplied *[]string
}

// Validate lists all that is wrong with the spec, as far as it can be known without reading files.
// supplied names the build secrets that the caller has beside the spec's, and is nil while that is unknown.
func (i Image) Validate(supplied *[]string) strict.Problems {
	c := &checker{image: i.WithDefaults(), supplied: supplied}
	if c.sizes("", reflect.ValueOf(i)); len(c.Problems) > 0 {
		return c.Problems
	}
	c.base(c.image)
	c.platform("platform", c.image.Platform)
	c.contextPath("lock_file", i.LockFile)
	c.contexts("contexts", i.Contexts)
	for n, name := range i.Packages {
		c.packageName(strict.Path("packages").Index(n), name)
	}
	c.apt("apt", i.Apt)
	c.tools("tools")
	c.exactPackages("npm_global", i.NPMGlobal)
	c.openCode("opencode", i.OpenCode)
	c.prebakes("prebake", i.Prebake)
	c.npm("npm", i.NPM)
	c.index("pypi", "index", i.PyPI.Index, i.PyPI.Login)
	c.index("go", "proxy", i.Go.Proxy, i.Go.Login)
	if i.Go.TokenSecret != "" && strings.HasPrefix(i.Go.Proxy, "http:") {
		c.Addf("go.proxy", "is plain http, over which Go sends no login: use https")
	}
	c.buildSecrets("build_secrets", i.BuildSecrets)
	if len(i.Steps) > MaxSteps {
		c.Addf("steps", "has %d steps and the limit is %d, because each is a layer: join some", len(i.Steps), MaxSteps)
	}
	for n, step := range i.Steps {
		c.step(strict.Path("steps").Index(n), step)
	}
	c.checks("checks", i.Checks)
	c.env("env", i.Env)
	c.labels("labels", i.Labels)
	c.workdir("workdir", c.image.Workdir)
	return c.Problems
}

func (c *checker) base(image Image) {
	base, err := ParseBase(image.Base)
	if err != nil {
		c.Addf("base", "%v", err)
		return
	}
	if base.Kind != FromDockerfile && (len(image.Dockerfile.Args) > 0 || image.Dockerfile.Target != "" || image.Dockerfile.From != "") {
		c.Addf("base", "is not a Dockerfile, and the key dockerfile is set: write dockerfile://FILE, or remove that key")
	}
	c.from("dockerfile", image.Dockerfile.From)
	c.env("dockerfile.args", image.Dockerfile.Args)
}

func (c *checker) contexts(at strict.Path, contexts map[string]string) {
	for _, name := range sortedKeys(contexts) {
		// BuildKit reads the name of a context as that of an image, and gives these three a meaning.
		if !contextName().MatchString(name) || slices.Contains([]string{"base", "context", "dockerfile"}, name) {
			c.Addf(at.Key(name), "cannot name a context: use lower-case letters and digits, joined by - or _, but not base, context or dockerfile")
		}
		if contexts[name] == "" {
			c.Addf(at.Key(name), "is empty: give a directory")
		}
	}
}

func (c *checker) packageName(at strict.Path, name string) {
	if !packageName().MatchString(name) {
		c.Addf(at, "%q is not an apt package: give one lower-case NAME or NAME=VERSION in each entry, and put commands in a run step", name)
		return
	}
	bare, version, pinned := strings.Cut(name, "=")
	for _, other := range c.image.Packages {
		if otherVersion, ok := strings.CutPrefix(other, bare+"="); pinned && ok && otherVersion < version {
			c.Addf(at, "%s is pinned to both %s and %s: keep one", bare, otherVersion, version)
		}
	}
}

func (c *checker) apt(at strict.Path, apt Apt) {
	if apt.Mirror != "" {
		c.url(at.Key("mirror"), apt.Mirror)
	}
	if apt.Snapshot != "" {
		c.url(at.Key("snapshot"), apt.Snapshot)
	}
	for _, name := range sortedKeys(apt.Sources) {
		source, at := apt.Sources[name], at.Key("sources").Key(name)
		c.plainName(at, name)
		if c.required(at, "url", source.URL != "") {
			c.url(at.Key("url"), source.URL)
		}
		c.required(at, "suites", len(source.Suites) > 0)
		c.aptWords(at.Key("suites"), source.Suites)
		c.aptWords(at.Key("components"), source.Components)
		switch {
		case count(source.Key, source.KeyFile, source.KeyURL) != 1:
			c.Addf(at, "give its signing key as exactly one of key, key_file and key_url")
		case source.Key != "" && !strings.Contains(source.Key, "-----BEGIN PGP PUBLIC KEY BLOCK-----"):
			c.Addf(at.Key("key"), "is not an ASCII-armoured public key: give the key's text, or use key_file or key_url")
		case source.KeyFile != "":
			c.contextPath(at.Key("key_file"), source.KeyFile)
		case source.KeyURL != "":
			c.url(at.Key("key_url"), source.KeyURL)
			c.checksum(at, "key_sha256", source.KeySHA256)
		}
		if source.KeySHA256 != "" && source.KeyURL == "" {
			c.Addf(at.Key("key_sha256"), "goes only with key_url: remove it")
		}
	}
}

func (c *checker) env(at strict.Path, env map[string]string) {
	for _, name := range sortedKeys(env) {
		if !envName().MatchString(name) {
			c.Addf(at.Key(name), "is not a variable's name: use letters, digits and _, and no leading digit")
		}
		if len(name)+len(env[name]) >= maxArgument {
			c.Addf(at.Key(name), "is longer than 128 KiB, the kernel's limit: put the text in a file, and copy that")
		}
		c.text(at.Key(name), env[name])
	}
}

func (c *checker) labels(at strict.Path, labels map[string]string) {
	for _, name := range sortedKeys(labels) {
		switch {
		case name == "" || strings.ContainsFunc(name, unicode.IsControl):
			c.Addf(at, "%q is not a label's name: use one line of text", name)
		case strings.HasPrefix(name, LabelPrefix):
			c.Addf(at.Key(name), "labels that start with %s are the provider's own: choose another name", LabelPrefix)
		}
	}
}

func (c *checker) workdir(at strict.Path, dir string) {
	switch {
	case !path.IsAbs(dir):
		c.Addf(at, "%q is relative: give an absolute path such as /workspace", dir)
	case slices.Contains(systemDirs, dir) || belowAny(dir, systemTree):
		c.Addf(at, "%s is a system directory, and the workdir is given to the agent: use a directory of its own, such as /workspace", dir)
	default:
		c.guestPath(at, dir)
	}
}

func (c *checker) guestPath(at strict.Path, p string) {
	switch {
	case strings.ContainsFunc(p, unicode.IsControl):
		c.Addf(at, "%q holds a control character: remove it", p)
	case HasWhiteout(p):
		c.Addf(at, "%q %s: choose another", p, IsWhiteout)
	case belowAny(c.image.GuestPath(p), kernelTree):
		c.Addf(at, "%s belongs to the kernel and is not part of an image: choose another path", p)
	}
}

func belowAny(p string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Below(p, dir) })
}

func count(values ...string) int {
	return len(slices.DeleteFunc(values, func(v string) bool { return v == "" }))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
