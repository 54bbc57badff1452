package secret_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

func newStore(t *testing.T, users *[]string) secret.Store {
	return secret.Store{Dir: filepath.Join(t.TempDir(), "secrets"), Files: hostfile.OS{}, Users: func(string) ([]string, error) { return *users, nil }}
}

func newClaims(t *testing.T) *claim.Registry {
	return &claim.Registry{Dir: t.TempDir(), Files: hostfile.OS{}}
}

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

func TestBadValuesAreRefusedAndNeverShown(t *testing.T) {
	for _, value := range []string{"", "marked\nvalue", "marked\x00", "marked\xff", strings.Repeat("marked", 20000)} {
		source := secret.Source{Value: value}
		err := source.Check(t.Context())
		require.Error(t, err)
		assert.NotErrorIs(t, err, secret.ErrUnavailable)
		assert.NotContains(t, fmt.Sprintf("%v %+v", err, source), "marked")
	}
}

func TestAValueDeliveredOutOfTurnIsRotatedNextTime(t *testing.T) {
	store, source := newStore(t, new([]string)), secret.Source{File: filepath.Join(t.TempDir(), "token")}
	require.NoError(t, os.WriteFile(source.File, []byte("one\n"), 0o600))
	revision, err := store.Create(t.Context(), newClaims(t), "me", "A", source)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(source.File, []byte("two\r\n"), 0o600))
	value, err := store.Value(t.Context(), secret.Binding{Revision: revision})
	require.NoError(t, err)
	assert.Equal(t, "two", value)

	require.NoError(t, os.WriteFile(source.File, []byte("one\n"), 0o600))
	changed, err := store.Changed(t.Context(), revision, source)
	require.NoError(t, err)
	assert.True(t, changed)
}

func TestAReleasedSecretStaysUntilItsLastUserGoes(t *testing.T) {
	users := []string{"dev"}
	store := newStore(t, &users)
	revision, err := store.Create(t.Context(), newClaims(t), "me", "A", secret.Source{Value: "v"})
	require.NoError(t, err)
	waitsFor, err := store.Release(t.Context(), revision)
	require.NoError(t, err)
	assert.Equal(t, users, waitsFor)

	require.NoError(t, store.Sweep(t.Context()))
	_, err = store.Value(t.Context(), secret.Binding{Revision: revision})
	require.NoError(t, err)
	users = nil
	require.NoError(t, store.Sweep(t.Context()))
	_, err = store.Value(t.Context(), secret.Binding{Revision: revision})
	assert.ErrorContains(t, err, "no record")
}

func TestATokenInPlaceOfAVariableIsRefusedUnquoted(t *testing.T) {
	const token = "ghp_FAKEfakeFAKEfake0123456789"
	_, problems := secret.Config{Name: "A", Hosts: []string{"a.test"}, FromEnv: new(token)}.Use()
	require.ErrorContains(t, problems, "from_env: is not a variable's name")
	require.NotContains(t, problems.Error(), token)
	_, problems = secret.Config{Name: "A", Hosts: []string{"a.test"}, FromEnv: new("npm_config_registry_token")}.Use()
	require.Empty(t, problems)
}

func TestAValueInPlaceOfItsSourceIsNotQuoted(t *testing.T) {
	for _, value := range []string{"hunter2", "f3a9c0d27b6e41858d02", "JBSWY3DPEHPK3PXPJBSW", strings.Repeat("a", 300)} {
		for _, source := range []secret.Source{{Env: value}, {File: "/nowhere/" + value}, {File: "/" + value}} {
			err := source.Check(t.Context())
			require.ErrorIs(t, err, secret.ErrUnavailable)
			assert.NotContains(t, err.Error(), value)
		}
	}
}

func TestAWholeResourceInPlaceOfABindingIsOneMistake(t *testing.T) {
	for _, text := range []string{"GITHUB_TOKEN", "{binding: {}, name: A, owner: b}"} {
		var node yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &node))
		require.EqualError(t, strict.Decode("", &node, &secret.Binding{}).Problems, "must be the binding of an msb_secret, such as msb_secret.github.binding")
	}
}
