package kubernetes_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/cluster"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func testTheGuide(r *runner) {
	example := regexp.MustCompile("(?s)```terraform\n(.*?)```").FindStringSubmatch(testenv.ReadFile(r.t, testenv.Root()+"/docs/guides/kubernetes.md"))[1]
	require.NoError(r.t, os.Remove(r.Path("provider.tf")))
	require.NoError(r.t, os.Remove(r.Path("versions.tf")))
	r.Write("main.tf", strings.Replace(example, "kubernetes://prod/agents", r.Address(), 1))
	r.Write("main_override.tf", fmt.Sprintf(`
provider "msb" { kubernetes = { image = %q } }
resource "msb_sandbox" "agent" { enabled = false }
resource "msb_image" "agent" {
  base  = %q
  sudo  = false
  tools = {}
  push  = { repository = "%s/agent" }
}`, cluster.PodImage, r.Base, testenv.NewRegistry(r.t).Host))
	assert.Contains(r.t, r.apply(), "5 added")
	r.RequireEmptyPlan()
	r.destroy()
}

func testDisabledSandboxes(r *runner) {
	t := r.t
	r.provider(`tolerations = [{ key = "kvm" }], node_selector = { pool = "agents" }, kvm_resource = "example.com/kvm", pull_secrets = ["login"]`)
	r.main(`
resource "msb_sandbox" "dev" {
  for_each   = toset(["dev", "Dev", "a.name_that-is-far-longer-than-kubernetes-would-let-a-statefulset-have"])
  name       = each.key
  image      = "none:1"
  enabled    = false
  cpus       = 2
  memory     = "1G"
  max_memory = "2G"
}
data "msb_sandbox" "dev" { name = msb_sandbox.dev["dev"].name }
output "enabled" { value = data.msb_sandbox.dev.enabled }`)
	r.entersNoPod(func() { r.apply() })
	assert.Equal(t, "false", r.Output("enabled"))
	objects := r.Objects()
	assert.Len(t, objects, 3, "it asks for no pod and no claim")
	assert.Contains(t, objects, "statefulset.apps/msb-dev")
	pod := func(path string) string {
		return r.Kubectl("get", "statefulset", "msb-dev", "--output=jsonpath={.spec.template.spec."+path+"}")
	}
	assert.JSONEq(t, `{"cpu": "2", "memory": "2304Mi", "example.com/kvm": "1"}`, pod("containers[0].resources.requests"))
	assert.JSONEq(t, `{"pool": "agents", "kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}`, pod("nodeSelector"))
	assert.JSONEq(t, `[{"key": "kvm", "operator": "Exists"}]`, pod("tolerations"))
	assert.Equal(t, "login", pod("imagePullSecrets[0].name"))
	assert.Equal(t, "false", pod("automountServiceAccountToken"))

	r.anew()
	for _, request := range r.During(r.RequireEmptyPlan) {
		assert.Equal(t, "get", request.Verb, "a plan writes nothing")
	}
	r.entersNoPod(func() {
		assert.Regexp(t, `(?s)\nDev .*\na.name_that\S+have .*\ndev +none:1 .* not active: it is disabled\n$`, r.msbtf("ls"))
	})
	refused := r.CLI("exec", "dev", "--", "true")
	assert.Equal(t, 125, refused.Status)
	assert.Contains(t, refused.Stderr, `"dev": it is disabled`)
	assert.Contains(t, r.CLI("start", "other").Stderr, "has no record of it")
	assert.Contains(t, r.CLI("logs", "dev").Stderr, "it has no disk yet")
	assert.Contains(t, r.CLI("autostart").Stderr, "a cluster needs no autostart")
	assert.Regexp(t, `(?s)Host \*.msb-test-agents\d+\n.*known_hosts.%n"`, r.msbtf("ssh-config"))
	assert.Regexp(t, `ok +role`, r.CLI("doctor").Stdout)

	r.edit(`cpus       = 2`, `cpus       = 3`)
	r.edit(`enabled    = false`, "enabled = false\nwhen_off = \"host\"")
	r.entersNoPod(func() { assert.Contains(t, r.apply(), "3 changed") })
	assert.Equal(t, "3", pod("containers[0].resources.requests.cpu"))
	assert.Equal(t, "here\n", r.msbtf("exec", "dev", "--", "echo", "here"))
	r.RequireEmptyPlan()
	r.entersNoPod(func() { r.destroy() })
}

