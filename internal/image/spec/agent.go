package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"
)

// PluginSDK is the package that OpenCode installs into each of its directories.
const PluginSDK = "@opencode-ai/plugin"

// OpenCodeSet is the name of the prebaked set that holds PluginSDK.
const OpenCodeSet = "opencode"

// OpenCode is the coding agent.
type OpenCode struct {
	Version string   `yaml:"version" doc:"The version of the CLI and of its plugin SDK. One that is not exact, such as ‹latest›, needs a ‹lock_file›. Required."`
	Plugins []string `yaml:"plugins" doc:"Plugins as ‹NAME@VERSION›. They are installed, and named in the global ‹opencode.json›."`
	Prebake *bool    `yaml:"prebake" doc:"Whether the plugin SDK is baked in. Without it OpenCode installs the SDK as it starts. Default: true."`
}

// Prebake is one set of dependencies.
type Prebake struct {
	Dependencies map[string]string `yaml:"dependencies" doc:"npm packages, each with an exact version, a git address that ends in a commit, or ‹file:PATH›. Give this or ‹package_json›."`
	PackageJSON  string            `yaml:"package_json" doc:"A package.json in the context. The build also reads each workspace's package.json, each ‹file:› dependency, which must be in the context, and the settings of its ‹.npmrc› that shape the tree, such as ‹legacy-peer-deps›, ‹install-strategy› and ‹omit›. Workspaces need a ‹lockfile›. A dependency from git needs a repository with no login, and a commit: the lockfile's, or all 40 digits after ‹#›."`
	Lockfile     string            `yaml:"lockfile" doc:"Its package-lock.json. Required unless every version in it is exact. Or, without ‹package_json›, a ‹package-lock.json›, ‹pnpm-lock.yaml›, ‹yarn.lock›, ‹bun.lock›, ‹uv.lock›, ‹poetry.lock›, pinned ‹requirements.txt›, ‹go.sum› or ‹Cargo.lock›: that package manager's store is then filled, so that its install needs no network."`
	From         string            `yaml:"from" doc:"The name of one of ‹contexts›, to read the set's files from there. That directory's ‹.dockerignore› does not apply to them."`
	Scripts      bool              `yaml:"scripts" doc:"Run the packages' install scripts, with the image's packages and node, so the set is redone when those change. They never see an npm registry's token. The scripts of the project and its workspaces never run, because the build lacks their sources. In a set of Python's, build the packages that have no wheel. Default: false."`
	SeedInto     []string          `yaml:"seed_into" doc:"Directories that ‹msb-seed› puts the set into: absolute, or relative to the project. One that is missing is made."`
}

// NPM says where the build gets npm packages.
type NPM struct {
	NPMRegistry
	Scopes map[string]NPMRegistry `yaml:"scopes" doc:"Registries for scopes such as ‹@acme›."`
}

// DefaultNPMRegistry is the one that npm uses unless it is told otherwise.
func DefaultNPMRegistry() string { return purl.DefaultRegistry("npm") }

// NPMRegistry is one registry and its login.
type NPMRegistry struct {
	Registry    string `yaml:"registry" doc:"The registry's URL."`
	TokenSecret string `yaml:"token_secret" doc:"The name of the build secret that holds its token."`
}

// PyPI is a private index of Python's packages.
type PyPI struct {
	Index string `yaml:"index" doc:"The index's URL, such as ‹https://pypi.example.com/simple›. A ‹requirements.txt› is fetched from it. The lockfiles of uv and Poetry name their own, and its host gets the login. Required."`
	Login
}

// GoProxy is a private proxy of Go's modules.
type GoProxy struct {
	Proxy string `yaml:"proxy" doc:"The proxy's URL. Required."`
	Login
}

// Login is for HTTP's basic authentication.
type Login struct {
	Username    string `yaml:"username" doc:"The name to send with the token. Default: ‹__token__›."`
	TokenSecret string `yaml:"token_secret" doc:"The name of the build secret that holds its token or password."`
}

// BuildSecret says where a secret's value is on the host.
type BuildSecret struct {
	FromEnv  string `yaml:"from_env" doc:"An environment variable."`
	FromFile string `yaml:"from_file" doc:"A file, absolute or relative to the context. No ‹copy› takes it. In a text file, the blank space around the text is dropped, and a text of several lines ends in one line break. Any other file is passed as it is."`
}

// NeedsPluginSDK reports whether set takes the SDK's place in one of OpenCode's directories.
// Without the SDK in it, OpenCode would go to the registry as it starts.
func (i Image) NeedsPluginSDK(set Prebake) bool {
	return i.OpenCode != nil && slices.ContainsFunc(set.SeedInto, func(dir string) bool {
		dir = i.SeedDir(dir)
		return path.Base(dir) == ".opencode" || dir == AgentHome+"/.config/opencode"
	})
}

// SplitPackage takes NAME@VERSION apart. A scoped name starts with an @ of its own.
func SplitPackage(text string) (name, version string) {
	if at := strings.LastIndex(text, "@"); at > 0 {
		return text[:at], text[at+1:]
	}
	return text, ""
}
