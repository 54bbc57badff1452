package testenv

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Registry is a real registry on loopback, for one test.
type Registry struct {
	// Host is its address, with the port.
	Host   string
	server *httptest.Server
	before atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

// NewRegistry starts an empty registry.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if before := r.before.Load(); before == nil || *before == nil || !(*before)(w, request) {
			images.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	r.Host = r.server.Listener.Addr().String()
	return r
}

// ServeHTTP lets a test give the registry another address.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.server.Config.Handler.ServeHTTP(w, request)
}

// Intercept shows each request to before, which returns true if it has answered it. Nil ends that.
func (r *Registry) Intercept(before func(http.ResponseWriter, *http.Request) bool) {
	r.before.Store(&before)
}

// RequireLogin refuses any request without this login.
func (r *Registry) RequireLogin(user, password string) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if givenUser, givenPassword, _ := request.BasicAuth(); givenUser == user && givenPassword == password {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
}

// Close stops the registry.
func (r *Registry) Close() { r.server.Close() }
