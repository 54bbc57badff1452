//go:build bench

package bench_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// mirror fetches each file once and then serves it from disk. Every side gets the same packages
// at the same speed, and the network is no part of a median.
type mirror struct {
	// upstream is empty for a proxy, whose requests name their host.
	upstream string
	dir      string

	mu    sync.Mutex
	files map[string]*mirrored
}

type mirrored struct {
	sync.Mutex
	status      int
	contentType string
}

func startMirror(t *testing.T, upstream string) (url string) {
	server := httptest.NewServer(&mirror{upstream: strings.TrimRight(upstream, "/"), dir: testenv.Dir(t), files: map[string]*mirrored{}})
	t.Cleanup(server.Close)
	return server.URL
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := lexical.Key(r.RequestURI + r.Header.Get("Accept"))
	m.mu.Lock()
	if m.files[key] == nil {
		m.files[key] = &mirrored{}
	}
	file, path := m.files[key], filepath.Join(m.dir, key)
	m.mu.Unlock()

	status, contentType, err := file.fetchOnce(m.upstream+r.RequestURI, r, path)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case status != http.StatusOK:
		w.WriteHeader(status)
	default:
		w.Header().Set("Content-Type", contentType)
		http.ServeFile(w, r, path)
	}
}

func (f *mirrored) fetchOnce(url string, asked *http.Request, path string) (status int, contentType string, err error) {
	f.Lock()
	defer f.Unlock()
	if f.status == http.StatusOK || f.status == http.StatusNotFound {
		return f.status, f.contentType, nil
	}
	request, err := http.NewRequestWithContext(asked.Context(), http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	request.Header["Accept"] = asked.Header["Accept"]
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	out, err := os.Create(path)
	if err != nil {
		return 0, "", err
	}
	defer out.Close()
	if _, err := io.Copy(out, response.Body); err != nil {
		return 0, "", err
	}
	f.status, f.contentType = response.StatusCode, response.Header.Get("Content-Type")
	return f.status, f.contentType, nil
}

// downloads are the addresses that every side fetches from.
type downloads struct{ aptProxy, npm, conda string }

func startDownloads(t *testing.T) downloads {
	w, _ := newWorkspace(t)
	registry := strings.TrimSpace(run(t, w.Command("npm", "config", "get", "registry")))
	require.NotEmpty(t, registry)
	channel := testenv.CondaChannel(t)
	if channel == "" {
		channel = recipe.CondaForge
	}
	return downloads{aptProxy: startMirror(t, ""), npm: startMirror(t, registry), conda: startMirror(t, channel)}
}
