package image_test

import (
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// Each version of bun here is published in another way that registries have.
func TestAToolFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	const token = "marked-npm-token"
	tarball := testenv.TarGz(t, map[string]string{"package/bin/bun": "#!/bin/sh\necho from the registry\n"})
	integrity := fmt.Sprintf(`"integrity": %q`, integrityOf(tarball))
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "another host must not get the token")
		_, _ = w.Write(tarball)
	}))
	t.Cleanup(elsewhere.Close)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/npm/own.tgz":
			_, _ = w.Write(tarball)
		case r.URL.Path == "/npm/moved.tgz":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case strings.HasPrefix(r.RequestURI, "/npm/@oven%2fbun-linux-"):
			_, _ = fmt.Fprintf(w, `{"versions": {
				"1.3.1": {"dist": {"tarball": "%[5]s/own.tgz", %[1]s}},
				"1.3.2": {"dist": {"tarball": "%[2]s/a.tgz", "shasum": "%[3]x"}},
				"1.3.3": {"dist": {"tarball": "%[4]s/moved.tgz", %[1]s}},
				"1.3.4": {"dist": {"tarball": "%[4]s/own.tgz", "integrity": "sha512-AAAA", "shasum": "%[3]x"}},
				"1.3.5": {"dist": {"tarball": "%[4]s/own.tgz", "shasum": "00"}},
				"1.3.6": {"dist": {"tarball": "file:///etc/os-release"}}}}`, integrity, elsewhere.URL, sha1.Sum(tarball), "http://"+r.Host+"/npm", spec.DefaultNPMRegistry())
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(registry.Close)

	m := newModule(t)
	m.Env = append(m.Env, "NPM_TOKEN="+token)
	use := func(version, lockFile string) {
		m.image(`build_secrets = { npm = { from_env = "NPM_TOKEN" } }
			npm       = { registry = "%s/npm/", token_secret = "npm" }
			tools     = { bun = { version = %q } }
			lock_file = %s`, registry.URL, version, lockFile)
	}
	for _, version := range []string{"1.3.1", "1.3.2", "1.3.3"} {
		use(version, "null")
		m.Apply()
		require.Contains(t, m.buildLog(), " from the registry\n")
		require.NotContains(t, m.buildLog(), "for the build: npm")
	}
	for version, said := range map[string]string{
		"1.3.4": "does not have the checksum that the registry holds", "1.3.5": "does not have the checksum that the registry holds",
		"1.3.6": "cannot get the npm package @oven/bun", "1.3.7": "/npm has no such version",
	} {
		use(version, "null")
		testenv.RequireAll(t, m.failApply(), "tools.bun: the step", said)
	}

	m.Env = append(m.Env, "NPM_TOKEN=expired")
	require.Contains(t, m.failApply(), "refuses the request. Check npm.token_secret")
	m.Env = append(m.Env, "NPM_TOKEN="+token)

	use("1.3.1", `"lock.json"`)
	locked := testenv.Run(t, m.Command(testenv.Provider(t), "lock", "--terraform", m.Terraform))
	require.Zero(t, locked.Status, locked.Stderr)
	m.Apply()
	require.Equal(t, "from the registry\n", m.inImage("bun"))
	m.Write("lock.json", strings.Replace(m.Read("lock.json"), integrityOf(tarball), integrityOf("another"), 1))
	require.Contains(t, m.failApply(), "does not have the checksum that the lock holds")
}
