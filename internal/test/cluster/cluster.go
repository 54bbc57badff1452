// Package cluster gives tests a real Kubernetes.
package cluster

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const (
	// NodeAddress is that of the cluster's one machine, and APIServer is on it. Pods can reach both.
	NodeAddress = "10.250.0.1"
	APIServer   = NodeAddress + ":6443"
	// clusterPatience allows for an emulated machine.
	clusterPatience = 15 * time.Minute
)

// Cluster is a real Kubernetes. It takes fixed addresses, so it belongs in the body of Offline or OnVMHost.
type Cluster struct {
	t testing.TB
	// Dir has all that the cluster stores and logs.
	Dir, bin, admin string
	namespaces      atomic.Int32
	// ended names a server that has.
	ended atomic.Pointer[string]
}

// New starts the control plane, which has no node yet.
func New(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, Dir: testenv.Dir(t), bin: testenv.Tool(t, "kubernetes/bin")}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	packed, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	token := rand.Text()
	testenv.WriteFiles(t, c.Dir, map[string]string{
		"signing.pem": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: packed})), "tokens.csv": token + ",admin,admin,system:masters\n",
		"audit.yaml": `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["ResponseStarted", "ResponseComplete"], "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}`,
	})
	require.Equal(t, testenv.Result{}, testenv.Run(t, exec.Command("sh", "-c", `PATH=$PATH:/usr/sbin; ip addr add "$0/32" dev lo`, NodeAddress)))
	c.start("etcd", "--data-dir=etcd", "--logger=zap", "--heartbeat-interval=1000", "--election-timeout=5000")
	c.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+NodeAddress, "--cert-dir=.", "--service-cluster-ip-range=10.251.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file=tokens.csv", "--kubelet-preferred-address-types=InternalIP", "--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--audit-log-maxsize=9999",
		"--service-account-issuer=https://"+APIServer, "--service-account-key-file=signing.pem", "--service-account-signing-key-file=signing.pem")
	c.admin = c.kubeconfig("https://"+APIServer, token)
	c.await("the API server", "get", "--raw=/readyz")
	shared := []string{"--kubeconfig=" + c.admin, "--leader-elect=false", "--secure-port=0"}
	// These are all that the product relies on. The others would only slow an emulated machine down.
	c.start("kube-controller-manager", append(shared, "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=statefulset,garbagecollector,persistentvolume-binder,pvc-protection,serviceaccount,resourcequota,namespace")...)
	return c
}

func (c *Cluster) start(program string, args ...string) {
	c.run(program, exec.Command(filepath.Join(c.bin, program), args...))
}

// run keeps a server running until the test ends, and shows the end of its log if the test has failed.
func (c *Cluster) run(name string, cmd *exec.Cmd) {
	log, err := os.Create(filepath.Join(c.Dir, name+".log"))
	require.NoError(c.t, err)
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = c.Dir, log, log, append(os.Environ(), "GOGC=300")
	require.NoError(c.t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
		c.ended.Store(&name)
	}()
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if <-ended; c.t.Failed() {
			text := testenv.ReadFile(c.t, log.Name())
			c.t.Logf("the end of %s's log:\n%s", name, text[max(len(text)-1500, 0):])
		}
	})
}

func (c *Cluster) kubeconfig(server, token string) string {
	dir := testenv.Dir(c.t)
	testenv.WriteFiles(c.t, dir, map[string]string{"config": fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test, contexts: [{name: test, context: {cluster: test, user: test}}],
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}]}`, server, c.CA(), token)})
	return filepath.Join(dir, "config")
}

// CA is the file of the API server's certificate.
func (c *Cluster) CA() string { return filepath.Join(c.Dir, "apiserver.crt") }

func (c *Cluster) kubectl(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(c.bin, "kubectl"), append([]string{"--kubeconfig=" + c.admin, "--cache-dir=" + c.Dir + "/kubectl"}, args...)...)
}

func (c *Cluster) await(what string, args ...string) {
	c.t.Helper()
	for deadline := time.Now().Add(clusterPatience); ; time.Sleep(time.Second) {
		output, err := c.kubectl(args...).CombinedOutput()
		if err == nil {
			return
		}
		require.Nil(c.t, c.ended.Load(), "a server has ended")
		require.True(c.t, time.Now().Before(deadline), "waited in vain for %s: %s", what, output)
	}
}

// Namespace is one test's part of a cluster.
type Namespace struct {
	t       testing.TB
	cluster *Cluster
	Name    string
	// Token is that of an account with the Role that we ship, and nothing else. Kubeconfig has it.
	Token, Kubeconfig string
}

// NewNamespace enforces the baseline of Kubernetes's standards for pods.
func (c *Cluster) NewNamespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{t: t, cluster: c, Name: fmt.Sprint("agents", c.namespaces.Add(1))}
	n.Apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: baseline}}}\n---\n%s",
		n.Name, testenv.ReadFile(t, filepath.Join(testenv.Root(), "examples", "kubernetes", "role.yaml"))))
	n.Token = n.Kubectl("create", "token", "terraform", "--duration=24h")
	n.Kubeconfig = c.kubeconfig("https://"+APIServer, n.Token)
	return n
}

// Address is a value for host.
func (n *Namespace) Address() string { return "kubernetes://test/" + n.Name }

// Kubectl runs as the cluster's administrator, and must succeed.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return n.KubectlWith("", args...)
}

// KubectlWith is Kubectl with an input.
func (n *Namespace) KubectlWith(input string, args ...string) string {
	n.t.Helper()
	cmd := n.cluster.kubectl(append([]string{"--namespace=" + n.Name}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	result := testenv.Run(n.t, cmd)
	require.Zero(n.t, result.Status, "kubectl %v: %s", args, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

// Apply makes the objects of a manifest.
func (n *Namespace) Apply(manifest string) {
	n.t.Helper()
	n.KubectlWith("---\n"+manifest, "apply", "--validate=false", "--filename=-")
}

// Objects names all of the kinds that the provider makes, or that follow from those.
func (n *Namespace) Objects() []string {
	n.t.Helper()
	return strings.Fields(n.Kubectl("get", "statefulsets,pods,persistentvolumeclaims,configmaps", "--output=name"))
}

// Request is one that the API server has been sent.
type Request struct {
	Verb, RequestURI string
	User             struct{ Username string }
	ObjectRef        struct{ Resource, Subresource string }
}

// Right is as in "get pods/exec".
func (r Request) Right() string {
	return strings.TrimSuffix(r.Verb+" "+r.ObjectRef.Resource+"/"+r.ObjectRef.Subresource, "/")
}

// Requests are those of the accounts whose names start with user, from the server's audit log.
func (c *Cluster) Requests(user string) (requests []Request) {
	log, err := os.Open(filepath.Join(c.Dir, "audit.log"))
	require.NoError(c.t, err)
	defer log.Close()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var r Request
		// The server may be writing the last line.
		if json.Unmarshal(lines.Bytes(), &r) == nil && strings.HasPrefix(r.User.Username, "system:serviceaccount:"+user) {
			requests = append(requests, r)
		}
	}
	return requests
}

// During gives the requests that the namespace's account sends while do runs.
func (n *Namespace) During(do func()) []Request {
	before := len(n.cluster.Requests(n.Name + ":"))
	do()
	return n.cluster.Requests(n.Name + ":")[before:]
}
