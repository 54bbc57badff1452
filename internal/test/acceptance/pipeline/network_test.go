package pipeline_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestARegistryWithTokensBehindAPrivateCA(t *testing.T) {
	t.Parallel()
	const password, token = "marked-password", "marked-token"
	certificates, images := testenv.Certificates(t), registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && given == password:
			_, _ = fmt.Fprintf(w, `{"token": %q}`, token)
		case r.Header.Get("Authorization") == "Bearer "+token:
			images.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service="test"`, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	pair, err := tls.LoadX509KeyPair(certificates+"/cert.pem", certificates+"/key.pem")
	require.NoError(t, err)
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	open := httptest.NewServer(images)
	defer open.Close()
	base, host := baseImage(t, runtime.GOARCH, v1.Config{}, nil), server.Listener.Addr().String()
	require.NoError(t, crane.Push(base, open.Listener.Addr().String()+"/base:1"))
	pinned, err := base.Digest()
	require.NoError(t, err)

	// The daemon pulls the layers, and has its own settings for that. The token it asks of us.
	h := newHost(t)
	h.Write("buildkitd.toml", fmt.Sprintf("[registry.%q]\nhttp = false\nca = [%q]\n", host, certificates+"/ca.pem"))
	h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(t, "--config", h.Path("buildkitd.toml")))
	h.spec("base: " + host + "/base@" + pinned.String())
	h.image("register = false\npush = { repository = %q }", open.Listener.Addr().String()+"/built")
	const provider = `provider "msb" {
		registry_auth = [{ address = %q, username = "ci", password = %q }]
		ca_files      = [%q]
	}`
	h.Write("provider.tf", fmt.Sprintf(provider, host, password, testenv.Certificates(t)+"/ca.pem"))
	refused := h.Fail("apply", "-auto-approve")
	require.Contains(t, refused, "token service has a private CA, name its certificate in SSL_CERT_FILE or the provider's ca_files")
	require.NotContains(t, refused, "marked-")

	h.Write("provider.tf", fmt.Sprintf(provider, host, password, certificates+"/ca.pem"))
	applied := h.apply()
	require.Equal(t, applied.SourceHash, sourceHashOf(t, pulled(t, applied.RepoDigest)))
}

// requireLoopbackProxyIsExplained is for a host whose builder has a network of its own.
func (h *host) requireLoopbackProxyIsExplained() {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	defer func(env []string) { h.Env = env }(h.Env)
	h.Env = append(h.Env, "http_proxy=", "HTTP_PROXY=http://me:marked-password@"+address)
	h.spec("steps: [{run: 'exec 3<>/dev/tcp/" + strings.Replace(address, ":", "/", 1) + "'}]")
	failure := h.failBuild()
	testenv.RequireAll(h.t, failure, "HTTP_PROXY names a proxy at 127.0.0.1", "that address is the step itself", "BUILDKIT_HOST=private")
	require.NotContains(h.t, failure, "marked-password")

	h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.BuildKit(h.t))
	h.build("--output", h.Path("../image.tar"))
	h.spec("steps: [{run: 'false'}]")
	require.NotContains(h.t, h.failBuild(), "proxy")
}

func TestAProxyOnLoopbackAndABuilderWithItsOwnNetwork(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Env = append(h.Env, "BUILDKIT_HOST="+testenv.NewBuildKitThrough(t, []string{"unshare", "--net"}))
	h.requireLoopbackProxyIsExplained()
}
