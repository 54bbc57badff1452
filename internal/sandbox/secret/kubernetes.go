package secret

import (
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// KubernetesDir is where a sandbox's pod has the keys that it is given.
const KubernetesDir = "/run/secrets/msbtf/"

// KubernetesConfig is one key of a Kubernetes Secret.
type KubernetesConfig struct {
	Name string `yaml:"name" doc:"The Secret, in the namespace of the sandbox. Required."`
	Key  string `yaml:"key" doc:"The key in it that has the value. Required."`
}

// KubernetesKey is SECRET/KEY, which is also the path of its file below KubernetesDir.
type KubernetesKey string

// Parts are the Secret's name and the key.
func (k KubernetesKey) Parts() (name, key string) {
	name, key, _ = strings.Cut(string(k), "/")
	return name, key
}

// Reference gives both parts in one.
func (c KubernetesConfig) Reference() KubernetesKey { return KubernetesKey(c.Name + "/" + c.Key) }

var (
	kubernetesName = lexical.Pattern(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	kubernetesKey  = lexical.Pattern(`^\.?[\w-][\w.-]{0,251}$`)
)

// check quotes neither part, because a user may have written the value there.
func (k KubernetesKey) check(problems *strict.Problems) {
	name, key := k.Parts()
	if !kubernetesName().MatchString(name) {
		problems.Addf("from_kubernetes.name", "is not the name of a Secret: use lower-case letters, digits, - and ., with no namespace")
	} else if !kubernetesKey().MatchString(key) {
		problems.Addf("from_kubernetes.key", "is not a key of a Secret: use letters, digits, -, _ and .")
	}
}

// Kubernetes is empty unless the source is a key of a Kubernetes Secret.
func (s Source) Kubernetes() KubernetesKey {
	if key, is := strings.CutPrefix(s.File, KubernetesDir); is && s.OnHost {
		return KubernetesKey(key)
	}
	return ""
}
