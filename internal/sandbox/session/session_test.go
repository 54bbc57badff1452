package session

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const everyField = `{
  session_id: s, provider: p, model: m, repo_owner: o, repo_name: r, branch: b, base_sha: c, working_branch_name: w, opencode_session_id: i,
  harness: claude, agent_session_id: g, extra: {x: 1},
  mcp_servers: [{id: a, name: n, type: remote, enabled: false, command: [x], url: "https://a.test/?a=1&b=2", env: {E: e}, headers: {H: h}, repo_scopes: [o/r]}],
  repositories: [{repo_owner: o, repo_name: r, branch: b, base_sha: c}]}`

func decode(t *testing.T, text string) Config {
	t.Helper()
	var node yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(text), &node))
	var config Config
	require.Empty(t, strict.Decode("", &node, &config).Problems)
	return config
}

func encode(t *testing.T, config Config) string {
	t.Helper()
	text, problems := config.JSON("")
	require.Empty(t, problems)
	return text
}

func TestTheWireFormat(t *testing.T) {
	assert.JSONEq(t, `{"session_id":"s","provider":"p","model":"m","repo_owner":"o","repo_name":"r","branch":"b","base_sha":"c",
		"working_branch_name":"w","opencode_session_id":"i","harness":"claude","agent_session_id":"g","x":1,
		"mcp_servers":[{"id":"a","name":"n","type":"remote","enabled":false,"command":["x"],"url":"https://a.test/?a=1&b=2","env":{"E":"e"},"headers":{"H":"h"},"repoScopes":["o/r"]}],
		"repositories":[{"repo_owner":"o","repo_name":"r","branch":"b","base_sha":"c"}]}`, encode(t, decode(t, everyField)))
	const least = `{"session_id":"s","provider":"p","model":"m","repo_owner":null,"repo_name":null`
	for more, wanted := range map[string]string{
		"": "", "repositories: []": "", "mcp_servers: []": `,"mcp_servers":[]`,
		"extra: {}": "", "extra: {z: null, extra: '1', a: {b: [1.50, true, null, <&>], c: {}}}": `,"a":{"b":[1.50,true,null,"<&>"],"c":{}},"extra":"1","z":null`,
		"mcp_servers: [{id: a, name: n, type: local, command: [x]}]": `,"mcp_servers":[{"id":"a","name":"n","type":"local","enabled":true,"command":["x"]}]`,
	} {
		assert.Equal(t, least+wanted+"}", encode(t, decode(t, "{session_id: s, provider: p, model: m, "+more+"}")))
	}
}

// A changed byte would restart the sandbox.
func TestAReleasedConfigurationKeepsItsBytes(t *testing.T) {
	config := decode(t, everyField)
	config.Harness, config.AgentSessionID, config.Extra = nil, nil, nil
	assert.Equal(t, `{"session_id":"s","provider":"p","model":"m","repo_owner":"o","repo_name":"r","branch":"b","base_sha":"c",`+
		`"working_branch_name":"w","opencode_session_id":"i","mcp_servers":[{"id":"a","name":"n","type":"remote","enabled":false,`+
		`"command":["x"],"url":"https://a.test/?a=1&b=2","env":{"E":"e"},"headers":{"H":"h"},"repoScopes":["o/r"]}],`+
		`"repositories":[{"repo_owner":"o","repo_name":"r","branch":"b","base_sha":"c"}]}`, encode(t, config))
}

func TestExtraRefusesAKnownKey(t *testing.T) {
	for _, key := range []string{"model", "harness", "mcp_servers"} {
		_, problems := decode(t, "{session_id: s, provider: p, model: m, extra: {"+key+": null}}").JSON("session")
		assert.EqualError(t, problems, fmt.Sprintf("session.extra.%s: has an attribute of its own: set session.%[1]s instead", key))
	}
}

