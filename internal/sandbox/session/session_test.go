package session

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const everyField = `{
  session_id: s, provider: p, model: m, repo_owner: o, repo_name: r, branch: b, base_sha: c, working_branch_name: w, opencode_session_id: i,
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
		"working_branch_name":"w","opencode_session_id":"i",
		"mcp_servers":[{"id":"a","name":"n","type":"remote","enabled":false,"command":["x"],"url":"https://a.test/?a=1&b=2","env":{"E":"e"},"headers":{"H":"h"},"repoScopes":["o/r"]}],
		"repositories":[{"repo_owner":"o","repo_name":"r","branch":"b","base_sha":"c"}]}`, encode(t, decode(t, everyField)))
	const least = `{"session_id":"s","provider":"p","model":"m","repo_owner":null,"repo_name":null`
	for more, wanted := range map[string]string{
		"": "", "repositories: []": "", "mcp_servers: []": `,"mcp_servers":[]`,
		"mcp_servers: [{id: a, name: n, type: local, command: [x]}]": `,"mcp_servers":[{"id":"a","name":"n","type":"local","enabled":true,"command":["x"]}]`,
	} {
		assert.Equal(t, least+wanted+"}", encode(t, decode(t, "{session_id: s, provider: p, model: m, "+more+"}")))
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
}