func testWhatCannotWork(r *runner) {
	r.main(`
resource "msb_volume" "data" { name = "data" }
resource "msb_secret" "stored" {
  service  = "github"
  value_wo = "x"
}
resource "msb_secret" "renewed" {
  service   = "github"
  from_file = "/etc/hostname"
  refresh   = "1h"
}
resource "msb_secret" "theirs" {
  service         = "github"
  from_kubernetes = { name = "github", key = "token" }
}
resource "msb_egress_policy" "host" { allow = ["host:5432"] }
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "none:1"
  egress  = msb_egress_policy.host.policy
  secrets = [msb_secret.renewed.binding]
  mounts  = [{ host = "/srv" }]
  volumes = [{ name = "data", guest = "/data" }]
  ports   = [{ guest = 80 }]
}
resource "msb_sandbox" "here" {
  host    = "local"
  name    = "here"
  image   = "none:1"
  secrets = [msb_secret.theirs.binding]
}
resource "msb_image" "agent" {
  name    = "agent"
  base    = %q
  aliases = ["agent:latest"]
}`, r.Base)
	testenv.RequireAll(r.t, r.Fail("plan"), "A volume cannot work on a cluster", "nowhere to keep value_wo", "Keep it fresh in a Secret of your own",
		"use clones for a repository", "volumes[0]: cannot work on a cluster", "use msbtf forward", "name the service in internal_hosts",
		"this sandbox is not on a cluster", "use push.tags")

	r.Write("main.tf", disabled)
	r.provider(`storage = "fast"`)
	assert.Contains(r.t, r.Fail("plan"), "storage_class")
	r.provider(`kvm_resource = "kvm", start_timeout = "5", tolerations = [{ effect = "Never" }]`)
	testenv.RequireAll(r.t, r.Fail("plan"), "kubernetes.kvm_resource", "kubernetes.start_timeout", "kubernetes.tolerations[0].effect")
	r.provider(`extra_storage = 10, storage_class = "Fast SSD", node_selector = { "kubernetes.io/arch" = "x86_64" }, tolerations = { key = "a" }`)
	testenv.RequireAll(r.t, r.Fail("plan"), "is 10M, which holds no image", "kubectl get storageclass", "write amd64 or arm64", "[{...}, {...}]")
	assert.Contains(r.t, r.CLI("doctor", "--host", r.Address()+"x").Stdout, "Correct the namespace in host")
	r.provider(`image = null`)
	assert.Contains(r.t, r.Fail("plan"), "make pod IMAGE=")
	r.Write("provider.tf", `provider "msb" { host = "kubernetes://prod" }`)
	assert.Contains(r.t, r.Fail("plan"), "lacks a namespace")
	assert.Empty(r.t, r.Objects())
}

func testEdits(r *runner) {
	t := r.t
	r.Write("main.tf", disabled)
	r.apply()
	mends := func(problem string) {
		t.Helper()
		assert.Contains(t, r.msbtf("ls"), problem)
		assert.Contains(t, r.apply(), problem)
		r.RequireEmptyPlan()
	}
	r.Kubectl("scale", "statefulset", "msb-dev", "--replicas=2")
	mends("its StatefulSet has been scaled to 2")
	r.eventually("no pod", func() bool { return len(r.Objects()) == 1 })

	r.Kubectl("patch", "statefulset", "msb-dev", `--patch={"spec": {"template": {"spec": {"automountServiceAccountToken": true}}}}`)
	mends("its StatefulSet has been edited outside Terraform")
	assert.Equal(t, "false", r.Kubectl("get", "statefulset", "msb-dev", "--output=jsonpath={.spec.template.spec.automountServiceAccountToken}"))

	t.Log("what others add to the object itself is no edit, and stays")
	r.Kubectl("label", "statefulset", "msb-dev", "team=blue")
	r.RequireEmptyPlan()
	r.edit("none:1", "none:2")
	r.apply()
	assert.Equal(t, "blue", r.Kubectl("get", "statefulset", "msb-dev", "--output=jsonpath={.metadata.labels.team}"))

	r.Kubectl("annotate", "--overwrite", "statefulset", "msb-dev", "msb.terraform/record=x")
	assert.Contains(t, r.Fail("destroy", "-auto-approve"), "is damaged")
	r.Kubectl("delete", "statefulset", "msb-dev")
	assert.Contains(t, r.apply(), "1 added")
	r.destroy()
}

func testObjectsOfOthers(r *runner) {
	r.Write("main.tf", disabled)
	for kind, manifest := range map[string]string{
		"StatefulSet": `apiVersion: apps/v1, kind: StatefulSet, metadata: {name: msb-dev},
  spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`,
		"volume claim": `apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: msb-dev},
  spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`,
		"pod": `apiVersion: v1, kind: Pod, metadata: {name: msb-dev-0}, spec: {nodeSelector: {a: b}, containers: [{name: a, image: a}]}`,
	} {
		r.Namespace.Apply("{" + manifest + "}")
		theirs := r.Objects()
		for _, request := range r.During(func() { assert.Regexp(r.t, "the "+kind+" msb-dev.* was not made by this provider", r.failApply()) }) {
			assert.Equal(r.t, "get", request.Verb)
		}
		r.Kubectl("delete", theirs[0])
	}
	assert.Empty(r.t, r.Objects())
}

