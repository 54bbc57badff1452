package source_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

func TestALaterReadFindsTheSameAccountOrNone(t *testing.T) {
	t.Chdir(t.TempDir())
	from := commandSource(t, "1m", "sh", "-c", `echo "${AWS_PROFILE:-default} ${AWS_REGION:-none} ${VAULT_TOKEN:-none}"`)
	for _, name := range []string{"AWS_REGION", "AWS_ACCESS_KEY_ID", "CLOUDSDK_AUTH_ACCESS_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "OP_SERVICE_ACCOUNT_TOKEN", "OP_CONNECT_TOKEN", "VAULT_TOKEN"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_PROFILE", "dev")
	t.Setenv("SOME_TOKEN", "marked")
	plain, _ := source.Surroundings(from)
	t.Setenv("VAULT_TOKEN", "marked")
	loggedIn, _ := source.Surroundings(from)
	require.NotContains(t, fmt.Sprint(plain, loggedIn), "marked", "a record holds no credential")

	t.Setenv("AWS_PROFILE", "prod")
	t.Setenv("AWS_REGION", "elsewhere")
	env, err := source.Restore(from, plain)
	require.NoError(t, err)
	value, err := source.ReadIn(t.Context(), from, env)
	require.NoError(t, err)
	assert.Equal(t, "dev none none", value.Text)

	t.Setenv("VAULT_TOKEN", "")
	_, err = source.Restore(from, loggedIn)
	assert.ErrorContains(t, err, "ran with VAULT_TOKEN set")
	_, err = source.Restore(from, secret.Reader{})
	assert.ErrorContains(t, err, "not on record")
}
