//go:build bench

package bench_test

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// mirror is a proxy that fetches each file once and then serves it from disk, over TLS too. Every side gets
// the same packages at the same speed, and is told of it through the environment alone.
type mirror struct {
	url, caFile, dir string
	tunnels          tunnels
	// archives are files of ours, by the URL at which they are served.
	archives map[string]string

	mu    sync.Mutex
	files map[string]*mirrored
}

type mirrored struct {
	sync.Mutex
	status      int
	contentType string
}

func startMirror(t *testing.T) *mirror {
	var hosts []string
	for _, site := range []string{spec.DefaultNPMRegistry(), spec.ToolNamed("node").Site, spec.ToolNamed("uv").Site} {
		parsed, err := url.Parse(site)
		require.NoError(t, err)
		hosts = append(hosts, parsed.Host)
	}
	certificates := testenv.Certificates(t, hosts...)
	pair, err := tls.LoadX509KeyPair(filepath.Join(certificates, "cert.pem"), filepath.Join(certificates, "key.pem"))
	require.NoError(t, err)
	m := &mirror{caFile: filepath.Join(certificates, "ca.pem"), dir: testenv.Dir(t), archives: map[string]string{}, files: map[string]*mirrored{}}
	proxy, inner := httptest.NewServer(m), httptest.NewUnstartedServer(m)
	opened := make(chan net.Conn)
	m.url, m.tunnels = proxy.URL, tunnels{inner.Listener, opened, sync.OnceFunc(func() { close(opened) })}
	inner.Listener, inner.TLS = m.tunnels, &tls.Config{Certificates: []tls.Certificate{pair}}
	inner.StartTLS()
	t.Cleanup(inner.Close)
	t.Cleanup(proxy.Close)
	return m
}

// tunnels hands the connections that asked for CONNECT to the server that speaks TLS.
type tunnels struct {
	net.Listener
	opened chan net.Conn
	end    func()
}

func (l tunnels) Accept() (net.Conn, error) {
	if conn, open := <-l.opened; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l tunnels) Close() error {
	l.end()
	return l.Listener.Close()
}

// proxyVariables are what a command in a build needs, and env what a program on the host does.
func (m *mirror) proxyVariables() []string {
	return []string{"http_proxy=" + m.url, "https_proxy=" + m.url, "no_proxy=127.0.0.1"}
}

func (m *mirror) env() []string {
	return append(m.proxyVariables(), "SSL_CERT_FILE="+m.caFile, "NODE_EXTRA_CA_CERTS="+m.caFile)
}

// repack serves conda-forge's builds of tools as their makers' archives, so that a spec needs no key for its source.
func (m *mirror) repack(t *testing.T, image spec.Image) {
	var tools []spec.Selected
	var arguments string
	for _, tool := range image.SelectedTools() {
		if tool.Upstream != nil {
			tools = append(tools, tool)
			arguments += fmt.Sprintf("%s = { version = %q, source = %q, mirror = %q }\n", tool.Name, tool.Options.Version, spec.SourceCondaForge, cmp.Or(testenv.CondaChannel(t), recipe.CondaForge))
		}
	}
	if tools == nil {
		return
	}
	require.True(t, t.Run("repack", func(t *testing.T) {
		built := buildImage(t, "sudo = false\ntools = {\n"+arguments+"}")
		root := built.Store.Unpack(t, built.Image).Dir
		for _, tool := range tools {
			archive, file := tool.Upstream(spec.Target{Version: tool.Options.Version}), filepath.Join(m.dir, tool.Name)
			parent, top := filepath.Join(root, spec.ToolsDir), tool.Name
			if tool.Name == "uv" {
				// Its makers' archive has the programs alone.
				parent, top = filepath.Join(parent, top), "bin"
			}
			run(t, exec.Command("tar", "-czf", file, "-C", parent, top))
			sums := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(testenv.ReadFile(t, file))), path.Base(archive.Path))
			testenv.WriteFiles(t, m.dir, map[string]string{tool.Name + ".sums": sums})
			m.archives[tool.Site+"/"+archive.Path], m.archives[tool.Site+"/"+archive.Checksums] = file, file+".sums"
		}
	}))
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			m.tunnels.opened <- conn
		}
		return
	}
	address := r.RequestURI
	if r.TLS != nil {
		address = "https://" + r.Host + address
	}
	if archive := m.archives[address]; archive != "" {
		http.ServeFile(w, r, archive)
		return
	}
	key := lexical.Key(address + r.Header.Get("Accept"))
	m.mu.Lock()
	if m.files[key] == nil {
		m.files[key] = &mirrored{}
	}
	file, name := m.files[key], filepath.Join(m.dir, key)
	m.mu.Unlock()

	status, contentType, err := file.fetchOnce(address, r, name)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case status != http.StatusOK:
		w.WriteHeader(status)
	default:
		w.Header().Set("Content-Type", contentType)
		http.ServeFile(w, r, name)
	}
}

func (f *mirrored) fetchOnce(address string, asked *http.Request, name string) (status int, contentType string, err error) {
	f.Lock()
	defer f.Unlock()
	if f.status == http.StatusOK || f.status == http.StatusNotFound {
		return f.status, f.contentType, nil
	}
	request, err := http.NewRequestWithContext(asked.Context(), http.MethodGet, address, nil)
	if err != nil {
		return 0, "", err
	}
	request.Header["Accept"] = asked.Header["Accept"]
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	out, err := os.Create(name)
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
