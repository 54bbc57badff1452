package session

import (
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// What the runtime of ColeMurray/background-agents accepts.
var (
	harnesses   = []string{"opencode", "claude"}
	commitID    = lexical.Pattern(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)
	pathSegment = lexical.Pattern(`^[A-Za-z0-9._-]+$`)
)

// Warnings lists what the runtime would refuse or misread. They are not errors, because another
// program may be the reader. at is as for JSON, env is the sandbox's own, and unknown lists the
// values that the plan does not have yet.
func (c Config) Warnings(at strict.Path, env map[string]string, unknown []strict.Path) strict.Problems {
	var warnings strict.Problems
	if harness := valueOf(c.Harness); harness != "" && !slices.Contains(harnesses, harness) {
		warnings.Addf(at.Key("harness"), "the runtime does not start with the harness %q, unless it is newer than this provider: use %s", harness, strings.Join(harnesses, " or "))
	}
	c.single().warn(at, &warnings)
	for _, pair := range [][2]string{{"repo_owner", valueOf(c.RepoOwner)}, {"repo_name", valueOf(c.RepoName)}} {
		key, value := pair[0], pair[1]
		if variable := strings.ToUpper(key); value != "" && env[variable] != "" && !strings.EqualFold(value, env[variable]) {
			warnings.Addf(at.Key(key), "differs from env.%s, which is what the runtime reads: make them the same", variable)
		}
	}
	var names []string
	for i, repository := range c.Repositories {
		path, name := at.Key("repositories").Index(i), strings.ToLower(strings.TrimSpace(repository.RepoName))
		repository.warn(path, &warnings)
		if first := slices.Index(names, name); first >= 0 && name != "" {
			warnings.Addf(path.Key("repo_name"), "is also the name of repositories[%d]. The runtime refuses that whatever the owners and the case, because the name is the checkout's directory: keep one", first)
		}
		names = append(names, name)
	}
	c.warnOfServers(at, unknown, &warnings)
	return warnings
}

// single is the repository that the top-level keys name.
func (c Config) single() Repository {
	return Repository{RepoOwner: valueOf(c.RepoOwner), RepoName: valueOf(c.RepoName), BaseSHA: c.BaseSHA}
}

func (r Repository) warn(at strict.Path, warnings *strict.Problems) {
	unsafe := func(segment string) bool {
		return !pathSegment().MatchString(segment) || segment == "." || segment == ".."
	}
	if owner := strings.TrimSpace(r.RepoOwner); owner != "" && slices.ContainsFunc(strings.Split(owner, "/"), unsafe) {
		warnings.Addf(at.Key("repo_owner"), "the runtime refuses this owner: give a name such as acme or group/subgroup, in letters, digits and . _ -")
	}
	if name := strings.TrimSpace(r.RepoName); name != "" && unsafe(name) {
		warnings.Addf(at.Key("repo_name"), "the runtime refuses this name: give it without its owner, in letters, digits and . _ -")
	}
	if sha := strings.TrimSpace(valueOf(r.BaseSHA)); sha != "" && !commitID().MatchString(sha) {
		warnings.Addf(at.Key("base_sha"), "the runtime refuses all but a commit's full ID: give the 40 or 64 digits that `git rev-parse` prints")
	}
}

// warnOfServers knows that the runtime leaves the choice of servers to its control plane, which a sandbox does not have.
func (c Config) warnOfServers(at strict.Path, unknown []strict.Path, warnings *strict.Problems) {
	pending := func(paths ...strict.Path) bool {
		return slices.ContainsFunc(unknown, func(u strict.Path) bool { return slices.ContainsFunc(paths, u.Within) })
	}
	var names []string
	for i, server := range c.MCPServers {
		path := at.Key("mcp_servers").Index(i)
		if server.Enabled != nil && !*server.Enabled {
			warnings.Addf(path.Key("enabled"), "the runtime gives OpenCode every server in the list, even a disabled one: remove it from the list")
		}
		if first := slices.Index(names, server.Name); first >= 0 && server.Name != "" {
			warnings.Addf(path.Key("name"), "is also the name of mcp_servers[%d], which the runtime then drops: give each its own", first)
		}
		names = append(names, server.Name)
		if server.Type == "remote" && len(server.Env) > 0 && len(server.Headers) == 0 && !pending(path.Key("headers")) {
			warnings.Addf(path.Key("env"), "the runtime sends a remote server's env to it as request headers: move these to headers, or remove them")
		}
		if c.outside(server.RepoScopes) && !pending(path.Key("repo_scopes"), at.Key("repo_owner"), at.Key("repo_name"), at.Key("repositories")) {
			warnings.Addf(path.Key("repo_scopes"), "has none of the session's repositories, and the runtime starts the server all the same: remove it from the list")
		}
	}
}

// outside reports whether there are scopes and repositories, and no repository is in a scope.
func (c Config) outside(scopes []string) bool {
	inScope := func(r Repository) bool {
		return slices.ContainsFunc(scopes, func(scope string) bool { return strings.EqualFold(scope, r.RepoOwner+"/"+r.RepoName) })
	}
	return len(scopes) > 0 && (c.RepoName != nil || len(c.Repositories) > 0) && !inScope(c.single()) && !slices.ContainsFunc(c.Repositories, inScope)
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
