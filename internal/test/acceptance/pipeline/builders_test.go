package pipeline_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestDocker(t *testing.T) {
	t.Parallel()
	docker, registry := testenv.NewDocker(t), testenv.NewRegistry(t)
	h := newHost(t)
	h.Env = append(h.Env, "DOCKER_HOST="+docker.Host, "BUILDKIT_HOST=docker", "TOKEN=marked $ecret\n")
	h.Write("app/file", "one")
	testenv.WriteFiles(t, h.Dir, map[string]string{"root/bin/tool": "", "root/home/agent/settings": ""})
	steps := `
build_secrets: {token: {from_env: TOKEN}}
steps:
  - {copy: app, to: /app}
  - {copy: app/file, to: ~/}
  - {copy: root, to: /}
  - {copy: app, to: /usr/lib/x}
  - {copy: root/bin/tool, to: /lib/x}
  - {run: 'printf %s "$TOKEN" | wc -c >/length', secret_env: {TOKEN: token}, cache: [/cache]}`
	h.spec(steps)
	h.image(`push = { repository = %q, compression = "zstd" }`, registry.Host+"/docker")
	applied := h.apply()
	h.RequireEmptyPlan()
	require.Equal(t, "one 14 agent\n", h.InImage(applied.Reference, `echo "$(cat /app/file) $(cat /length) $(stat -c %U ~/file)"`))
	onBuildKit := h.build("--builder", testenv.BuildKit(t), "--push", registry.Host+"/buildkit")
	require.Equal(t, applied.SourceHash, sourceHashOf(t, pulled(t, applied.RepoDigest)))
	fromDocker := filesOf(t, pulled(t, applied.RepoDigest))
	// Docker 20.10 leaves the empty directories that it mounted on.
	for _, mountPoint := range []string{"dev", "cache", "var/cache/apt", "var/lib/apt/lists"} {
		delete(fromDocker, mountPoint)
	}
	require.Equal(t, filesOf(t, pulled(t, onBuildKit.RepoDigest)), fromDocker)

	before, err := os.Stat(h.Path("app/file"))
	require.NoError(t, err)
	h.Write("app/file", "two")
	require.NoError(t, os.Chtimes(h.Path("app/file"), before.ModTime(), before.ModTime()))
	require.Equal(t, "two", h.InImage(h.build().Reference, "cat /app/file"))

	pushBase(t, registry.Host+"/base:1", "FROM_BASE=registry")
	dir, err := layout.Write(h.Path("layout"), empty.Index)
	require.NoError(t, err)
	require.NoError(t, dir.AppendImage(baseImage(t, runtime.GOARCH, v1.Config{Env: []string{"FROM_BASE=layout"}}, map[string]string{"etc/.wh.issue": ""})))
	h.Write("Dockerfile", "FROM "+registry.Host+"/base:1\nCOPY --link app /app\nRUN test -f /app/file\nENV FROM_BASE=Dockerfile\n")
	for base, want := range map[string]string{registry.Host + "/base:1": "registry 0", "oci-layout://layout": "layout 1", "dockerfile://Dockerfile": "Dockerfile 0"} {
		h.spec("base: " + base)
		require.Equal(t, want+"\n", h.InImage(h.build().Reference, `echo "$FROM_BASE $(test -e /etc/issue && echo 0 || echo 1)"`))
	}

	require.Contains(t, h.CLI("doctor").Stdout, "with the classic image store at "+docker.Host)
	h.spec("")
	h.killWhileReadingFrom(docker)
	h.spec("steps: [{run: 'echo the reason && false'}]")
	testenv.RequireAll(t, h.failBuild(), "agent.yaml:1: steps[0]", "the reason")
	testenv.RequireAll(t, h.failBuild("--cache-to", "type=local,dest=cache"), "classic image store cannot export a build cache", "containerd image store")
	require.Empty(t, imagesIn(t, docker), "nothing is left in Docker")
}

func imagesIn(t *testing.T, docker testenv.Docker) string {
	return testenv.Run(t, exec.Command(docker.Program, "--host", docker.Host, "images", "--quiet")).Stdout
}

// killWhileReadingFrom kills a build when its image is in Docker.
func (h *host) killWhileReadingFrom(docker testenv.Docker) {
	socket := filepath.Join(testenv.Dir(h.t), "docker.sock")
	listener, err := net.Listen("unix", socket)
	require.NoError(h.t, err)
	h.Env = append(h.Env, "DOCKER_HOST=unix://"+socket)
	build := h.Command(testenv.Provider(h.t), "build", "-f", "agent.yaml")
	started := make(chan *os.Process, 1)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host = "http", "docker"
			if strings.HasSuffix(request.In.URL.Path, "/images/get") && len(started) > 0 {
				_ = (<-started).Kill()
			}
		},
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", strings.TrimPrefix(docker.Host, "unix://"))
		}},
	}
	go func() { _ = http.Serve(listener, proxy) }()
	h.t.Cleanup(func() { _ = listener.Close() })
	require.NoError(h.t, build.Start())
	started <- build.Process
	require.ErrorContains(h.t, build.Wait(), "killed")
	require.NotEmpty(h.t, imagesIn(h.t, docker))
}

