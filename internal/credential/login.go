package credential

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	// Composer escapes its slashes, and Yarn puts one address into the query of another.
	unescape = strings.NewReplacer(`\/`, "/", "%3A", ":", "%2F", "/", "%40", "@", "%3F", "?", "%3D", "=")
	// A token can stand where the user's name does. Unlike a name, it is long or has digits.
	userName    = lexical.Pattern(`^[A-Za-z._-]{0,19}$`)
	secretQuery = lexical.Pattern(`(?i)[?&](?:(?:access_|private_|auth_?)?token|api_?key|password|sig|x-amz-signature|x-goog-signature)=([^&#]*)`)
	// pathToken has the registries that take a token as a directory: conda's, packagecloud, Gemfury and Cloudsmith.
	pathToken   = lexical.Pattern(`^(?:[^/]+/t/[a-z0-9]{2}-[0-9a-f-]{36}|packagecloud\.io/priv/\w+|[\w-]+\.fury\.io/[\w-]*[A-Z][\w-]*/[\w-]+|dl\.cloudsmith\.io/\w{12,})(?:/|$)`)
	commentLine = lexical.Pattern(`(?m)^[ \t]*#.*$`)
)

// LoginLine is the number of the first line that has an address with a login, or 0.
func LoginLine(content []byte) int {
	text := string(content)
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		// That is how PowerShell saves the output of `pip freeze`.
		text, _ = lexical.DecodeText(content)
	}
	line := loginLine(text)
	if line == 0 && (strings.Contains(text, `:\/\/`) || strings.Contains(text, "%3A%2F%2F")) {
		return loginLine(unescape.Replace(text))
	}
	return line
}

// loginLine uses no regular expression on the whole text, because a lockfile is large and is read in every plan.
func loginLine(text string) int {
	for at := 0; ; {
		next := strings.Index(text[at:], "://")
		if next < 0 {
			return 0
		}
		scheme := strings.ToLower(text[max(at+next-len("https"), 0) : at+next])
		at += next + len("://")
		const longest = 8 << 10
		address := text[at:min(at+longest, len(text))]
		if end := strings.IndexAny(address, " \t\r\n\"'<>\\\x00"); end >= 0 {
			address = address[:end]
		}
		if hasLogin(address, strings.HasSuffix(scheme, "http") || scheme == "https") {
			return 1 + strings.Count(text[:at], "\n")
		}
	}
}

// hasLogin takes an address without its scheme.
func hasLogin(address string, web bool) bool {
	authority := address
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		authority = address[:end]
	}
	if end := strings.LastIndexByte(authority, '@'); end >= 0 {
		user, password, _ := strings.Cut(authority[:end], ":")
		if (isValue(password) && password != "x-oauth-basic") || (web && isValue(user) && !userName().MatchString(user)) {
			return true
		}
	}
	mayHaveToken := strings.HasPrefix(address[len(authority):], "/t/") || strings.HasSuffix(authority, ".io")
	if mayHaveToken && pathToken().MatchString(address) {
		return true
	}
	if !strings.Contains(address, "?") {
		return false
	}
	found := secretQuery().FindStringSubmatch(address)
	return found != nil && isValue(found[1])
}

// DependencyLoginLine is LoginLine without a manifest's comments and scripts, which fetch no
// package and often name a server for development.
func DependencyLoginLine(content []byte) int {
	if LoginLine(content) == 0 {
		return 0
	}
	var manifest struct{ Scripts json.RawMessage }
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &manifest) == nil && manifest.Scripts != nil {
		content = bytes.Replace(content, manifest.Scripts, bytes.Repeat([]byte("\n"), bytes.Count(manifest.Scripts, []byte("\n"))), 1)
	}
	return LoginLine(commentLine().ReplaceAll(content, nil))
}
