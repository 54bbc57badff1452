package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	gitProgram = "/usr/bin/git"
	// gitHelper is where guest/git.sh puts guest/git-credential.sh.
	gitHelper = "/etc/msb-git/credential"
)

// GitIdentity is who commits in the guest. What is empty is taken from the host's user at each boot.
type GitIdentity struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

func (k *checker) git(c Config, s *Spec) {
	// Without either, a sandbox keeps the revision that it had before git was set up.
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

// gitRevision changes when the guest's git must be set up again.
func (s Spec) gitRevision() string {
	if s.Git == nil {
		return ""
	}
	return lexical.Key(gitConfig(*s.Git, s.secretUses()))
}

// gitConfig is our part of the guest's system settings for git.
func gitConfig(identity GitIdentity, secrets []secret.Use) string {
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
			// git gives this to a shell. A secret's name is only letters, digits and _.
			set("credential", "https://"+pattern, "helper", gitHelper+" "+cmp.Or(login.user, gitUser(domain))+" "+login.secret)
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

// hostGitSetting is empty where the host has no git, or no such setting.
func hostGitSetting(ctx context.Context, key string) string {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	// No repository is read, because a guest may have written its settings.
	cmd := exec.CommandContext(ctx, "git", "--git-dir=/dev/null", "config", "--get", key)
	var out strings.Builder
	cmd.Stdout, cmd.WaitDelay = &out, time.Second
	_ = child.Run(ctx, cmd, child.Ending{Signal: syscall.SIGKILL})
	return strings.TrimSpace(out.String())
}

// guestIdentity fills in the host user's.
func (s Spec) guestIdentity(ctx context.Context) GitIdentity {
	identity := valueOr(s.Git, GitIdentity{})
	if identity.Name == "" {
		identity.Name = hostGitSetting(ctx, "user.name")
	}
	if identity.Email == "" {
		identity.Email = hostGitSetting(ctx, "user.email")
	}
	return identity
}

// setUpGit writes our settings, also where the guest has no git yet. present are the programs that it has.
func (a *applier) setUpGit(ctx context.Context, present []string) error {
	identity := a.spec.guestIdentity(ctx)
	if (identity.Name == "" || identity.Email == "") && a.madeVM && slices.Contains(present, gitProgram) {
		a.warn(`git in the guest cannot commit, because it has no name or address, and this machine's git has none to give. Set git = { name = "...", email = "..." }.`)
	}
	command := guestScript(a.id.Name, "git", guestText("git-credential"))
	command.User, command.Workdir, command.Input = "root", "/", gitConfig(identity, a.spec.secretUses())
	if command.Input == "" && !slices.Contains(present, gitHelper) {
		return nil
	}
	_, err := a.inGuest(ctx, command, answerTimeout)
	if _, refused := errors.AsType[guestError](err); refused {
		a.warn("git in the guest has neither its logins nor its name, because /etc/gitconfig could not be changed: %v", err)
	} else if err != nil {
		return fmt.Errorf("git could not be set up in the guest: %w", err)
	}
	return nil
}
