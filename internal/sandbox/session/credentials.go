package session

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

var (
	secretKey  = lexical.Pattern(`(?i)authorization|cookie|token|secret|passw|credential|(^|api|[_-])key$`)
	opaqueText = lexical.Pattern(`^(?i:(bearer|basic|token) +)?[A-Za-z0-9][A-Za-z0-9_.=+/-]{11,}$`)
)

// looksLikeToken guesses whether the value of a header or variable is a real credential.
func looksLikeToken(key, value string) bool {
	return strict.HoldsToken(value) ||
		(secretKey().MatchString(key) && opaqueText().MatchString(value) && !strings.Contains(value, microvm.Placeholder("")))
}

// Credentials locates the values that look like real credentials. at is as for JSON.
func (c Config) Credentials(at strict.Path) []strict.Path {
	var found []strict.Path
	for i, server := range c.MCPServers {
		path := at.Key("mcp_servers").Index(i)
		found = slices.Concat(found, CredentialsIn(path.Key("env"), server.Env), CredentialsIn(path.Key("headers"), server.Headers))
		if slices.ContainsFunc(server.Command, strict.HoldsToken) {
			found = append(found, path.Key("command"))
		}
		if exposes(server.address()) {
			found = append(found, path.Key("url"))
		}
	}
	return append(found, credentialsInJSON(at.Key("extra"), "", c.Extra)...)
}

func exposes(address url.URL) bool {
	password, _ := address.User.Password()
	exposed := strict.HoldsToken(address.String()) || looksLikeToken("password", password)
	for key, values := range address.Query() {
		exposed = exposed || looksLikeToken(key, values[0])
	}
	return exposed
}

// credentialsInJSON searches a value at any depth. key is the nearest one above it.
func credentialsInJSON(at strict.Path, key string, value any) (found []strict.Path) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, credentialsInJSON(at.Key(key), key, value[key])...)
		}
	case []any:
		for i, item := range value {
			found = append(found, credentialsInJSON(at.Index(i), key, item)...)
		}
	case string:
		if address, err := url.Parse(value); looksLikeToken(key, value) || (err == nil && exposes(*address)) {
			found = append(found, at)
		}
	}
	return found
}

// CredentialsIn is Credentials for one map of variables or headers.
func CredentialsIn(at strict.Path, values map[string]string) []strict.Path {
	var found []strict.Path
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if looksLikeToken(key, values[key]) {
			found = append(found, at.Key(key))
		}
	}
	return found
}
