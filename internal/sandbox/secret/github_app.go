package secret

import (
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	gitHubAPI = "https://api.github.com"
	// maxRepositories is GitHub's limit for one token.
	maxRepositories = 500
)

// GitHubAppConfig is a GitHub App as a user writes it.
type GitHubAppConfig struct {
	AppID          int               `yaml:"app_id" doc:"The App ID, from the app's settings. Required."`
	PrivateKeyFile string            `yaml:"private_key_file" doc:"The app's ‹.pem› file. ‹~› is the home directory. The key is read on this machine, and stored nowhere else. Required."`
	Repositories   []string          `yaml:"repositories" doc:"The repositories that the token opens, each as ‹OWNER/NAME›, and all of one owner. Required."`
	Permissions    map[string]string `yaml:"permissions" doc:"What the token may do, such as ‹{ contents = \"read\" }›. Default: ‹contents› and ‹pull_requests›, as far as the app has them."`
	APIURL         *string           `yaml:"api_url" doc:"The API of a GitHub Enterprise Server, such as ‹https://git.example.com/api/v3›. Default: ‹https://api.github.com›."`
}

// GitHubApp is a checked GitHubAppConfig.
type GitHubApp struct {
	AppID   int    `json:"app_id"`
	KeyFile string `json:"key_file"`
	// Owner has all of Repositories, which are bare names.
	Owner        string   `json:"owner"`
	Repositories []string `json:"repositories"`
	// Permissions is nil for the default.
	Permissions map[string]string `json:"permissions,omitempty"`
	APIURL      string            `json:"api_url"`
}

var (
	repositoryName = lexical.Pattern(`^[A-Za-z0-9][\w-]{0,99}/[\w.-]{0,99}[\w-]$`)
	permissionName = lexical.Pattern(`^[a-z][a-z_]{0,63}$`)
)

// App gives the app with its key at keyFile, which only the caller's machine can make absolute.
func (c GitHubAppConfig) App(keyFile string) *GitHubApp {
	app := &GitHubApp{AppID: c.AppID, KeyFile: keyFile, Permissions: c.Permissions, APIURL: gitHubAPI}
	if c.APIURL != nil {
		app.APIURL = strings.TrimRight(*c.APIURL, "/")
	}
	for _, repository := range c.Repositories {
		owner, name, _ := strings.Cut(repository, "/")
		app.Owner, app.Repositories = strings.ToLower(owner), append(app.Repositories, name)
	}
	app.Repositories = slices.Compact(slices.Sorted(slices.Values(app.Repositories)))
	return app
}

func (c GitHubAppConfig) check(problems *strict.Problems) {
	const at strict.Path = "github_app"
	if c.AppID < 1 {
		problems.Addf(at.Key("app_id"), "is required: give the number that the app's settings show as App ID")
	}
	// The text is not quoted, because it may be the key itself.
	if c.PrivateKeyFile == "" || strings.Contains(c.PrivateKeyFile, "PRIVATE KEY") {
		problems.Addf(at.Key("private_key_file"), "must be the path of the app's .pem file, and not the key itself")
	}
	c.checkRepositories(at.Key("repositories"), problems)
	// GitHub reads no permissions as all that the app has.
	if c.Permissions != nil && len(c.Permissions) == 0 {
		problems.Addf(at.Key("permissions"), `is empty: name one, as in { contents = "read" }, or leave it out`)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Permissions)) {
		if !permissionName().MatchString(name) || !slices.Contains([]string{"read", "write", "admin"}, c.Permissions[name]) {
			problems.Addf(at.Key("permissions").Key(name), `must be "read", "write" or "admin", under a name such as contents or pull_requests`)
		}
	}
	if c.APIURL != nil && !isPrivateChannel(*c.APIURL) {
		problems.Addf(at.Key("api_url"), "must be an https address with no login, such as https://git.example.com/api/v3")
	}
}

func (c GitHubAppConfig) checkRepositories(at strict.Path, problems *strict.Problems) {
	if len(c.Repositories) == 0 || len(c.Repositories) > maxRepositories {
		problems.Addf(at, `must name from 1 to %d repositories, as in ["acme/app"]`, maxRepositories)
		return
	}
	first, _, _ := strings.Cut(c.Repositories[0], "/")
	for i, repository := range c.Repositories {
		switch owner, _, _ := strings.Cut(repository, "/"); {
		case !repositoryName().MatchString(repository) || strings.HasSuffix(repository, ".git"):
			problems.Addf(at.Index(i), "is not OWNER/NAME: write it like acme/app, with no address and no .git")
		case !strings.EqualFold(owner, first) && repositoryName().MatchString(c.Repositories[0]):
			problems.Addf(at.Index(i), "belongs to %s, and one token opens the repositories of only one owner: give %[1]s a secret of its own", owner)
		}
	}
}

// isPrivateChannel reports whether nobody else can read what is sent to an address.
func isPrivateChannel(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Scheme == "https" || (parsed.Scheme == "http" && ip.IsLoopback())
}
