package strict

import (
	"regexp"
	"strings"
	"unicode"
)

// knownToken matches well-known kinds of token, so that one pasted into a configuration is not stored or repeated.
var knownToken = regexp.MustCompile(`(^|[^A-Za-z0-9])(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|AKIA|AIza|npm_|hf_|lin_api_|eyJ)[A-Za-z0-9_.-]{16,}`)

// HoldsToken reports whether text holds a well-known kind of token.
func HoldsToken(text string) bool { return knownToken.MatchString(text) }

// IsTokenNotName reports whether a variable's name is really a token. A name such as
// npm_config_registry_token starts like one, but does not mix cases.
func IsTokenNotName(name string) bool {
	return HoldsToken(name) && strings.ContainsFunc(name, unicode.IsUpper) && strings.ContainsFunc(name, unicode.IsLower)
}
