package spec

import (
	"net/url"
	"path"
	"strings"
	"unicode"

	"github.com/moby/patternmatcher"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// valueChecker checks the values that need nothing else of the image.
type valueChecker struct{ strict.Problems }

func (c *valueChecker) platform(at strict.Path, platform string) {
	if PlatformName(platform) == "" {
		c.Addf(at, "msb cannot run %q: use linux/amd64 or linux/arm64", platform)
	}
}

func (c *valueChecker) aptWords(at strict.Path, words []string) {
	for n, word := range words {
		if !aptWord().MatchString(word) {
			c.Addf(at.Index(n), "%q is not one name: give one in each entry, such as \"noble\" or \"main\"", word)
		}
	}
}

func (c *valueChecker) contextPath(at strict.Path, p string) {
	switch clean := path.Clean(p); {
	case path.IsAbs(p) || strings.HasPrefix(p, "~/"):
		c.Addf(at, "%q is not relative: give a path inside the context, or set context to a directory that holds it", p)
	case clean == ".." || strings.HasPrefix(clean, "../"):
		c.Addf(at, "%q leaves the context: move it inside, or set context to a directory that holds it", p)
	default:
		c.text(at, p)
	}
}

// url never repeats the URL, which may hold a password.
func (c *valueChecker) url(at strict.Path, text string) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace):
		c.Addf(at, "is not a URL: start it with https:// or http://, and write a space as %%20")
	case parsed.User != nil:
		c.Addf(at, "holds a login, which would be kept in the state and the build's log: remove it")
	}
}

func (c *valueChecker) checksum(at strict.Path, key, sum string) {
	switch {
	case sum == "":
		c.Addf(at, "needs %s, so that the image cannot change unnoticed. Get it with: curl -fsSL URL | sha256sum", key)
	case !checksum().MatchString(sum):
		c.Addf(at.Key(key), "%q is not a SHA-256 checksum: give 64 hexadecimal digits", sum)
	}
}

func (c *valueChecker) plainName(at strict.Path, name string) {
	if !plainName().MatchString(name) {
		c.Addf(at, "%q is not a valid name: use up to 64 letters, digits and the characters _ . -", name)
	}
}

func (c *valueChecker) text(at strict.Path, text string) {
	if strings.ContainsRune(text, 0) {
		c.Addf(at, "holds a NUL character: remove it")
	}
}

func (c *valueChecker) required(at strict.Path, key string, given bool) bool {
	if !given {
		c.Addf(at, "needs the key %q", key)
	}
	return given
}

func (c *valueChecker) user(at strict.Path, user string) {
	if user != "" && !userAndGroup().MatchString(user) {
		c.Addf(at, "%q is not USER or USER:GROUP: write it like \"agent\" or \"1000:1000\"", user)
	}
}

func (c *valueChecker) patterns(at strict.Path, patterns []string) {
	for n, pattern := range patterns {
		matcher, err := patternmatcher.New([]string{pattern})
		if err == nil {
			_, err = matcher.MatchesOrParentMatches("x") // some mistakes show only when it is first used
		}
		if err != nil {
			c.Addf(at.Index(n), "%q is not a pattern (%v): write it as in .dockerignore", pattern, err)
		}
	}
}
