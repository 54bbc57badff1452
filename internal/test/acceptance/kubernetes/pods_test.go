package kubernetes_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/cluster"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func testAPodThatDoesNotStart(r *runner) {
	r.Write("main.tf", strings.Replace(disabled, "false", "true", 1))
	fails := func(setting string, words ...string) {
		r.t.Helper()
		r.provider("start_timeout = \"6s\"\n" + setting)
		testenv.RequireAll(r.t, r.failApply(), append(words, "its pod msb-dev-0 has not started within")...)
	}
	fails(`kvm_resource = "example.com/kvm"`, "FailedScheduling", "Insufficient example.com/kvm", "Install a device plugin")
	fails(`storage_class = "none"`, `storageclass.storage.k8s.io "none" not found`, "kubectl get storageclass")
	require.Empty(r.t, r.Objects(), "a create that fails leaves nothing")

	r.t.Log("a sandbox that exists keeps no claim of a class that the cluster lacks")
	r.edit("true", "false")
	r.apply()
	r.edit("false", "true")
	fails(`storage_class = "none"`, "kubectl get storageclass")
	r.eventually("the claim to go", func() bool { return len(r.Objects()) == 1 })

	r.Kubectl("create", "quota", "small", "--hard=requests.memory=100Mi")
	r.Kubectl("wait", "quota/small", "--for=jsonpath={.status.used.requests\\.memory}=0")
	fails(`storage_class = "none"`, "FailedCreate", "exceeded quota: small", "quota is full")
	r.Kubectl("delete", "quota", "small")
	r.eventually("the claim to go", func() bool { return len(r.Objects()) == 1 })
	assert.Contains(r.t, r.CLI("events", "dev").Stderr, "quota is full")

	r.t.Log("an image without our program is not waited for")
	r.provider("image = %q", cluster.BusyBox)
	said := r.failApply()
	testenv.RequireAll(r.t, said, "its pod msb-dev-0 cannot start", "kubernetes.image lacks our program")
	assert.NotContains(r.t, said, "FailedScheduling")

	r.provider("image = \"%s/none:1\"\nstart_timeout = \"20s\"", testenv.NewRegistry(r.t).Host)
	testenv.RequireAll(r.t, r.failApply(), "Failed to pull image", "kubernetes.pull_secrets")
	testenv.RequireAll(r.t, r.msbtf("ls"), "the last apply failed: its pod msb-dev-0 has not started", "Its image cannot be pulled")
	r.destroy()
}

const withImage = `
resource "msb_image" "agent" {
  name  = "agent"
  base  = %q
  sudo  = false
  steps = [{ copy = "file", to = "/file" }]
  %s
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = msb_image.agent.reference
  enabled = false
  memory  = "256M"
}
output "reference" { value = msb_image.agent.reference }
`

// getsToTheBoot enables the sandbox, which fails only where msb needs KVM. The claim must then have the image.
func (r *runner) getsToTheBoot() {
	r.t.Helper()
	r.Write("main_override.tf", `resource "msb_sandbox" "dev" { enabled = true }`)
	require.Regexp(r.t, `(?i)Cannot update the sandbox dev .* on kubernetes://test/\w+/msb-dev-0: .*(kvm|hypervisor|boot)`, r.failApply())
	assert.NotContains(r.t, r.Objects(), "pod/msb-dev-0", "a pod with nothing to run frees its node")
	records, _ := filepath.Glob(r.Volume("msb-dev") + "/msb/terraform/images/*.json")
	require.Len(r.t, records, 1)
	assert.Contains(r.t, testenv.ReadFile(r.t, records[0]), r.Output("reference"))
	r.Write("main_override.tf", "")
}

