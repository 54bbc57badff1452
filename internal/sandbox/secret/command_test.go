package secret_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func commandSource(t *testing.T, timeout string, args ...string) secret.Source {
	config := secret.Config{Service: new("github"), FromCommand: args, CommandTimeout: &timeout}
	_, problems := config.Use()
	require.Empty(t, problems)
	source, err := config.Source("")
	require.NoError(t, err)
	return source
}

func TestACommandRunsOnceWithNoShell(t *testing.T) {
	t.Chdir(t.TempDir())
	store := secret.Store{Dir: filepath.Join(t.TempDir(), "secrets"), Files: hostfile.OS{}}
	// The process that it leaves behind holds its output open, as a password manager's agent does.
	source := commandSource(t, "1m", "sh", "-c", `echo >>runs; printf '%s\r\n' "$0"; sleep 3 &`, "$(id) a;b")
	revision, err := store.Create(t.Context(), newClaims(t), "me", "A", source)
	require.NoError(t, err)
	value, err := store.Value(t.Context(), secret.Binding{Revision: revision})
	require.NoError(t, err)
	assert.Equal(t, "$(id) a;b", value)
	runs, err := os.ReadFile("runs")
	require.NoError(t, err)
	assert.Equal(t, "\n", string(runs))

	changed, err := store.Changed(t.Context(), revision, commandSource(t, "1m", "echo", "$(id) a;b"))
	require.NoError(t, err)
	assert.True(t, changed, "a later boot must run the new command")
}

func TestAFailedCommandShowsNothingThatItPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	for wanted, source := range map[string]secret.Source{
		"ended with exit status 3": commandSource(t, "1m", "sh", "-c", "echo marked; echo marked >&2; exit 3"),
		"did not end within 50ms":  commandSource(t, "50ms", "sh", "-c", "echo marked; exec sleep 60"),
		"was not found":            commandSource(t, "1m", "marked-program"),
		"holds a line break":       commandSource(t, "1m", "printf", `marked\nlogin: me\n`),
		"is empty":                 commandSource(t, "1m", "true", "marked"),
		"too long":                 commandSource(t, "1m", "yes", "marked"),
	} {
		err := source.Check(t.Context())
		require.ErrorContains(t, err, wanted)
		assert.NotContains(t, err.Error(), "marked")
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
