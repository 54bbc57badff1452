package image_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func imageOf(t *testing.T, layer []byte, config v1.Config) v1.Image {
	return testenv.Image(t, runtime.GOARCH, config, static.NewLayer(layer, types.OCIUncompressedLayer))
}

func standIn(t *testing.T, config v1.Config) v1.Image {
	data, err := os.ReadFile(testenv.Tool(t, "base.tar"))
	require.NoError(t, err)
	return imageOf(t, data, config)
}

// tinyImage has no apt.
func tinyImage(t *testing.T) v1.Image {
	return imageOf(t, testenv.Tar(t, map[string]string{"file": "tiny"}), v1.Config{})
}

func writeLayout(t *testing.T, dir string, image v1.Image, options ...layout.Option) {
	path, err := layout.FromPath(dir)
	if err != nil {
		path, err = layout.Write(dir, empty.Index)
	}
	require.NoError(t, err)
	require.NoError(t, path.AppendImage(image, options...))
}

func tinyArchive(t *testing.T) string {
	dir, archive := testenv.Dir(t), filepath.Join(testenv.Dir(t), "tiny.tar")
	writeLayout(t, dir, tinyImage(t))
	require.NoError(t, exec.Command("tar", "-cf", archive, "-C", dir, "oci-layout", "index.json", "blobs").Run())
	return archive
}

func digestOf(t *testing.T, image v1.Image) string {
	digest, err := image.Digest()
	require.NoError(t, err)
	return digest.String()
}

func TestABaseFromARegistryThatNeedsALogin(t *testing.T) {
	t.Parallel()
	const password = "marked-registry-password"
	server := testenv.NewRegistry(t)
	server.RequireLogin("ci", password)
	host := server.Host
	push := func(image v1.Image, name string) string {
		require.NoError(t, crane.Push(image, host+"/"+name, crane.WithAuth(&authn.Basic{Username: "ci", Password: password})))
		return digestOf(t, image)
	}
	first := push(standIn(t, v1.Config{Env: []string{"PATH=/opt/base/bin:/usr/bin", "FROM_BASE=1"}, Entrypoint: []string{"/init"}, Cmd: []string{"bash"}, User: "ubuntu"}), "ubuntu:24.04")
	push(tinyImage(t), "tiny:1")

	m := newModule(t)
	base := fmt.Sprintf("base = %q\n", host+"/ubuntu:24.04")
	m.image("%s", base)
	require.Contains(t, m.failApply(), "run `docker login "+host+"`")

	docker := testenv.Dir(t)
	testenv.WriteFiles(t, docker, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "ci", "password": %q}}}`, host, password)})
	m.Env = append(m.Env, "DOCKER_CONFIG="+docker)
	m.Apply()
	require.Equal(t, first, m.Output("base_digest"))
	config := m.Store.Config(t, m.Output("reference"))
	require.Empty(t, append(config.Entrypoint, config.Cmd...))
	require.Equal(t, "agent", config.User)
	require.Subset(t, config.Env, []string{"FROM_BASE=1", "PATH=/opt/base/bin:/usr/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/bin:/home/agent/.local/bin:/home/agent/bin"})

	m.Write("spec.yaml", "base: "+host+"/ubuntu:24.04")
	printed := testenv.Run(t, m.Command(testenv.Provider(t), "hash", "-f", "spec.yaml"))
	require.Equal(t, m.Output("source_hash")+"\n", printed.Stdout)
	require.Contains(t, printed.Stderr, "base: "+host+"/ubuntu:24.04@"+first)

	// From here on the provider's own setting logs in.
	m.Env = append(m.Env, "DOCKER_CONFIG="+testenv.Dir(t), "TF_VAR_password="+password, "TF_LOG=TRACE", "TF_LOG_PATH="+m.Path("trace.log"))
	m.Write("provider.tf", fmt.Sprintf(`
		variable "password" { ephemeral = true }
		provider "msb" { registry_auth = [{ address = %q, username = "ci", password = var.password }] }`, host))
	second := push(standIn(t, v1.Config{Env: []string{"FROM_BASE=2"}}), "ubuntu:24.04")
	m.RequireEmptyPlan()
	m.image("%s", base+"follow_base_tag = true")
	require.Contains(t, m.Apply(), fmt.Sprintf("base: %.19s -> %.19s", first, second))

	m.image("base = %q", host+"/tiny:1")
	require.Contains(t, m.failApply(), "use an apt-based one")
	m.image("base = %q", host+"/absent:1")
	require.Contains(t, m.failApply(), "The registry has no such image")
	require.NotContains(t, m.Read("trace.log")+m.Read("terraform.tfstate"), password)

	server.Close()
	m.image("%s", base)
	m.Apply()
	m.RequireEmptyPlan()
}

func TestLocalBases(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	tagged := func(tag string) layout.Option {
		return layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})
	}
	good := standIn(t, v1.Config{Env: []string{"FROM_BASE=layout"}})
	writeLayout(t, m.Path("layout"), good, tagged("good"))
	writeLayout(t, m.Path("layout"), tinyImage(t), tagged("tiny"))
	m.Write("tiny.tar", string(testenv.Tar(t, map[string]string{"file": ""})))

	for base, message := range map[string]string{
		"oci-layout://layout":      `choose one with :TAG or @sha256:DIGEST. Its tags: ["good" "tiny"]`,
		"oci-layout://layout:tiny": "use an apt-based one",
		"oci-layout://absent":      "is not an OCI layout",
		"rootfs://tiny.tar":        "use an apt-based one",
		"rootfs://absent.tar":      "cannot read the root file system",
		"rootfs://main.tf":         "cannot read the base as a tar file",
	} {
		m.image("base = %q", base)
		require.Contains(t, m.Fail("plan"), message, base)
	}

	m.image(`base = "oci-layout://layout:good"`)
	m.Apply()
	require.Equal(t, digestOf(t, good), m.Output("base_digest"))
	require.Equal(t, "layout agent\n", m.inImage(`echo "$FROM_BASE $(id -un)"`))
}