func testAnImageOverTheStream(r *runner) {
	t := r.t
	r.Write("file", "one")
	r.main(withImage, r.Base, "")
	r.apply()
	r.RequireEmptyPlan()
	r.getsToTheBoot()
	r.apply()
	r.entersNoPod(r.RequireEmptyPlan)

	t.Log("a command gets a pod for as long as it needs one")
	assert.Contains(t, r.msbtf("events", "dev"), "apply")
	assert.NotContains(t, r.Objects(), "pod/msb-dev-0")
	r.RequireEmptyPlan()

	t.Log("the claim outlives the StatefulSet, and the sandbox stays in the state")
	claim := r.Volume("msb-dev")
	r.Kubectl("delete", "statefulset", "msb-dev")
	testenv.RequireAll(t, r.apply(), "its StatefulSet has been deleted", "0 added, 1 changed")
	assert.Equal(t, claim, r.Volume("msb-dev"))

	r.edit(`memory  = "256M"`, `root_disk = "200Gi"`)
	r.Write("main_override.tf", `resource "msb_sandbox" "dev" { enabled = true }`)
	assert.Contains(t, r.failApply(), "its volume claim cannot grow to 210Gi")
	r.Write("main_override.tf", "")
	r.apply()

	r.Kubectl("delete", "pvc", "msb-dev")
	assert.Contains(t, r.apply(), "its volume claim has been deleted")
	r.RequireEmptyPlan()

	r.anew()
	assert.Contains(t, r.apply(), "the image is not pushed, and this machine lacks its layers")
	r.RequireEmptyPlan()
	r.destroy()
	assert.Empty(t, r.sh(`find "$XDG_CACHE_HOME/terraform-provider-msb/cluster-images" -type f`))
}

func testAPushedImage(r *runner) {
	t, registry := r.t, testenv.NewRegistry(r.t)
	// The registry has this address for pods, and for the runner too.
	listener, err := net.Listen("tcp", cluster.NodeAddress+":0")
	require.NoError(t, err)
	var byPod, byRunner atomic.Int32
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != "ci" || password != "password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
			if strings.HasPrefix(request.RemoteAddr, cluster.NodeAddress) {
				byRunner.Add(1)
			} else {
				byPod.Add(1)
			}
		}
		registry.ServeHTTP(w, request)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	address := listener.Addr().String()
	r.Kubectl("create", "secret", "docker-registry", "login", "--docker-server="+address, "--docker-username=ci", "--docker-password=password")
	r.provider(`pull_secrets = ["login"]`)
	r.Write("provider_override.tf", fmt.Sprintf(`provider "msb" { registry_auth = [{ address = %q, username = "ci", password = "password" }] }`, address))
	r.Write("file", "one")
	r.main(withImage, r.Base, fmt.Sprintf(`push = { repository = "%s/agent" }`, address))
	r.apply()

	t.Log("a new runner needs no builder, and sends no layer")
	r.Builder = "unix:///no/builder"
	r.anew()
	r.RequireEmptyPlan()
	byRunner.Store(0)
	r.getsToTheBoot()
	assert.Positive(t, byPod.Load())
	assert.LessOrEqual(t, byRunner.Load(), int32(1), "the runner may read the image's configuration")

	t.Log("a pod with no login is sent them")
	r.Kubectl("delete", "secret/login", "pvc/msb-dev")
	byPod.Store(0)
	r.getsToTheBoot()
	assert.Zero(t, byPod.Load())

	t.Log("a cluster cannot have the runner send it another image")
	other, err := name.ParseReference(registry.Host + "/private:1")
	require.NoError(t, err)
	require.NoError(t, remote.Write(other, testenv.SmallImage(t, v1.Config{}, map[string]string{"private": "text"})))
	note := r.Kubectl("get", "configmaps", "--output=name")
	record := unpack(t, packedRecord.FindStringSubmatch(r.Kubectl("get", note, "--output=json"))[1])
	var forged bytes.Buffer
	w := gzip.NewWriter(&forged)
	fmt.Fprint(w, regexp.MustCompile(`"from":"[^"]+"`).ReplaceAllString(record, fmt.Sprintf(`"from":"%s"`, other)))
	require.NoError(t, w.Close())
	r.Kubectl("annotate", "--overwrite", note, "msb.terraform/record="+base64.StdEncoding.EncodeToString(forged.Bytes()))
	r.Kubectl("delete", "pvc/msb-dev")
	r.Write("main_override.tf", `resource "msb_sandbox" "dev" { enabled = true }`)
	assert.Contains(t, r.failApply(), "leads to another image, so nothing was sent")
	r.destroy()
}

var packedRecord = regexp.MustCompile(`"msb.terraform/record": "([^"]+)"`)

