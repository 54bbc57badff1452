// Package kubernetes_test drives the real terraform against a real cluster, with the Role that we ship and no other rights.
package kubernetes_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/cluster"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// mark is the value of each secret.
const mark = "value-that-must-stay-hidden"

type prepared struct{ Images, Builder, Base string }

// runner is a root module on a machine that has no msb, with a namespace of its own.
type runner struct {
	*testenv.Workspace
	*cluster.Namespace
	prepared
	t       *testing.T
	cluster *cluster.Cluster
	home    string
}

func newRunner(t *testing.T, c *cluster.Cluster, p prepared) *runner {
	r := &runner{Namespace: c.NewNamespace(t), prepared: p, t: t, cluster: c}
	r.anew()
	r.provider("")
	return r
}

// anew is another machine, which has nothing but the module and its state.
func (r *runner) anew() {
	earlier := r.Workspace
	r.home = testenv.Dir(r.t)
	r.Workspace = testenv.NewWorkspace(r.t, testenv.Msb{Binary: "/no/msb", Home: filepath.Join(r.home, ".microsandbox")})
	r.Env = append(r.Env, "KUBECONFIG="+r.Kubeconfig, "MSBTF_HOST="+r.Address(), "BUILDKIT_HOST="+r.Builder, "HOME="+r.home, "TOKEN="+mark)
	if earlier != nil {
		require.NoError(r.t, exec.Command("cp", "-R", earlier.Dir+"/.", r.Dir).Run())
	}
}

// provider adds to the setting kubernetes.
func (r *runner) provider(settings string, args ...any) {
	if settings = fmt.Sprintf(settings, args...); !strings.Contains(settings, "image =") {
		settings += fmt.Sprintf("\nimage = %q", cluster.PodImage)
	}
	r.Write("provider.tf", fmt.Sprintf("provider \"msb\" {\n  host = %q\n  kubernetes = {\n%s\n}\n}", r.Address(), settings))
}

func (r *runner) main(format string, args ...any) { r.Write("main.tf", fmt.Sprintf(format, args...)) }

// edit replaces each place of a text that main.tf must hold.
func (r *runner) edit(old, with string) {
	r.t.Helper()
	require.Contains(r.t, r.Read("main.tf"), old)
	r.Write("main.tf", strings.ReplaceAll(r.Read("main.tf"), old, with))
}

func (r *runner) apply() string {
	r.t.Helper()
	return r.Workspace.Apply()
}

func (r *runner) failApply() string {
	r.t.Helper()
	return r.Fail("apply", "-auto-approve")
}

// destroy must leave nothing.
func (r *runner) destroy() {
	r.t.Helper()
	r.Run("destroy", "-auto-approve")
	require.Empty(r.t, r.Objects())
}

func (r *runner) inState() []string { return strings.Fields(r.Run("state", "list")) }

// msbtf runs a command that must succeed.
func (r *runner) msbtf(args ...string) string {
	r.t.Helper()
	result := r.CLI(args...)
	require.Zero(r.t, result.Status, result.Text())
	return result.Stdout
}

func (r *runner) sh(script string) string {
	r.t.Helper()
	result := testenv.Run(r.t, r.Command("sh", "-ec", "cd; "+script))
	require.Zero(r.t, result.Status, result.Text())
	return strings.TrimSpace(result.Stdout)
}

func (r *runner) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(2 * time.Second) {
		require.True(r.t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// entersNoPod checks what the API server has seen.
func (r *runner) entersNoPod(do func()) {
	r.t.Helper()
	requests := r.During(do)
	require.NotEmpty(r.t, requests)
	assert.False(r.t, slices.ContainsFunc(requests, func(r cluster.Request) bool { return r.ObjectRef.Subresource == "exec" }), "a pod was entered")
}

const disabled = `
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "none:1"
  enabled = false
}
`

// TestOnACluster has pods whose /dev/kvm is /dev/null. So each gets as far as msb's first try to boot.
func TestOnACluster(t *testing.T) {
	t.Parallel()
	testenv.Offline(t, func() prepared {
		return prepared{Images: cluster.NodeImages(t), Builder: testenv.BuildKit(t), Base: "rootfs://" + testenv.SlimBase(t)}
	}, func(t *testing.T, p prepared) {
		c := cluster.New(t)
		c.AddNode(p.Images, 24)
		t.Run("each", func(t *testing.T) {
			for name, test := range map[string]func(*runner){
				"the guide's example":        testTheGuide,
				"disabled sandboxes":         testDisabledSandboxes,
				"what cannot work":           testWhatCannotWork,
				"edits outside Terraform":    testEdits,
				"objects of others":          testObjectsOfOthers,
				"a lost state":               testALostState,
				"a server that refuses":      testAServerThatRefuses,
				"ways to log in":             testLogins,
				"a pod that does not start":  testAPodThatDoesNotStart,
				"an image over the stream":   testAnImageOverTheStream,
				"an image from its registry": testAPushedImage,
				"a create that is killed":    testAKilledCreate,
				"secrets":                    testSecrets,
				"another version":            testAnotherVersion,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(newRunner(t, c, p))
				})
			}
		})
		requireEachRightUsed(t, c)
	})
}

// requireEachRightUsed holds the Role to the least that the provider needs.
func requireEachRightUsed(t *testing.T, c *cluster.Cluster) {
	var role struct {
		Rules []struct{ Resources, Verbs []string }
	}
	require.NoError(t, yaml.Unmarshal([]byte(testenv.ReadFile(t, testenv.Root()+"/examples/kubernetes/role.yaml")), &role))
	require.NotEmpty(t, role.Rules)
	// Only a later Kubernetes asks for the first, and only a sandbox that has booted leads to the second.
	used := map[string]bool{"create pods/exec": true, "get pods/log": true}
	for _, request := range c.Requests("") {
		used[request.Right()] = true
	}
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				assert.True(t, used[verb+" "+resource], "nothing has needed to %s %s", verb, resource)
			}
		}
	}
}
