package source_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

// gitHub follows the REST API's documentation of an app's JWT, of its installation tokens, and of rate limits.
type gitHub struct {
	// ahead is how far its clock is from the test's.
	ahead time.Duration
	// refuse answers in its place.
	refuse func(w http.ResponseWriter, now time.Time)
	asked  struct {
		Repositories []string
		Permissions  map[string]string
	}
}

func (g *gitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	now := time.Now().Add(g.ahead)
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	say := func(status int, message string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message": %q}`, message)
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation()).ParseWithClaims(
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil })
	has := map[string]string{"contents": "write", "issues": "write", "administration": "write", "metadata": "read", "a_new_kind": "read"}
	switch {
	case err != nil || claims.Issuer != "1234":
		say(http.StatusUnauthorized, "A JSON web token could not be decoded")
	case claims.IssuedAt.After(now) || claims.ExpiresAt.Before(now) || claims.ExpiresAt.After(now.Add(10*time.Minute)):
		say(http.StatusUnauthorized, "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires")
	case g.refuse != nil:
		g.refuse(w, now)
	case r.Method == http.MethodGet && r.URL.Path == "/api/v3/repos/acme/app/installation":
		permissions, _ := json.Marshal(has)
		fmt.Fprintf(w, `{"id": 7, "permissions": %s}`, permissions)
	case r.Method != http.MethodPost || r.URL.Path != "/api/v3/app/installations/7/access_tokens" || json.NewDecoder(r.Body).Decode(&g.asked) != nil:
		say(http.StatusNotFound, "Not Found")
	case slices.ContainsFunc(slices.Collect(maps.Keys(g.asked.Permissions)), func(name string) bool { return has[name] == "" }):
		say(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
	default:
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": "ghs_marked", "expires_at": %q}`, now.Add(time.Hour).UTC().Format(time.RFC3339))
	}
}

func keyText() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

// mintFrom reads a token of an app that edit has changed.
func mintFrom(t *testing.T, g *gitHub, edit func(*secret.GitHubAppConfig)) (source.Value, error) {
	server := httptest.NewServer(g)
	defer server.Close()
	app := &secret.GitHubAppConfig{AppID: 1234, PrivateKeyFile: filepath.Join(t.TempDir(), "app.pem"), Repositories: []string{"Acme/lib", "acme/app"}, APIURL: new(server.URL + "/api/v3/")}
	require.NoError(t, os.WriteFile(app.PrivateKeyFile, []byte(keyText()), 0o600))
	if edit != nil {
		edit(app)
	}
	config := secret.Config{GitHubApp: app, Hosts: []string{"git.example.com"}}
	use, problems := config.Use()
	require.Empty(t, problems)
	require.Equal(t, "GITHUB_TOKEN", use.Name)
	from, err := source.Of(config, "")
	require.NoError(t, err)
	value, err := source.ReadIn(t.Context(), from, nil)
	recorded, _ := json.Marshal(from)
	for _, text := range []string{fmt.Sprint(err), fmt.Sprintf("%v", value), string(recorded)} {
		require.NotContains(t, text, strings.Split(keyText(), "\n")[2])
		require.NotContains(t, text, "marked")
	}
	return value, err
}

func TestATokenIsDueHalfwayWhateverTheClocksSay(t *testing.T) {
	for _, ahead := range []time.Duration{0, 3 * time.Minute, -40 * time.Second, 5 * time.Hour, -400 * 24 * time.Hour} {
		g := &gitHub{ahead: ahead}
		value, err := mintFrom(t, g, nil)
		require.NoError(t, err, ahead)
		assert.Equal(t, "ghs_marked", value.Text)
		assert.InDelta(t, 30, value.Due.Sub(value.At).Minutes(), 0.5, ahead)
		assert.Equal(t, []string{"app", "lib"}, g.asked.Repositories)
		assert.Equal(t, map[string]string{"contents": "write", "metadata": "read"}, g.asked.Permissions, "by default a token has less than its app")
	}
}

func TestATokenHasExactlyThePermissionsGiven(t *testing.T) {
	g := &gitHub{}
	_, err := mintFrom(t, g, func(app *secret.GitHubAppConfig) { app.Permissions = map[string]string{"a_new_kind": "read"} })
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a_new_kind": "read"}, g.asked.Permissions)
}

func TestAKeyAsWindowsSavesIt(t *testing.T) {
	_, err := mintFrom(t, &gitHub{}, func(app *secret.GitHubAppConfig) {
		content, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(keyText(), "\n", "\r\n"))
		require.NoError(t, errors.Join(err, os.WriteFile(app.PrivateKeyFile, []byte(content), 0o600)))
	})
	assert.NoError(t, err)
}

func TestGitHubsRefusalsNameTheFix(t *testing.T) {
	for fix, edit := range map[string]func(*secret.GitHubAppConfig){
		"Check that the key is one of the app 99":          func(app *secret.GitHubAppConfig) { app.AppID = 99 },
		"that the app 1234 is installed on it":             func(app *secret.GitHubAppConfig) { app.Repositories = []string{"acme/other"} },
		"with each of the permissions":                     func(app *secret.GitHubAppConfig) { app.Permissions = map[string]string{"actions": "read"} },
		"github_app.private_key_file names cannot be read": func(app *secret.GitHubAppConfig) { app.PrivateKeyFile += "-missing" },
		"is not an RSA private key": func(app *secret.GitHubAppConfig) {
			require.NoError(t, os.WriteFile(app.PrivateKeyFile, []byte("marked"), 0o600))
		},
	} {
		_, err := mintFrom(t, &gitHub{}, edit)
		assert.ErrorContains(t, err, fix)
	}
}

func TestARateLimitSaysHowLongToWait(t *testing.T) {
	for _, c := range []struct {
		status int
		header func(now time.Time) http.Header
		wait   time.Duration
	}{
		{403, func(now time.Time) http.Header {
			return http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(now.Add(20 * time.Minute).Unix())}}
		}, 20 * time.Minute},
		{403, func(time.Time) http.Header { return http.Header{"Retry-After": {"300"}} }, 5 * time.Minute},
		{429, func(time.Time) http.Header { return nil }, time.Minute},
	} {
		_, err := mintFrom(t, &gitHub{ahead: -3 * time.Hour, refuse: func(w http.ResponseWriter, now time.Time) {
			maps.Copy(w.Header(), c.header(now))
			http.Error(w, `{"message": "API rate limit exceeded"}`, c.status)
		}}, nil)
		limit, limited := errors.AsType[source.RateLimit](err)
		require.True(t, limited, "%v", err)
		assert.ErrorIs(t, err, source.ErrUnavailable)
		assert.InDelta(t, c.wait.Seconds(), limit.Wait.Seconds(), 5)
	}
}

func TestTheAppsLoginFollowsNoRedirect(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was asked") }))
	defer other.Close()
	_, err := mintFrom(t, &gitHub{refuse: func(w http.ResponseWriter, _ time.Time) {
		w.Header().Set("Location", other.URL)
		w.WriteHeader(http.StatusMovedPermanently)
	}}, nil)
	assert.ErrorContains(t, err, "still has that name")
}
