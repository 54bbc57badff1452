package kubernetes_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/cluster"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// built is a store with an image in it.
type built struct {
	prepared
	Store testenv.Msb
	Image string
}

func buildImage(t *testing.T) built {
	store := testenv.NewMsb(t, testenv.MsbVersions[0])
	w := testenv.NewWorkspace(t, store.Bootless(t))
	w.Write("image.yaml", fmt.Sprintf("base: %s\npackages: [ca-certificates, curl, git, tmux]\n", testenv.Base(t)))
	result := w.CLI("build", "-f", "image.yaml", "--name", "agent", "--builder", testenv.BuildKit(t))
	require.Zero(t, result.Status, result.Text())
	return built{prepared{Images: cluster.NodeImages(t)}, store, strings.TrimSpace(result.Stdout)}
}

// living is a runner whose sandbox boots.
type living struct {
	*runner
	outside *internet.Internet
	began   time.Time
}

func (l living) step(what string) {
	l.t.Helper()
	l.t.Logf("%4.0fs %s", time.Since(l.began).Seconds(), what)
}

func (l living) guest(script string) string {
	l.t.Helper()
	return strings.TrimSpace(l.msbtf("exec", "dev", "--", "sh", "-c", testenv.TrustMsbAlone+script))
}

// requireWhole asks the guest for its work, and sends the secrets.
func (l living) requireWhole(secrets string) {
	l.t.Helper()
	assert.Equal(l.t, "answered\nwork\ndraft", l.guest(`curl -s https://api.test/both -H "X-Secrets: $KEY $TOKEN"; git log -1 --format=%s; cat draft`))
	sent, _ := l.outside.Saw("/both")
	assert.Equal(l.t, secrets, sent.Header.Get("X-Secrets"))
}

func (l living) awaitState(state string) {
	l.t.Helper()
	l.eventually(state, func() bool {
		// Each command takes the one processor from the boot.
		time.Sleep(10 * time.Second)
		return strings.Contains(l.msbtf("ls"), state)
	})
}

// TestVMOnACluster runs the whole cluster inside the emulated host, so its pods get that machine's KVM.
func TestVMOnACluster(t *testing.T) {
	if os.Getenv(testenv.UseKVM) == "1" {
		t.Skip("no pod is given this machine's own KVM")
	}
	testenv.OnlyInSoak(t, "an emulated cluster and its boots take half an hour")
	t.Parallel()
	testenv.OnVMHost(t, func() built { return buildImage(t) }, func(t *testing.T, image built) {
		l := living{began: time.Now()}
		var err error
		l.outside, err = internet.Start()
		require.NoError(t, err)
		t.Cleanup(l.outside.Close)
		c := cluster.New(t)
		require.NoError(t, l.outside.ResolveOn(cluster.NodeAddress))
		c.AddNode(image.Images, 1)
		l.runner = newRunner(t, c, image.prepared)
		l.step("the cluster runs")
		l.Env = append(append(l.Env, image.Store.Env()...), "GOGC=800")
		l.Write("provider_override.tf", `provider "msb" { host = "local" }`)
		l.Write("ca.pem", l.outside.CA)
		l.sh(`git config --global user.name Near && git config --global user.email near@example.test
git init -qb main app && cd app && echo one >file && git add . && git commit -qm one`)
		l.Namespace.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: model}, stringData: {key: first-key}}
---
{apiVersion: v1, kind: Pod, metadata: {name: neighbour}, spec: {automountServiceAccountToken: false, terminationGracePeriodSeconds: 0, containers: [
  {name: web, image: %q, args: [], command: [/busybox, sh, -c, "echo hello >/index.html; /busybox httpd -p 81 -h / && /busybox httpd -f -p 82 -h /"]}]}}`, cluster.BusyBox))
		l.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/neighbour")
		neighbour := l.Kubectl("get", "pod", "neighbour", "--output=jsonpath={.status.podIP}")
		l.main(`
resource "msb_secret" "key" {
  name            = "KEY"
  hosts           = ["api.test"]
  from_kubernetes = { name = "model", key = "key" }
}
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["api.test"]
  from_env = "TOKEN"
}
resource "msb_egress_policy" "dev" {
  allow             = ["%s:81"]
  internal_hosts    = ["api.test"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  host    = %q
  name    = "dev"
  image   = %q
  memory  = "512M"
  egress  = msb_egress_policy.dev.policy
  secrets = [msb_secret.key.binding, msb_secret.token.binding]
  clones  = [{ host = "~/app", guest = "/workspace" }]
}`, neighbour, cluster.NodeAddress, l.Address(), image.Image)
		assert.NotContains(t, l.apply(), "needs attention")

		l.step("the guest has the clone and both secrets, and reaches only what its policy names")
		assert.Equal(t, "hello\nno\nno\nno", l.guest(fmt.Sprintf(`git commit -qm work --allow-empty; echo draft >draft
for url in http://%s:81 http://%[1]s:82 https://%s/version https://refused.test; do curl -sk --max-time 30 $url || echo no; done`, neighbour, cluster.APIServer)))
		l.Kubectl("delete", "pod/neighbour")
		l.requireWhole("first-key " + mark)
		l.requireHidden(mark)
		l.entersNoPod(func() {
			l.RequireEmptyPlan()
			assert.Regexp(t, ` active\n`, l.msbtf("ls"))
		})

		l.testWaitingForASecret()
		l.step("a secret goes with no new pod")
		pod := l.Kubectl("get", "pod", "msb-dev-0", "--output=jsonpath={.metadata.uid}")
		l.edit(", msb_secret.token.binding]", "]")
		l.apply()
		assert.Equal(t, pod, l.Kubectl("get", "pod", "msb-dev-0", "--output=jsonpath={.metadata.uid}"))

		l.step("a pod that is deleted comes back, with what its guest had not yet written to the disk")
		l.guest("echo unsynced >~/late")
		l.Kubectl("delete", "pod", "msb-dev-0")
		l.awaitState("  active")
		l.requireWhole("first-key")
		assert.Equal(t, "unsynced", l.guest("cat ~/late"))
		assert.Contains(t, l.msbtf("events", "dev"), "its pod was ended")
		l.testCommands()
		l.testALostPod()
		l.testOffAndOn()

		l.step("a destroy gets the work back, and leaves nothing")
		l.Kubectl("delete", "secret/model")
		destroyed := l.Try("destroy", "-auto-approve")
		// The whole test would otherwise run again, for half an hour.
		if testenv.GuestDied(destroyed.Text()) {
			destroyed = l.Try("destroy", "-auto-approve")
		}
		require.Zero(t, destroyed.Status, destroyed.Text())
		assert.Contains(t, destroyed.Text(), "The work in /workspace is saved")
		assert.Empty(t, l.Objects())
		assert.Equal(t, "work by Near\ndraft", l.sh("cd app && git log -1 --format='%s by %an' msb/dev/main && git show msb/dev/@uncommitted:draft"))
		l.step("done")
	})
}

