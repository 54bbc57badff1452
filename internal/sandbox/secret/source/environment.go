package source

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// What a command prints depends on its variables: with another AWS_PROFILE it is another account's token.
// So a later read must have the variables of the read that a user started. Any variable may hold a
// credential, so all of them stay in memory, and only those in settings are written to a record.
var (
	settings = strings.Fields(`PATH HOME XDG_CONFIG_HOME XDG_DATA_HOME SSL_CERT_FILE
		AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE
		CLOUDSDK_CONFIG CLOUDSDK_ACTIVE_CONFIG_NAME CLOUDSDK_CORE_ACCOUNT CLOUDSDK_CORE_PROJECT CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT
		CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE GOOGLE_APPLICATION_CREDENTIALS AZURE_CONFIG_DIR KUBECONFIG
		GH_HOST GH_CONFIG_DIR GITLAB_HOST GLAB_CONFIG_DIR VAULT_ADDR VAULT_NAMESPACE OP_ACCOUNT PASSWORD_STORE_DIR GNUPGHOME`)
	// logins are the variables without which a program silently takes the account in the user's files.
	logins = map[string][]string{
		"aws": {"AWS_ACCESS_KEY_ID"}, "gcloud": {"CLOUDSDK_AUTH_ACCESS_TOKEN"}, "gh": {"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"},
		"glab": {"GITLAB_TOKEN"}, "op": {"OP_SERVICE_ACCOUNT_TOKEN", "OP_CONNECT_TOKEN"}, "vault": {"VAULT_TOKEN"},
		"az": nil, "cat": nil, "pass": nil, "secret-tool": nil, "security": nil,
	}
	// environmentKey keeps the name of an environment from telling anything about its values.
	environmentKey = rand.Text()
)

// Surroundings describes this process as a reader of s. env has the variables that s needs, and may hold values.
func Surroundings(s secret.Source) (reader secret.Reader, env []string) {
	switch {
	case s.Env != "":
		env = []string{s.Env + "=" + os.Getenv(s.Env)}
	case s.Command != nil:
		env = os.Environ()
		for _, name := range settings {
			if value := lookUp(env, name); value != "" && strict.Redact(value) == value {
				reader.Settings = append(reader.Settings, name+"="+value)
			}
		}
		reader.Logins = slices.DeleteFunc(loginsOf(s.Command), func(name string) bool { return lookUp(env, name) == "" })
	default:
		return reader, nil
	}
	reader.Environment = NameOf(env)
	return reader, env
}

// NameOf gives a Reader's Environment.
func NameOf(env []string) string { return lexical.Key(environmentKey + strings.Join(env, "\x00")) }

// loginsOf has all of them for a program that we do not know, such as a script.
func loginsOf(c *secret.Command) (names []string) {
	if own, known := logins[filepath.Base(c.Args[0])]; known {
		return slices.Clone(own)
	}
	for _, own := range logins {
		names = append(names, own...)
	}
	slices.Sort(names)
	return names
}

// Restore makes this process's variables like those of an earlier reader of s, as far as a record tells them.
func Restore(s secret.Source, reader secret.Reader) ([]string, error) {
	env := os.Environ()
	if s.Command == nil {
		return env, nil
	}
	if reader.Environment == "" {
		return nil, errors.New("the variables that from_command ran with are not on record")
	}
	for _, name := range reader.Logins {
		if lookUp(env, name) == "" {
			return nil, fmt.Errorf("from_command ran with %s set, and without that it could give another account's token", name)
		}
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(settings, name) || (slices.Contains(loginsOf(s.Command), name) && !slices.Contains(reader.Logins, name))
	})
	return append(env, reader.Settings...), nil
}

func lookUp(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