func testALostState(r *runner) {
	t := r.t
	r.Write("main.tf", disabled+strings.Replace(disabled, `"dev" {`, `"twin" {`, 1))
	assert.Regexp(t, "declared twice|another apply or command", r.failApply())
	r.Run("destroy", "-auto-approve")
	r.Write("main.tf", disabled)
	r.apply()
	first := r.Read("terraform.tfstate")
	require.NoError(t, os.Remove(r.Path("terraform.tfstate")))
	testenv.RequireAll(t, r.failApply(), "is held by another resource", "take_over")

	r.Write("import.tf", "import {\n  to = msb_sandbox.dev\n  id = \"dev\"\n}")
	assert.Contains(t, r.apply(), "1 imported")
	require.NoError(t, os.Remove(r.Path("import.tf")))
	r.RequireEmptyPlan()

	t.Log("the earlier holder can no longer destroy it")
	r.Write("terraform.tfstate", first)
	assert.Contains(t, r.Run("destroy", "-auto-approve", "-refresh=false"), "was left alone")
	assert.Len(t, r.Objects(), 1)
	r.Write("provider_override.tf", `provider "msb" { take_over = true }`)
	r.apply()
	r.destroy()
}

func testAServerThatRefuses(r *runner) {
	t := r.t
	r.Write("main.tf", disabled+`
resource "msb_secret" "token" {
  service  = "github"
  from_env = "TOKEN"
}`)
	r.apply()
	good := testenv.ReadFile(t, r.Kubeconfig)
	keepsAll := func(words ...string) {
		t.Helper()
		testenv.RequireAll(t, r.Fail("apply", "-refresh-only", "-auto-approve"), words...)
		testenv.RequireAll(t, r.Fail("destroy", "-auto-approve", "-refresh=false"), words...)
		assert.Len(t, r.inState(), 2)
		require.NoError(t, os.WriteFile(r.Kubeconfig, []byte(good), 0o600))
	}
	reconfigure := func(old, with string) {
		require.NoError(t, os.WriteFile(r.Kubeconfig, []byte(strings.Replace(good, old, with, 1)), 0o600))
	}
	reconfigure(":6443", ":1")
	keepsAll("cannot reach the host "+r.Address(), "connection refused")
	reconfigure(r.Token, "expired")
	keepsAll("log in to the cluster again")
	reconfigure("[{name: test, context", "[{name: other, context")
	keepsAll("kubectl config get-contexts")

	t.Log("a proxy that knows the namespace, and answers 404 to all else")
	uid := r.Kubectl("get", "namespace", r.Name, "--output=json")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasSuffix(request.URL.Path, r.Name) {
			http.NotFound(w, request)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, uid)
	}))
	defer proxy.Close()
	reconfigure("https://"+cluster.APIServer, proxy.URL)
	keepsAll("could not find the requested resource")

	r.Kubectl("patch", "role", "terraform-provider-msb", `--patch={"rules": [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}]}`)
	r.eventually("the new Role", func() bool { return strings.Contains(r.CLI("doctor").Stdout, "may not get statefulsets") })
	keepsAll("is forbidden", "Give that account the Role")

	t.Log("another namespace is another store")
	other := r.cluster.NewNamespace(t)
	r.Namespace = other
	r.anew()
	r.provider("")
	assert.Contains(t, r.Fail("destroy", "-auto-approve"), "is in another msb store")
	assert.Len(t, r.inState(), 2)
}

func testLogins(r *runner) {
	t := r.t
	r.Write("main.tf", disabled)
	t.Log("an exec plugin, in a context with a name like Amazon's")
	testenv.WriteFiles(t, r.home, map[string]string{
		"credential": fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, r.Token),
		".kube/config": fmt.Sprintf(`{contexts: [{name: "arn:aws:eks:eu:1:cluster/prod", context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: "https://%s", certificate-authority: %q}}],
  users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: cat, args: [%q]}}}]}`, cluster.APIServer, r.cluster.CA(), r.home+"/credential"),
	})
	r.Env = append(r.Env, "KUBECONFIG=")
	r.Write("provider_override.tf", fmt.Sprintf(`provider "msb" { host = "kubernetes://arn:aws:eks:eu:1:cluster/prod/%s" }`, r.Name))
	r.apply()

	t.Log("the account of the pod that the program runs in, by another address of the same store")
	r.Namespace.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}, data: {ca.crt: %q}}
---
{apiVersion: v1, kind: Pod, metadata: {name: job}, spec: {serviceAccountName: terraform, restartPolicy: Never, containers: [
  {name: job, image: %q, args: [ls, "--host=kubernetes:///%s"], env: [{name: HOME, value: /tmp}, {name: KUBERNETES_SERVICE_HOST, value: %q}, {name: KUBERNETES_SERVICE_PORT, value: "6443"}]}]}}`,
		testenv.ReadFile(t, r.cluster.CA()), cluster.PodImage, r.Name, cluster.NodeAddress))
	r.eventually("the job", func() bool {
		return slices.Contains([]string{"Succeeded", "Failed"}, r.Kubectl("get", "pod", "job", "--output=jsonpath={.status.phase}"))
	})
	assert.Regexp(t, `\ndev .* it is disabled`, r.Kubectl("logs", "job"))
	r.Kubectl("delete", "pod/job", "configmap/kube-root-ca.crt")
	r.destroy()
}
