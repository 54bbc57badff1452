// Package session builds SESSION_CONFIG, the JSON object from which an agent's runtime learns
// what to work on.
//
// One type is both what a user writes and what goes on the wire, so no field can be lost
// between the two.
package session

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Variable is the environment variable that the runtime reads.
const Variable = "SESSION_CONFIG"

// Config is one session.
type Config struct {
	SessionID         string         `yaml:"session_id" json:"session_id" doc:"The session's ID. Required."`
	Provider          string         `yaml:"provider" json:"provider" doc:"The model's provider. Required."`
	Model             string         `yaml:"model" json:"model" doc:"The model. Required."`
	Harness           *string        `yaml:"harness" json:"harness,omitzero" doc:"The agent that runs the session: ‹opencode› or ‹claude›. When it is absent the runtime takes ‹opencode›."`
	RepoOwner         *string        `yaml:"repo_owner" json:"repo_owner" doc:"The repository's owner. Null in the JSON when absent. The runtime clones what ‹repositories› lists, or else what the variables ‹REPO_OWNER› and ‹REPO_NAME› name."`
	RepoName          *string        `yaml:"repo_name" json:"repo_name" doc:"The repository's name. Null in the JSON when absent."`
	Branch            *string        `yaml:"branch" json:"branch,omitzero" doc:"The branch to start from."`
	BaseSHA           *string        `yaml:"base_sha" json:"base_sha,omitzero" doc:"The full ID of the commit to start from."`
	WorkingBranchName *string        `yaml:"working_branch_name" json:"working_branch_name,omitzero" doc:"The branch to work on."`
	OpenCodeSessionID *string        `yaml:"opencode_session_id" json:"opencode_session_id,omitzero" doc:"An OpenCode session to resume."`
	AgentSessionID    *string        `yaml:"agent_session_id" json:"agent_session_id,omitzero" doc:"The harness's own session to resume."`
	MCPServers        []MCPServer    `yaml:"mcp_servers" json:"mcp_servers,omitzero" doc:"MCP servers. An empty list stays in the JSON."`
	Repositories      []Repository   `yaml:"repositories" json:"repositories,omitempty" doc:"The repositories of a session that has several. An empty list is left out."`
	Extra             map[string]any `yaml:"extra" json:"-" doc:"More top-level fields, with any JSON values, for those that this provider does not know yet. A null stays in the JSON."`
}

// MCPServer is one server that the agent may use.
type MCPServer struct {
	ID         string            `yaml:"id" json:"id" doc:"Required."`
	Name       string            `yaml:"name" json:"name" doc:"Required."`
	Type       string            `yaml:"type" json:"type" doc:"‹local› or ‹remote›. Required."`
	Enabled    *bool             `yaml:"enabled" json:"enabled" doc:"Default: true."`
	Command    []string          `yaml:"command" json:"command,omitzero" doc:"A local server's program and arguments."`
	URL        *string           `yaml:"url" json:"url,omitzero" doc:"A remote server's address."`
	Env        map[string]string `yaml:"env" json:"env,omitzero" doc:"Its environment. Give a credential as an ‹msb_secret›'s ‹placeholder›."`
	Headers    map[string]string `yaml:"headers" json:"headers,omitzero" doc:"Its request headers. Give a credential as an ‹msb_secret›'s ‹placeholder›."`
	RepoScopes []string          `yaml:"repo_scopes" json:"repoScopes,omitzero" doc:"The repositories that it is for. It is ‹repoScopes› in the JSON."`
}

// Repository is one of a session's repositories.
type Repository struct {
	RepoOwner string  `yaml:"repo_owner" json:"repo_owner" doc:"Required."`
	RepoName  string  `yaml:"repo_name" json:"repo_name" doc:"Required."`
	Branch    string  `yaml:"branch" json:"branch" doc:"Required."`
	BaseSHA   *string `yaml:"base_sha" json:"base_sha,omitzero" doc:"The full ID of the commit to start from."`
}

// JSON checks c and encodes it. at is where c is in the user's document.
func (c Config) JSON(at strict.Path) (string, strict.Problems) {
	var problems strict.Problems
	required := func(path strict.Path, value string) {
		if strings.TrimSpace(value) == "" {
			problems.Addf(path, "is required: give it a value")
		}
	}
	required(at.Key("session_id"), c.SessionID)
	required(at.Key("provider"), c.Provider)
	required(at.Key("model"), c.Model)
	for i, repository := range c.Repositories {
		path := at.Key("repositories").Index(i)
		required(path.Key("repo_owner"), repository.RepoOwner)
		required(path.Key("repo_name"), repository.RepoName)
		required(path.Key("branch"), repository.Branch)
	}
	servers, ids := c.MCPServers[:0:0], map[string]bool{}
	for i, server := range c.MCPServers {
		path := at.Key("mcp_servers").Index(i)
		required(path.Key("id"), server.ID)
		required(path.Key("name"), server.Name)
		if server.ID != "" && ids[server.ID] {
			problems.Addf(path.Key("id"), "%q is given to two servers: give each its own", server.ID)
		}
		ids[server.ID] = true
		server.checkType(path, &problems)
		if server.Enabled == nil {
			server.Enabled = new(true)
		}
		servers = append(servers, server)
	}
	c.MCPServers = servers
	for _, field := range strict.Fields(reflect.TypeFor[Config]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, given := c.Extra[key]; given && key != "-" {
			problems.Addf(at.Key("extra").Key(key), "has an attribute of its own: set %s instead", at.Key(field.Tag.Get("yaml")))
		}
	}

	text := compact(c)
	if len(c.Extra) > 0 {
		text = strings.TrimSuffix(text, "}") + "," + strings.TrimPrefix(compact(c.Extra), "{")
	}
	return text, problems
}

func compact[T any](value T) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain data cannot fail
	return strings.TrimSuffix(text.String(), "\n")
}

func (s MCPServer) checkType(path strict.Path, problems *strict.Problems) {
	switch s.Type {
	case "local":
		if len(s.Command) == 0 {
			problems.Addf(path.Key("command"), "is required for a local server: give its program and arguments")
		}
	case "remote":
		if address := s.address(); address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
			problems.Addf(path.Key("url"), "is required for a remote server: give an http or https URL")
		}
	default:
		problems.Addf(path.Key("type"), "must be local or remote, not %q", s.Type)
	}
}

// address is empty when the server has no readable URL.
func (s MCPServer) address() url.URL {
	if s.URL != nil {
		if address, err := url.Parse(*s.URL); err == nil {
			return *address
		}
	}
	return url.URL{}
}