func unpack(t *testing.T, record string) string {
	from, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(record)))
	require.NoError(t, err)
	text, err := io.ReadAll(from)
	require.NoError(t, err)
	return string(text)
}

// requireHidden looks for a value in all that the cluster stores and logs, and in the state.
func (r *runner) requireHidden(value string) {
	r.t.Helper()
	all := r.Kubectl("get", "statefulsets,pods,persistentvolumeclaims,configmaps,events,controllerrevisions", "--output=json")
	records := packedRecord.FindAllStringSubmatch(all, -1)
	require.NotEmpty(r.t, records)
	for _, record := range records {
		all += unpack(r.t, record[1])
	}
	require.Contains(r.t, all, `"version":1`)
	assert.NotContains(r.t, all+r.Read("terraform.tfstate"), value)
	found := testenv.Run(r.t, exec.Command("sh", "-c", `cd "$0" && grep -rlF -e "$1" etcd ./*.log "$2/msb/terraform"`, r.cluster.Dir, value, r.Volume("msb-dev")))
	assert.Equal(r.t, testenv.Result{Status: 1}, found)
}

func testSecrets(r *runner) {
	t := r.t
	r.Write("file", "one")
	r.main(strings.Replace(withImage, "  memory ", "  secrets = [msb_secret.token.binding, msb_secret.key.binding]\n  memory ", 1)+`
resource "msb_secret" "token" {
  service  = "github"
  from_env = "TOKEN"
}
resource "msb_secret" "key" {
  service         = "anthropic"
  from_kubernetes = { name = "model", key = "key" }
}`, r.Base, "")
	r.apply()
	r.Write("main_override.tf", `resource "msb_sandbox" "dev" { enabled = true }`)
	assert.Contains(t, r.failApply(), "the pod has not been given the key key of the Kubernetes Secret model")
	r.Kubectl("create", "secret", "generic", "model", "--from-literal=key=from-the-cluster", "--from-literal=other=unrelated")
	r.getsToTheBoot()
	r.requireHidden(mark)
	r.apply()

	t.Log("a new runner sees that the value is the same, and then that it is another")
	r.anew()
	r.apply()
	r.RequireEmptyPlan()
	r.Env = append(r.Env, "TOKEN=another")
	assert.Contains(t, r.apply(), "0 added, 2 changed")
	r.RequireEmptyPlan()
	r.destroy()
}

func testAnotherVersion(r *runner) {
	r.Write("file", "one")
	r.main(withImage, r.Base, "")
	r.apply()
	r.getsToTheBoot()
	// The version is a string of the program, so a copy with another one needs no compiler.
	version := strings.Fields(r.msbtf("version"))[2]
	heading := "## " + strings.Split(version, "+")[0]
	testenv.WriteFiles(r.t, r.home, map[string]string{"other.txt": strings.Replace(testenv.ReadFile(r.t, testenv.Provider(r.t)), heading, "## 9"+heading[4:], 1)})
	require.Contains(r.t, r.sh("install other.txt other && ./other version"), " 9.")
	var events string
	requests := r.During(func() { events = r.sh("./other events dev") })
	assert.Contains(r.t, events, "apply")
	assert.Contains(r.t, fmt.Sprint(requests), "command=%2Fbin%2Fsh")
	r.destroy()
}

func testAKilledCreate(r *runner) {
	r.Write("main.tf", strings.Replace(disabled, "false", "true", 1))
	r.provider(`kvm_resource = "example.com/kvm"`)
	apply := r.Command(r.Terraform, "apply", "-auto-approve")
	apply.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(r.t, apply.Start())
	r.eventually("the pod", func() bool { return slices.Contains(r.Objects(), "pod/msb-dev-0") })
	require.NoError(r.t, syscall.Kill(-apply.Process.Pid, syscall.SIGKILL))
	require.Error(r.t, apply.Wait())
	assert.Contains(r.t, r.msbtf("ls"), "it was interrupted")

	r.t.Log("only its owner finishes it")
	r.edit("true", "false")
	r.Write("provider_override.tf", `provider "msb" { owner = "other" }`)
	assert.Contains(r.t, r.failApply(), "belongs to the owner")
	r.Write("provider_override.tf", "")
	r.apply()
	r.RequireEmptyPlan()
	r.destroy()
}
