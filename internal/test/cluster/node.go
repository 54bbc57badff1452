package cluster

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

//go:embed node.sh
var nodeScript string

const (
	// PodImage is the image that we release, on the stand-in base. BusyBox is the first process of each pod. A node has both.
	PodImage = "test.invalid/msb-pod:1"
	BusyBox  = "test.invalid/busybox:1"
	// KVMResource is the provider's default.
	KVMResource = "devices.kubevirt.io/kvm"
)

// AddNode starts a scheduler, a kubelet, containerd and a device plugin, and makes some volumes. images is from NodeImages.
func (c *Cluster) AddNode(images string, volumes int) {
	t := c.t
	t.Helper()
	c.start("kube-scheduler", "--kubeconfig="+c.admin, "--leader-elect=false", "--secure-port=0")
	testenv.WriteFiles(t, c.Dir, map[string]string{
		"node.sh": nodeScript,
		"cni/pods.conflist": `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.252.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}`,
		"containerd.toml": fmt.Sprintf(`version = 2
root = "%s/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "%[1]s/cni"
bin_dir = "%[3]s/usr/lib/cni"
`, c.Dir, BusyBox, testenv.Tool(t, "cni")),
		"kubelet.yaml": `---
{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration,
  authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}, authorization: {mode: AlwaysAllow}, runtimeRequestTimeout: 10m,
  cgroupsPerQOS: false, enforceNodeAllocatable: [], failSwapOn: false, makeIPTablesUtilChains: false, resolvConf: "", syncFrequency: 10s,
  evictionHard: {memory.available: 1Mi}, imageGCHighThresholdPercent: 100, localStorageCapacityIsolation: false, volumePluginDir: /run/volume-plugins}`,
	})
	c.run("node", exec.Command("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "node.sh", c.bin, testenv.Tool(t, "docker/usr/bin"), c.admin, NodeAddress, images))
	var manifest strings.Builder
	for i := range volumes {
		fmt.Fprintf(&manifest, "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: volume%d}, spec: {accessModes: [ReadWriteOnce], "+
			"capacity: {storage: 100Gi}, hostPath: {type: DirectoryOrCreate, path: %s/volumes/volume%[1]d}}}\n", i, c.Dir)
	}
	admin := &Namespace{t: t, cluster: c, Name: "default"}
	admin.Apply(manifest.String())
	c.await("the node", "wait", "--for=condition=Ready", "node/node")
	c.offerKVM()
	c.await("its KVM", "wait", "--for=jsonpath={.status.allocatable.devices\\.kubevirt\\.io/kvm}=8", "node/node")
	// The controller that would take this taint away is not running.
	admin.Kubectl("patch", "node", "node", `--patch={"spec": {"taints": null}}`)
}

// Volume is the directory of a sandbox's claim.
func (n *Namespace) Volume(claim string) string {
	return filepath.Join(n.cluster.Dir, "volumes", n.Kubectl("get", "pvc", claim, "--output=jsonpath={.spec.volumeName}"))
}
