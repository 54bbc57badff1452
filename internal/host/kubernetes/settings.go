package kubernetes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Config is the provider's kubernetes setting, as a user writes it.
type Config struct {
	Image        string            `yaml:"image" doc:"The pod's image, which has msb and this program. Default: the release's, ‹ghcr.io/msb-terraform/msb-pod:VERSION›."`
	StorageClass *string           `yaml:"storage_class" doc:"The class of each new volume claim. Default: the cluster's."`
	ExtraStorage *string           `yaml:"extra_storage" doc:"What a claim has beyond ‹root_disk› and Docker's disk. It holds the image, and two of them while the image changes. Default: ‹10G›."`
	KVMResource  string            `yaml:"kvm_resource" doc:"The resource under which a device plugin offers ‹/dev/kvm›. Default: ‹devices.kubevirt.io/kvm›."`
	NodeSelector map[string]string `yaml:"node_selector" doc:"Labels that a node must have. ‹kubernetes.io/arch› is ‹amd64› unless you set it, and images are built for it."`
	Tolerations  []Toleration      `yaml:"tolerations" doc:"The taints that a node may have."`
	PullSecrets  []string          `yaml:"pull_secrets" doc:"Secrets in the namespace with logins for the pod's image, and for the sandboxes' pushed images."`
	StartTimeout *string           `yaml:"start_timeout" doc:"How long the cluster may take to start a pod or to end one. Raise it if nodes are added on demand. Default: ‹5m›."`
}

// Toleration is as in a pod.
type Toleration struct {
	Key      string `yaml:"key" doc:"The taint's key. Default: every key."`
	Operator string `yaml:"operator" doc:"‹Equal› or ‹Exists›. Default: ‹Equal› with a ‹value›, else ‹Exists›."`
	Value    string `yaml:"value" doc:"The taint's value."`
	Effect   string `yaml:"effect" doc:"‹NoSchedule›, ‹PreferNoSchedule› or ‹NoExecute›. Default: every effect."`
	Seconds  *int   `yaml:"toleration_seconds" doc:"With ‹NoExecute›: how long the pod stays once the taint is there. Default: for ever."`
}

const (
	releasedImage                   = "ghcr.io/msb-terraform/msb-pod"
	defaultExtraStorage microvm.MiB = 10 << 10
	defaultStartTimeout             = 5 * time.Minute
)

// Settings are a checked Config. They are zero for a command, which leaves each pod as the last apply asked for it.
type Settings struct {
	// image is empty for a build that is no release, unless the user names one.
	image, kvmResource string
	storageClass       *string
	extraStorage       microvm.MiB
	nodeSelector       map[string]string
	tolerations        []corev1.Toleration
	pullSecrets        []string
	startTimeout       time.Duration
}

func (s Settings) architecture() string {
	return cmp.Or(s.nodeSelector[corev1.LabelArchStable], "amd64")
}

// Check gives the settings for one version of the program. Paths in the problems start at at.
func (c Config) Check(at strict.Path, version string) (s Settings, problems strict.Problems) {
	s = Settings{
		image: c.Image, kvmResource: cmp.Or(c.KVMResource, "devices.kubevirt.io/kvm"), storageClass: c.StorageClass, extraStorage: defaultExtraStorage,
		nodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}, pullSecrets: c.PullSecrets, startTimeout: defaultStartTimeout,
	}
	// Kubernetes's own words for a fault are mostly a regular expression.
	require := func(at strict.Path, what, list string, faults []string) {
		if len(faults) > 0 {
			problems.Addf(at, "is not %s: write it as `kubectl get %s` shows it", what, list)
		}
	}
	_, err := reference.ParseNormalizedNamed(c.Image)
	if c.Image != "" && err != nil {
		problems.Addf(at.Key("image"), "is not an image reference: write it like ghcr.io/acme/msb-pod:1")
	} else if c.Image == "" && !strings.Contains(version, "+") {
		s.image = releasedImage + ":" + version
	}
	if !strings.Contains(s.kvmResource, "/") || len(validation.IsQualifiedName(s.kvmResource)) > 0 {
		problems.Addf(at.Key("kvm_resource"), "is not the name of a device resource: write it as `kubectl describe node` shows it, such as devices.kubevirt.io/kvm")
	}
	if class := c.StorageClass; class != nil && *class != "" {
		require(at.Key("storage_class"), "the name of a storage class", "storageclass", validation.IsDNS1123Subdomain(*class))
	}
	if c.ExtraStorage != nil {
		if s.extraStorage, err = microvm.ParseMiB(*c.ExtraStorage); err != nil {
			problems.Addf(at.Key("extra_storage"), "%v", err)
		} else if s.extraStorage < 1<<10 {
			problems.Addf(at.Key("extra_storage"), "is %s, which holds no image: give at least 1G", s.extraStorage)
		}
	}
	if c.StartTimeout != nil {
		if s.startTimeout, err = time.ParseDuration(*c.StartTimeout); err != nil || s.startTimeout <= 0 {
			problems.Addf(at.Key("start_timeout"), "is not a duration: write it like 90s or 15m")
		}
	}
	maps.Copy(s.nodeSelector, c.NodeSelector)
	for _, key := range slices.Sorted(maps.Keys(c.NodeSelector)) {
		require(at.Key("node_selector").Key(key), "a label", "nodes --show-labels", append(validation.IsQualifiedName(key), validation.IsValidLabelValue(c.NodeSelector[key])...))
	}
	if arch := s.architecture(); arch != "amd64" && arch != "arm64" {
		problems.Addf(at.Key("node_selector").Key(corev1.LabelArchStable), "is no architecture that msb runs on: write amd64 or arm64")
	}
	for i, name := range c.PullSecrets {
		require(at.Key("pull_secrets").Index(i), "the name of a Secret", "secrets", validation.IsDNS1123Subdomain(name))
	}
	for i, t := range c.Tolerations {
		s.tolerations = append(s.tolerations, t.check(at.Key("tolerations").Index(i), &problems))
	}
	return s, problems
}

func (t Toleration) check(at strict.Path, problems *strict.Problems) corev1.Toleration {
	if t.Operator == "" {
		if t.Operator = "Equal"; t.Value == "" {
			t.Operator = "Exists"
		}
	}
	switch {
	case t.Operator != "Equal" && t.Operator != "Exists":
		problems.Addf(at.Key("operator"), "is not an operator: write Equal or Exists")
	case t.Operator == "Exists" && t.Value != "":
		problems.Addf(at.Key("value"), "does not go with Exists: remove one of them")
	case t.Operator == "Equal" && t.Key == "":
		problems.Addf(at.Key("key"), "is missing: name the taint")
	case !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect):
		problems.Addf(at.Key("effect"), "is not an effect: write NoSchedule, PreferNoSchedule or NoExecute")
	case t.Seconds != nil && t.Effect != "NoExecute":
		problems.Addf(at.Key("toleration_seconds"), "goes only with the effect NoExecute: remove it")
	}
	checked := corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}
	if t.Seconds != nil {
		checked.TolerationSeconds = new(int64(*t.Seconds))
	}
	return checked
}
