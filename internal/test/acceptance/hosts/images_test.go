package hosts_test

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestAnImageReachesTheHostOfItsSandboxAndGoesWithIt(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	home, other := l.ssh.NewHost("home"), l.ssh.NewHost("other")
	other.SetMsb(other.Store.Behind(t, `[ "$1" != create ] || { "$real" images --quiet >~/had; echo "$TOKEN" >~/got; echo "error: this test may not boot a VM" >&2; exit 1; }`))
	l.Env = append(l.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "TOKEN="+mark)
	l.Write("app/main.txt", "one")
	l.main(`
provider "msb" { host = %q }
resource "msb_image" "agent" {
  name = "agent"
  base = %q
  steps = [{ copy = "app", to = "/srv/app" }]
}
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  from_env = "TOKEN"
}
resource "msb_sandbox" "dev" {
  host    = %q
  name    = "dev"
  image   = msb_image.agent.reference
  secrets = [msb_secret.token.binding]
}`, home.Address(), testenv.Base(t), other.Address())
	assert.Contains(t, l.Fail("apply", "-auto-approve"), "this test may not boot a VM")
	assert.Equal(t, slices.Collect(maps.Keys(home.Store.Images(t))), strings.Fields(testenv.ReadFile(t, other.Home+"/had")))
	assert.Equal(t, other.Home+"/got\n", holding(t, mark, home.Home, other.Home))
	assert.Empty(t, other.Store.Images(t))
	left, _ := filepath.Glob(other.Store.Home + "/terraform/secrets/*.json")
	assert.Empty(t, left)

	t.Log("a host that still has the last image is sent only the layer that has changed")
	other.SetMsb(other.Store.Behind(t, `case "$1 $2" in "create "*) echo "error: not in this test" >&2; exit 1 ;; "image rm") exit 0 ;; esac`))
	received := func() int {
		before := other.Received()
		assert.Contains(t, l.Fail("apply", "-auto-approve"), "not in this test")
		return other.Received() - before
	}
	assert.Greater(t, received(), 20<<20)
	l.Write("app/main.txt", "two")
	assert.Less(t, received(), 1<<20)
	assert.Subset(t, slices.Collect(maps.Keys(other.Store.Images(t))), slices.Collect(maps.Keys(home.Store.Images(t))))
}

func TestAHostPullsForItselfOrElseIsSentTheLayers(t *testing.T) {
	t.Parallel()
	l, registry := laptopWith(t, testenv.NewLoopbackSSHClient(t)), testenv.NewRegistry(t)
	l.Write("sandbox.yaml", fmt.Sprintf("base: %q\nsudo: false", testenv.Base(t)))
	repository := registry.Host + "/agent"
	pushed, err := crane.Pull(strings.TrimSpace(l.msbtf("build", "-f", "sandbox.yaml", "--push", repository, "--builder", testenv.BuildKit(t))))
	require.NoError(t, err)
	manifest, err := pushed.Manifest()
	require.NoError(t, err)
	pullers := make(chan string, 10)
	registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		user, _, known := request.BasicAuth()
		if !known {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, manifest.Layers[0].Digest.String()) {
			pullers <- user
		}
		return !known
	})
	login := func(dir, user string) {
		testenv.WriteFiles(t, dir, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": "a"}}}`, registry.Host, user)})
	}
	login(l.Path("docker"), "laptop")
	l.Env = append(l.Env, "DOCKER_CONFIG="+l.Path("docker"), "BUILDKIT_HOST=unix:///no/builder")
	for _, puller := range []string{"host", "laptop"} {
		big := l.ssh.NewHost("for-" + puller)
		if puller == "host" {
			login(big.Home+"/.docker", puller)
		}
		reference := strings.TrimSpace(l.msbtf("build", "--host", big.Address(), "-f", "sandbox.yaml", "--pull-from", repository))
		assert.Contains(t, big.Store.Images(t), reference)
		require.Len(t, pullers, 1)
		assert.Equal(t, puller, <-pullers)
	}
}
