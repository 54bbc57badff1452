package detect

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Registry is a server that a file of the repository names.
type Registry struct {
	File string
	// URL has no login and no path, either of which may be a secret.
	URL string

	scope    string
	hasLogin bool
}

var (
	registryLine = lexical.Pattern(`(?m)^[ \t]*"?(?:(@[\w.-]+):)?(?:registry|index|npmRegistryServer|-i|--(?:extra-)?index-url)"?[ \t=:]+["']?(?:sparse\+)?(https?://[^\s"']+)`)
	loginLine    = lexical.Pattern(`_auth|_password|npmAuth`)
)

func (r *repository) findRegistries() {
	files := append(r.named(".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "requirements.txt"), ".cargo/config.toml")
	for _, file := range files {
		text := r.text(file)
		for _, line := range registryLine().FindAllStringSubmatch(text, -1) {
			r.addRegistry(Registry{File: file, URL: line[2], scope: line[1], hasLogin: loginLine().MatchString(text)})
		}
	}
	for _, file := range r.named("pyproject.toml") {
		var project struct {
			Tool struct {
				UV     struct{ Index []struct{ URL string } }
				Poetry struct{ Source []struct{ URL string } }
			}
		}
		_ = toml.Unmarshal([]byte(r.text(file)), &project) // The search for a version reports a bad file.
		for _, index := range slices.Concat(project.Tool.UV.Index, project.Tool.Poetry.Source) {
			r.addRegistry(Registry{File: file, URL: index.URL})
		}
	}
}

func (r *repository) addRegistry(registry Registry) {
	parsed, err := url.Parse(registry.URL)
	if err != nil || parsed.Host == "" {
		return
	}
	if registry.URL = parsed.Scheme + "://" + parsed.Host; registry.URL != spec.DefaultNPMRegistry() && !slices.Contains(r.Registries, registry) {
		r.Registries = append(r.Registries, registry)
	}
}

// serves reports whether a build would need this registry's login for a set, whose lockfile has the given text.
func (g Registry) serves(set Set, lockfile string) bool {
	switch {
	case set.Manager != spec.NPMManager && !spec.NamesOwnVersion(set.Manager), path.Dir(g.File) != path.Dir(set.Lockfile):
		return false
	case g.scope != "":
		return strings.Contains(lockfile, g.scope+"/")
	}
	return g.hasLogin
}
