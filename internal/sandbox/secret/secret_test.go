package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func TestNamesThatWouldSteerMsbAreRefused(t *testing.T) {
	for name, refused := range map[string]bool{
		"PATH": true, "MSB_HOME": true, "HOME": true, "LD_PRELOAD": true, "DYLD_INSERT_LIBRARIES": true, "https_proxy": true, "RUST_LOG": true,
		"SSL_CERT_FILE": true, "TMPDIR": true, "A=B": true, "A@b.test": true, "A:body": true, "": true,
		"GITHUB_TOKEN": false, "DOCKER_TOKEN": false, "LDAP_PASSWORD": false, "PATHWAY_KEY": false,
	} {
		_, problems := secret.Config{Name: name, Hosts: []string{"a.test"}}.Use()
		assert.Equal(t, refused, problems.Touch("name"), name)
	}
}

func TestHostsMustBeNames(t *testing.T) {
	for _, host := range []string{"*", "public", "192.0.2.1", "a.test:8443", "*.com", "*.co.uk", "a.test,b.test"} {
		_, problems := secret.Config{Name: "A", Hosts: []string{host}}.Use()
		assert.True(t, problems.Touch("hosts"), host)
	}
}

func TestABindingCarriesEveryOption(t *testing.T) {
	use, problems := secret.Config{
		Name: "A", Hosts: []string{"B.test", "*.a.test", "b.test."}, PassthroughHosts: []string{"c.test"},
		Substitution: &secret.Substitution{Headers: new(false), Query: true, Body: true},
	}.Use()
	require.Empty(t, problems)
	binding := secret.Bind(use, "aaaaaaaaaaaaaaaa.bbbbbbbbbb")
	assert.Equal(t, []string{"*.a.test", "b.test"}, binding.Hosts)
	assert.Equal(t, `{"version":1,"headers":false,"query":true,"body":true,"passthrough_hosts":["c.test"]}`, binding.Options)
	again, problems := binding.Use()
	require.Empty(t, problems)
	assert.Equal(t, use, again)

	binding.Options, binding.Revision = `{"version":2}`, "../../elsewhere"
	_, problems = binding.Use()
	assert.True(t, problems.Touch("options") && problems.Touch("revision"), problems)
}

func TestATokenInPlaceOfAVariableIsRefusedUnquoted(t *testing.T) {
	const token = "ghp_FAKEfakeFAKEfake0123456789"
	_, problems := secret.Config{Name: "A", Hosts: []string{"a.test"}, FromEnv: new(token)}.Use()
	require.ErrorContains(t, problems, "from_env: is not a variable's name")
	require.NotContains(t, problems.Error(), token)
	_, problems = secret.Config{Name: "A", Hosts: []string{"a.test"}, FromEnv: new("npm_config_registry_token")}.Use()
	require.Empty(t, problems)
}

func TestAWholeResourceInPlaceOfABindingIsOneMistake(t *testing.T) {
	for _, text := range []string{"GITHUB_TOKEN", "{binding: {}, name: A, owner: b}"} {
		var node yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &node))
		require.EqualError(t, strict.Decode("", &node, &secret.Binding{}).Problems, "must be the binding of an msb_secret, such as msb_secret.github.binding")
	}
}

