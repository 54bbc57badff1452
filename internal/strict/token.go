package strict

import (
	"strings"
	"unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// knownToken matches well-known kinds of token, so that one pasted into a configuration is not stored or repeated.
var knownToken = lexical.Pattern(`(^|[^A-Za-z0-9])(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|AKIA|AIza|npm_|hf_|lin_api_|eyJ)[A-Za-z0-9_.-]{16,}`)

// HoldsToken reports whether text holds a well-known kind of token.
func HoldsToken(text string) bool { return knownToken().MatchString(text) }

// IsTokenNotName reports whether a variable's name is really a token. A name such as
// npm_config_registry_token starts like one, but does not mix cases.
func IsTokenNotName(name string) bool {
	return HoldsToken(name) && strings.ContainsFunc(name, unicode.IsUpper) && strings.ContainsFunc(name, unicode.IsLower)
}

var usualName = lexical.Pattern(`^([A-Z0-9]{0,14}(_[A-Z0-9]{0,14})*|[a-z]{0,14}(_[a-z]{0,14})+)$`)

// IsUsualName reports whether a variable's name is short words of one case, and so safe to repeat.
func IsUsualName(name string) bool { return usualName().MatchString(name) }

var (
	urlLogin = lexical.Pattern(`(?i)\b((?:https?|ssh|git|socks5h?|tcp)://)[^\s/"]+@`)
	urlQuery = lexical.Pattern(`(?i)\b(https?://[^\s"?]+\?)[^\s"]+`)
)

// Redact masks what looks like a secret in a message: a well-known token, and a URL's login and query.
func Redact(message string) string {
	message = urlQuery().ReplaceAllString(urlLogin().ReplaceAllString(message, "$1***@"), "$1***")
	return knownToken().ReplaceAllStringFunc(message, func(match string) string {
		// A name such as npm_config_registry_token stays.
		if !strings.ContainsFunc(match, func(r rune) bool { return unicode.IsUpper(r) || unicode.IsDigit(r) }) {
			return match
		}
		return knownToken().ReplaceAllString(match, "$1$2***")
	})
}