func TestTheSearchForDocker(t *testing.T) {
	docker, config := testenv.NewDocker(t), testenv.Dir(t)
	socket, absent := strings.TrimPrefix(docker.Host, "unix://"), filepath.Join(testenv.Dir(t), "absent.sock")
	for name, value := range map[string]string{"PATH": testenv.Dir(t), "BUILDKIT_HOST": "", "DOCKER_HOST": "", "DOCKER_CONTEXT": "", "DOCKER_CONFIG": config} {
		t.Setenv(name, value)
	}
	find := func(setting string, usual ...string) string {
		finder := builder.NewFinder(setting, testenv.Dir(t), outbound.Network{})
		finder.Sockets, finder.DockerSockets = nil, usual
		found, err := finder.Connect(t.Context())
		if err != nil {
			return "error: " + err.Error()
		}
		found.Close()
		return found.Address
	}
	require.Equal(t, docker.Host, find("", absent, socket))
	require.Contains(t, find("docker", absent), "no Docker engine was found")

	// This is how Colima and Docker Desktop make themselves known.
	for _, args := range [][]string{
		{"create", "colima", "--docker", "host=" + docker.Host}, {"create", "stopped", "--docker", "host=unix://" + absent}, {"use", "colima"},
	} {
		ended := testenv.Run(t, exec.Command(docker.Program, append([]string{"context"}, args...)...))
		require.Zero(t, ended.Status, ended.Stderr)
	}
	require.Equal(t, docker.Host, find(""))
	t.Setenv("DOCKER_CONTEXT", "stopped")
	testenv.RequireAll(t, find("", socket), "no Docker engine answers at unix://"+absent, "start Docker Desktop, Colima", "buildkitd is not on PATH")
	require.Equal(t, docker.Host, find("docker://colima"))
	require.Contains(t, find("docker://misspelt"), "docker context ls")
	t.Setenv("DOCKER_HOST", docker.Host)
	require.Equal(t, docker.Host, find(""))

	version, err := os.ReadFile("testdata/podman-version.json")
	require.NoError(t, err)
	podman := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(version) }))
	defer podman.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+podman.Listener.Addr().String())
	testenv.RequireAll(t, find(""), "is Podman, which has no BuildKit", "BUILDKIT_HOST=podman-container://")
}

func TestABuilderOverMutualTLS(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := "tcp://" + listener.Addr().String()
	require.NoError(t, listener.Close())
	ours, theirs := testenv.Certificates(t), testenv.Certificates(t)
	testenv.NewBuildKit(t, "--addr", address, "--tlscacert", ours+"/ca.pem", "--tlscert", ours+"/cert.pem", "--tlskey", ours+"/key.pem")

	h := newHost(t)
	h.Env = append(h.Env, "BUILDKIT_HOST="+address)
	h.Write("file", "sent")
	h.spec("steps: [{copy: file, to: /file}]")
	tls := func(ca, certificate, key string, more ...string) []string {
		return append([]string{"--tlscacert", ca + "/ca.pem", "--tlscert", certificate + "/cert.pem", "--tlskey", key + "/key.pem"}, more...)
	}
	for fix, flags := range map[string][]string{
		"If it uses TLS":                           nil,
		"give the CA that signed it":               tls(theirs, ours, ours),
		"give one that its --tlscacert signed":     tls(ours, theirs, theirs),
		"give it and its own key":                  tls(ours, ours, theirs),
		"Its certificate is for another name":      tls(ours, ours, ours, "--tlsservername", "other.test"),
		"cannot use the builder's CA":              tls("absent", ours, ours),
		"a client certificate and its key go":      {"--tlscert", ours + "/cert.pem"},
		"is not a builder's address":               {"--builder", listener.Addr().String()},
		"Start it with `buildkitd --addr ADDRESS`": {"--builder", "unix://" + h.Path("absent.sock")},
	} {
		require.Contains(t, h.failBuild(flags...), fix)
	}

	h.Write("provider.tf", fmt.Sprintf(`provider "msb" {
		buildkit_tls = { ca_file = "%[1]s/ca.pem", cert_file = "%[1]s/cert.pem", key_file = "%[1]s/key.pem" }
	}`, ours))
	h.image("")
	require.Equal(t, "sent", h.InImage(h.apply().Reference, "cat /file"))
	h.Env = append(h.Env, "BUILDKIT_TLS_DIR="+ours)
	require.Regexp(t, `ok +builder +BuildKit .* at `+address, h.CLI("doctor").Stdout)
}
