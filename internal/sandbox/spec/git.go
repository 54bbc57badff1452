package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// GitHelper is where the guest has our credential helper.
const GitHelper = "/etc/msb-git/credential"

// GitIdentity is who commits in the guest. What is empty is taken from the host's user at each boot.
type GitIdentity struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

func (k *Checker) git(c Config, s *Spec) {
	// With neither git nor a secret there is nothing to set up, and the stored Spec has no such key.
	if c.Git == nil && (len(s.Secrets) == 0 || !s.Enabled) {
		return
	}
	part := func(key string, text *string) string {
		if text != nil && (strings.TrimSpace(*text) == "" || len(*text) > 1000 || strings.ContainsAny(*text, "<>\r\n\x00")) {
			k.Addf(strict.Path("git").Key(key), "cannot stand in a commit: give one short line with no < or >, or leave it out for the host user's")
		}
		return valueOr(text, "")
	}
	given := valueOr(c.Git, GitConfig{})
	s.Git = &GitIdentity{Name: part("name", given.Name), Email: part("email", given.Email)}
}

// GitRevision changes when the guest's git must be set up again.
func (s Spec) GitRevision() string {
	if s.Git == nil {
		return ""
	}
	return lexical.Key(GitSettings(*s.Git, s.SecretUses()))
}

// GitSettings is our part of the guest's system settings for git.
func GitSettings(identity GitIdentity, secrets []secret.Use) string {
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	set := func(section, subsection, key, value string) {
		if subsection != "" {
			section += ` "` + escape(subsection) + `"`
		}
		if value != "" {
			fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", section, key, escape(value))
		}
	}
	set("user", "", "name", identity.Name)
	set("user", "", "email", identity.Email)
	for _, login := range gitLogins(secrets) {
		domain, wildcard := strings.CutPrefix(login.host, "*.")
		patterns := []string{domain}
		if wildcard {
			// To git, a * is one label.
			patterns = append(patterns, "*."+domain, "*.*."+domain, "*.*.*."+domain)
		}
		for _, pattern := range patterns {
			// git gives a helper's line to a shell. A secret's name is only letters, digits and _.
			set("credential", "https://"+pattern, "helper", GitHelper+" "+cmp.Or(login.user, gitUser(domain))+" "+login.secret)
		}
		for _, form := range []string{"git@%s:", "git@%s:/", "ssh://git@%s/", "ssh://git@%s:22/", "ssh://%s/", "git+ssh://git@%s/"} {
			set("url", "https://"+domain+"/", "insteadOf", fmt.Sprintf(form, domain))
		}
	}
	return text.String()
}

type gitLogin struct{ host, user, secret string }

// gitLogins are in the order in which git is to try them: exact hosts, then the narrower wildcards.
func gitLogins(secrets []secret.Use) []gitLogin {
	var logins []gitLogin
	for _, use := range secrets {
		for _, host := range use.Hosts {
			// git sends its login in a header.
			if use.Headers {
				logins = append(logins, gitLogin{host, use.GitUser, use.Name})
			}
		}
	}
	slices.SortStableFunc(logins, func(a, b gitLogin) int {
		return cmp.Or(strings.Count(a.host, "*")-strings.Count(b.host, "*"), len(b.host)-len(a.host), strings.Compare(a.host, b.host))
	})
	return slices.CompactFunc(logins, func(a, b gitLogin) bool { return a.host == b.host })
}

// gitUser is the name that a server wants beside a token.
func gitUser(host string) string {
	switch {
	case strings.Contains(host, "gitlab"):
		return "oauth2"
	case host == "bitbucket.org":
		return "x-token-auth"
	}
	return "x-access-token"
}