func TestAServiceGivesWhatIsLeftOut(t *testing.T) {
	use, problems := secret.Config{Service: new("gitlab"), Hosts: []string{"git.corp.test"}}.Use()
	require.Empty(t, problems)
	again, problems := secret.Bind(use, "aaaaaaaaaaaaaaaa.bbbbbbbbbb").Use()
	require.Empty(t, problems)
	assert.Equal(t, []string{"GITLAB_TOKEN", "git.corp.test", "oauth2"}, []string{again.Name, again.Hosts[0], again.GitUser})
	for _, name := range secret.ServiceNames() {
		_, problems := secret.Config{Service: &name}.Use()
		assert.Empty(t, problems, name)
	}

	github := new("github")
	for wanted, config := range map[string]secret.Config{
		`service: "antropic" is not a service. Did you mean "anthropic"?`: {Service: new("antropic")},
		"name: is missing: set it, or set service":                        {Hosts: []string{"a.test"}},
		"hosts: is empty":                              {Service: github, Hosts: []string{}},
		"from_command[0]: is a whole line":             {Service: github, FromCommand: []string{"gh auth token"}},
		"from_command[0]: is missing":                  {Service: github, FromCommand: []string{}},
		"command_timeout: is not a duration":           {Service: github, FromCommand: []string{"gh"}, CommandTimeout: new("30")},
		"command_timeout: goes only with from_command": {Service: github, CommandTimeout: new("30s")},
	} {
		_, problems := config.Use()
		assert.ErrorContains(t, problems.Err(), wanted)
	}
	forged := secret.Binding{Name: "A", Hosts: []string{"a.test"}, Options: `{"version":1,"headers":true,"git_user":"a;id"}`, Revision: "aaaaaaaaaaaaaaaa.bbbbbbbbbb"}
	_, problems = forged.Use()
	assert.ErrorContains(t, problems.Err(), "git_user is not a plain name")
}

func TestAHostOfOneLabelSurvivesItsBinding(t *testing.T) {
	use, problems := secret.Config{Name: "A", Hosts: []string{"domain=wiki"}, PassthroughHosts: []string{"domain=host"}}.Use()
	require.Empty(t, problems)
	again, problems := secret.Bind(use, "aaaaaaaaaaaaaaaa.bbbbbbbbbb").Use()
	require.Empty(t, problems)
	assert.Equal(t, use, again)
}

func TestWhatIsWrongWithARenewal(t *testing.T) {
	app := func(edit func(*secret.GitHubAppConfig)) secret.Config {
		c := secret.Config{GitHubApp: &secret.GitHubAppConfig{AppID: 1, PrivateKeyFile: "app.pem", Repositories: []string{"acme/app"}}}
		edit(c.GitHubApp)
		return c
	}
	for wanted, config := range map[string]secret.Config{
		"refresh: goes only with":     {Service: new("github"), FromEnv: new("TOKEN"), Refresh: new("30m")},
		"refresh: is not a duration":  {Service: new("github"), FromFile: new("token"), Refresh: new("30")},
		"of at least 10s":             {Service: new("github"), FromFile: new("token"), Refresh: new("1s")},
		"refresh: is not needed":      {GitHubApp: app(func(*secret.GitHubAppConfig) {}).GitHubApp, Refresh: new("30m")},
		"github_app.app_id: ":         app(func(c *secret.GitHubAppConfig) { c.AppID = 0 }),
		"and not the key itself":      app(func(c *secret.GitHubAppConfig) { c.PrivateKeyFile = "-----BEGIN RSA PRIVATE KEY-----\nmarked" }),
		"repositories: must name":     app(func(c *secret.GitHubAppConfig) { c.Repositories = nil }),
		"is not OWNER/NAME":           app(func(c *secret.GitHubAppConfig) { c.Repositories = []string{"acme/.."} }),
		"of only one owner":           app(func(c *secret.GitHubAppConfig) { c.Repositories = []string{"acme/app", "other/app"} }),
		"permissions: is empty":       app(func(c *secret.GitHubAppConfig) { c.Permissions = map[string]string{} }),
		`must be "read", "write"`:     app(func(c *secret.GitHubAppConfig) { c.Permissions = map[string]string{"contents": "rw"} }),
		"must be an https address":    app(func(c *secret.GitHubAppConfig) { c.APIURL = new("http://git.example.com") }),
		"hosts: is missing: name the": app(func(c *secret.GitHubAppConfig) { c.APIURL = new("https://git.example.com/api/v3") }),
	} {
		_, problems := config.Use()
		require.ErrorContains(t, problems.Err(), wanted)
		assert.NotContains(t, problems.Error(), "marked")
	}
}