func (l living) testWaitingForASecret() {
	l.step("a new pod waits for the secret that only the caller has")
	l.Kubectl("delete", "pod", "msb-dev-0")
	l.entersNoPod(func() { l.awaitState("the secret TOKEN") })
	l.msbtf("start", "dev")
	l.requireWhole("first-key " + mark)
	l.RequireEmptyPlan()
}

func (l living) testCommands() {
	t := l.t
	l.step("the commands")
	piped := l.Command(testenv.Provider(t), "exec", "dev", "--", "sh", "-c", "cat; echo said >&2; exit 3")
	piped.Stdin = strings.NewReader("typed")
	assert.Equal(t, testenv.Result{Stdout: "typed", Stderr: "said\n", Status: 3}, testenv.Run(t, piped))
	l.msbtf("cp", "ca.pem", "dev:copied")
	l.Write("ssh_config", l.msbtf("ssh-config"))
	assert.Equal(t, "copied", l.sh(fmt.Sprintf("ssh -F %q dev.msb-test-%s 'ls copied && rm copied'", l.Path("ssh_config"), l.Name)))
	assert.Contains(t, l.msbtf("fetch", "dev"), "msb/dev/main")
	assert.Contains(t, l.msbtf("blocked", "dev"), "refused.test", "the list covers the earlier pods")
	terminal := l.Terminal("attach", "dev", "--session", "work", "--", "bash", "-c", "echo ready; sleep 9999")
	terminal.Await("ready")
	terminal.Do("kill-server")

	l.step("a new value in the Secret")
	l.Kubectl("patch", "secret", "model", `--patch={"stringData": {"key": "second-key"}}`)
	l.eventually("the kubelet", func() bool {
		return l.Kubectl("exec", "msb-dev-0", "--", "cat", "/run/secrets/msbtf/model/key") == "second-key"
	})
	l.msbtf("refresh", "dev")
	l.requireWhole("second-key")

	l.step("another setting shows as a restart")
	l.provider(`tolerations = [{ key = "kvm" }]`)
	testenv.RequireAll(t, l.Run("plan"), "will be restarted", "its pod changes", "This ends the session work")
	l.provider("")
}

func (l living) testALostPod() {
	l.step("a pod whose processes are all killed at once, as with its node")
	l.guest("sync")
	l.Kubectl("exec", "msb-dev-0", "--", "sh", "-c", "kill -STOP -1; kill -CONT $$")
	l.Kubectl("delete", "pod", "msb-dev-0", "--grace-period=1")
	l.awaitState("  active")
	l.requireWhole("second-key")
	assert.Contains(l.t, l.msbtf("events", "dev"), "its pod ended with no warning")
}

func (l living) testOffAndOn() {
	t := l.t
	l.step("stop frees the node, and a backup gets a pod for itself")
	l.msbtf("stop", "dev")
	l.msbtf("backup", "dev", l.Path("dev.tar.zst"))
	l.msbtf("restore", "--replace", "dev", l.Path("dev.tar.zst"))
	assert.NotContains(t, l.Objects(), "pod/msb-dev-0")

	l.step("an apply brings it back with more memory")
	l.edit(`"512M"`, `"640M"`)
	l.apply()
	l.requireWhole("second-key")
	assert.Equal(t, "896Mi", l.Kubectl("get", "pod", "msb-dev-0", "--output=jsonpath={.spec.containers[0].resources.requests.memory}"))

	l.step("disabled, it stays off even in a pod that somebody else starts")
	l.edit(`  name    = "dev"`, "  name    = \"dev\"\nenabled = false")
	l.apply()
	assert.NotContains(t, l.Objects(), "pod/msb-dev-0")
	l.RequireEmptyPlan()
	l.Kubectl("scale", "statefulset", "msb-dev", "--replicas=1")
	l.Kubectl("wait", "--for=create", "--timeout=5m", "pod/msb-dev-0")
	l.Kubectl("wait", "--for=jsonpath={.status.containerStatuses[0].started}=true", "--timeout=5m", "pod/msb-dev-0")
	assert.Empty(t, l.Kubectl("exec", "msb-dev-0", "--", "msb", "ls", "--running", "--quiet"))
	assert.Contains(t, l.apply(), "has been scaled to 1")
}