func TestWarnings(t *testing.T) {
	sha := strings.Repeat("aB", 20)
	for text, wanted := range map[string][]strict.Path{
		"session_id: s, provider: p, model: m":                                                                                              nil,
		"harness: claude, repo_owner: group/sub, repo_name: App, base_sha: " + sha:                                                          nil,
		"repositories: [{repo_name: .github, base_sha: " + sha + sha[:24] + "}, {repo_name: b, base_sha: ''}]":                              nil,
		"repo_owner: o, repo_name: app, mcp_servers: [{name: a, enabled: true, repo_scopes: [O/App]}, {name: b, type: local, env: {A: b}}]": nil,
		"mcp_servers: [{repo_scopes: [o/r]}]":                                                                                               nil,

		"harness: OpenCode": {"harness"},
		"base_sha: 2790f52, repositories: [{base_sha: " + sha + "0}]":                      {"base_sha", "repositories[0].base_sha"},
		"repositories: [{repo_owner: a, repo_name: app}, {repo_owner: b, repo_name: App}]": {"repositories[1].repo_name"},
		"repo_owner: a//b, repositories: [{repo_owner: .., repo_name: acme/app}]":          {"repo_owner", "repositories[0].repo_owner", "repositories[0].repo_name"},
		"repo_name: other": {"repo_name"},
		"mcp_servers: [{name: a, enabled: false}, {name: a}]":                                                      {"mcp_servers[0].enabled", "mcp_servers[1].name"},
		"mcp_servers: [{type: remote, env: {A: b}}]":                                                               {"mcp_servers[0].env"},
		"repositories: [{repo_owner: o, repo_name: r}], mcp_servers: [{repo_scopes: [o/x]}, {repo_scopes: [o/r]}]": {"mcp_servers[0].repo_scopes"},

		"repositories: [{repo_name: !unknown '', base_sha: !unknown ''}, {repo_name: !unknown ''}], mcp_servers: [{repo_scopes: [o/r]}]": nil,
		"mcp_servers: [{type: remote, name: !unknown '', env: {A: b}, headers: !unknown ''}, {name: !unknown '', enabled: !unknown ''}]": nil,
	} {
		var node yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &node))
		var config Config
		doc := strict.Decode("", &node, &config)
		require.Empty(t, doc.Problems)
		var paths []strict.Path
		for _, warning := range config.Warnings("", map[string]string{"REPO_NAME": "app"}, doc.Unknown) {
			paths = append(paths, warning.Path)
		}
		assert.Equal(t, wanted, paths, text)
	}
}

// Clearing any one field, at any depth, must show in the JSON. A new field fails this until
// everyField sets it and it is encoded.
func TestEveryFieldReachesTheJSON(t *testing.T) {
	config := decode(t, everyField)
	whole := encode(t, config)
	var visit func(reflect.Value)
	visit = func(object reflect.Value) {
		for field, value := range object.Fields() {
			kept := reflect.ValueOf(value.Interface())
			value.SetZero()
			without, _ := config.JSON("")
			assert.NotEqual(t, whole, without, "%s.%s does not reach the JSON", object.Type(), field.Name)
			value.Set(kept)
			if value.Kind() == reflect.Slice && value.Len() > 0 && value.Index(0).Kind() == reflect.Struct {
				visit(value.Index(0))
			}
		}
	}
	visit(reflect.ValueOf(&config).Elem())
}

func TestMissingFieldsAreNamed(t *testing.T) {
	_, problems := decode(t, `{mcp_servers: [{id: a, name: n, type: stdio}, {id: a, type: remote, url: a.test}], repositories: [{repo_owner: o, repo_name: r}]}`).JSON("session")
	var paths []strict.Path
	for _, problem := range problems {
		paths = append(paths, problem.Path)
	}
	assert.ElementsMatch(t, []strict.Path{
		"session.session_id", "session.provider", "session.model", "session.repositories[0].branch", "session.mcp_servers[0].type",
		"session.mcp_servers[1].id", "session.mcp_servers[1].name", "session.mcp_servers[1].url",
	}, paths)
}

func TestCredentialsAreNoticed(t *testing.T) {
	const opaque = "0123456789abcdefghij"
	for server, wanted := range map[string]bool{
		"headers: {Authorization: Bearer " + opaque + "}": true, "env: {ANY: ghp_" + opaque + "}": true, "env: {API_KEY: " + opaque + "}": true,
		`url: "https://ghp_` + opaque + `@a.test/"`:   true,
		`url: "https://a.test/?token=` + opaque + `"`: true, "command: [x, --key=sk-" + opaque + "]": true,
		"headers: {Authorization: Bearer $MSB_GITHUB_TOKEN}": false, "env: {TOKEN_FILE: /run/tokens/github.txt, MAX_TOKENS: 4096, ID: " + opaque + "}": false,
	} {
		assert.Equal(t, wanted, len(decode(t, fmt.Sprintf("{mcp_servers: [{%s}]}", server)).Credentials("")) > 0, server)
	}
	extra := fmt.Sprintf(`{extra: {a: {api_key: %s, id: %[1]s, token: $MSB_TOKEN}, b: [1, ghp_%[1]s], tokens: [%[1]s], url: "https://me:%[1]s@a.test"}}`, opaque)
	assert.Equal(t, []strict.Path{"extra.a.api_key", "extra.b[1]", "extra.tokens[0]", "extra.url"}, decode(t, extra).Credentials(""))
}
