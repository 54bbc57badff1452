package guest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// gitGuest is the real git, with our scripts run on a directory that stands for the guest's /etc.
type gitGuest struct {
	t   *testing.T
	dir string
}

func (g gitGuest) setUp(identity spec.GitIdentity, secrets ...microvm.Secret) {
	var uses []secret.Use
	for _, use := range secrets {
		uses = append(uses, secret.Use{Secret: use})
	}
	g.setUpFor(identity, uses...)
}

func (g gitGuest) setUpFor(identity spec.GitIdentity, uses ...secret.Use) {
	config := strings.ReplaceAll(spec.GitSettings(identity, uses), spec.GitHelper, g.dir+"/msb-git/credential")
	_, ok := g.run(config, Guest{}.script("git", textOf("git-credential"), g.dir).Args...)
	require.True(g.t, ok)
}

func (g gitGuest) run(input string, args ...string) (string, bool) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = g.dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "GIT_CONFIG_SYSTEM=" + g.dir + "/gitconfig", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}

func (g gitGuest) git(args ...string) string {
	out, _ := g.run("", append([]string{"git"}, args...)...)
	return out
}

// login is USER:PASSWORD, or empty when git would have to ask.
func (g gitGuest) login(url string) string {
	out, _ := g.run("url="+url+"\n", "git", "credential", "fill")
	_, login, _ := strings.Cut(out, "username=")
	return strings.Replace(login, "\npassword=", ":", 1)
}

func TestGitLogsInOnlyToASecretsHosts(t *testing.T) {
	g := gitGuest{t, t.TempDir()}
	g.setUp(spec.GitIdentity{},
		microvm.Secret{Name: "A_WIDE", Hosts: []string{"*.corp.test"}, Headers: true},
		microvm.Secret{Name: "LAB", Hosts: []string{"gitlab.corp.test"}, Headers: true},
		microvm.Secret{Name: "QUERY", Hosts: []string{"git.test", "query.test"}, Query: true},
		microvm.Secret{Name: "TOKEN", Hosts: []string{"git.test"}, Headers: true})
	for url, wanted := range map[string]string{
		"https://git.test/a/b.git": "x-access-token:$MSB_TOKEN", "https://me@git.test/a": "me:$MSB_TOKEN", "https://gitlab.corp.test/a": "oauth2:$MSB_LAB",
		"https://corp.test/a": "x-access-token:$MSB_A_WIDE", "https://a.b.corp.test/a": "x-access-token:$MSB_A_WIDE",
		"http://git.test/a": "", "https://git.test.other.test/a": "", "https://sub.git.test/a": "", "https://git.test:8443/a": "", "https://query.test/a": "",
	} {
		assert.Equal(t, wanted, g.login(url), url)
	}
	for _, remote := range []string{"git@git.test:a/b.git", "git@git.test:/a/b.git", "ssh://git@git.test/a/b.git", "ssh://git@git.test:22/a/b.git", "ssh://git.test/a/b.git"} {
		assert.Equal(t, "https://git.test/a/b.git", g.git("ls-remote", "--get-url", remote))
	}
	assert.Equal(t, "git@git.test.other.test:a", g.git("ls-remote", "--get-url", "git@git.test.other.test:a"))

	g.setUp(spec.GitIdentity{})
	assert.Empty(t, g.login("https://git.test/a"), "a removed secret's login goes")
}

func TestTheUsersOwnGitSettingsWin(t *testing.T) {
	g := gitGuest{t, t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(g.dir, "gitconfig"), []byte("[user]\n\temail = image@example.test"), 0o600))
	const name = `Zoë "Z" O'Neil\ #1; $(id)`
	for range 2 {
		g.setUp(spec.GitIdentity{Name: name, Email: "ours@example.test"}, microvm.Secret{Name: "TOKEN", Hosts: []string{"git.test"}, Headers: true})
	}
	assert.Equal(t, name, g.git("config", "--get-all", "user.name"))
	assert.Equal(t, "image@example.test", g.git("config", "user.email"))

	g.git("config", "--global", "user.name", "Mine")
	g.git("config", "--global", "credential.helper", "store")
	assert.Equal(t, "Mine", g.git("config", "user.name"))
	assert.Equal(t, "x-access-token:$MSB_TOKEN", g.login("https://git.test/a"), "a helper that knows no login")
	require.NoError(t, os.WriteFile(filepath.Join(g.dir, ".git-credentials"), []byte("https://me:mine@git.test\n"), 0o600))
	assert.Equal(t, "me:mine", g.login("https://git.test/a"))
}

func TestAServiceNamesGitsUserOnAnyHost(t *testing.T) {
	use, problems := secret.Config{Service: new("gitlab"), Hosts: []string{"git.corp.test"}}.Use()
	require.Empty(t, problems)
	guest := gitGuest{t, t.TempDir()}
	guest.setUpFor(spec.GitIdentity{}, use)
	require.Contains(t, guest.git("config", "--get-urlmatch", "credential.helper", "https://git.corp.test"), " oauth2 GITLAB_TOKEN")
}
