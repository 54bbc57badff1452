package spec

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// ofTheTerminal are the variables that msb may read, and whose values do it no harm.
var ofTheTerminal = lexical.Pattern(`^(TERM|COLORTERM|TZ|LANG|LANGUAGE|LC_.*|NO_COLOR|CLICOLOR.*)$`)

// CheckOffCluster adds what works only on a cluster.
func (c Config) CheckOffCluster(k *Checker) {
	for i, binding := range c.Secrets {
		if use, _ := binding.Use(); use.Kubernetes != "" {
			k.Addf(strict.Path("secrets").Index(i).Key("name"),
				"%s has from_kubernetes, and this sandbox is not on a cluster: give it a kubernetes:// host, or use from_file with on_host = true", binding.Name)
		}
	}
}

// CheckCluster adds what cannot work on a cluster.
func (c Config) CheckCluster(k *Checker, s Spec) {
	for i := range c.Mounts {
		k.Addf(strict.Path("mounts").Index(i), "cannot work on a cluster, where a pod mounts nothing of its node: use clones for a repository, and files for anything else")
	}
	for i := range c.Volumes {
		k.Addf(strict.Path("volumes").Index(i), "%s", NoVolumes)
	}
	for i, port := range c.Ports {
		if at := strict.Path("ports").Index(i); k.Known(at, "address") && !slices.Contains([]string{"0.0.0.0", "::"}, valueOr(port.Address, "")) {
			k.Addf(at, `would listen inside the sandbox's pod, where nothing reaches it: use msbtf forward, or set address = "0.0.0.0" to open it to the cluster`)
		} else if valueOr(port.Host, port.Guest) == ProbePort {
			k.Addf(at, "has the port %d, on which the pod answers its probes: give host another port", ProbePort)
		}
	}
	if s.Policy.OpensHost() {
		k.Addf("egress", "has the rule host, which on a cluster leads only to the sandbox's own pod: name the service in internal_hosts, or allow its address")
	}
	c.checkWithoutCaller(k, "is renewed between applies, and a pod cannot read its source here once Terraform has gone. Keep it fresh in a Secret of your own, and use from_kubernetes")
}

// ProbePort is where a sandbox's pod answers the kubelet.
const ProbePort = 61080

// NoVolumes follows a volume on a cluster.
const NoVolumes = "cannot work on a cluster, where each sandbox has one volume claim to itself: raise the sandbox's root_disk, and name in keep the paths that must outlive an image"

// KubernetesKeys are those that the sandbox's pod must have, in order.
func (s Spec) KubernetesKeys() (keys []secret.KubernetesKey) {
	for _, binding := range s.Secrets {
		if use, _ := binding.Use(); use.Kubernetes != "" {
			keys = append(keys, use.Kubernetes)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// CheckFar adds what cannot work for a sandbox on a machine that ssh leads to.
func (c Config) CheckFar(k *Checker) {
	c.CheckOffCluster(k)
	for i, mount := range c.Mounts {
		if mount.Host != "" && !lexical.IsAnchored(mount.Host) {
			k.Addf(strict.Path("mounts").Index(i).Key("host"),
				"is a relative path, and a mount is a path on the sandbox's host: start it with / or ~/. For what is on this machine, use clones or files")
		}
	}
	c.checkWithoutCaller(k, secret.RenewsElsewhere)
}

// checkWithoutCaller adds what works only where Terraform runs. renews follows the name of a secret that is renewed from there.
func (c Config) checkWithoutCaller(k *Checker, renews string) {
	for i, binding := range c.Secrets {
		if use, _ := binding.Use(); use.NeedsCaller {
			k.Addf(strict.Path("secrets").Index(i).Key("name"), "%s %s", binding.Name, renews)
		}
	}
	for i, name := range c.EnvPassthrough {
		if secret.SteersMsb(name) && !ofTheTerminal().MatchString(name) {
			k.Addf(strict.Path("env_passthrough").Index(i), "%s would change how msb itself runs on the sandbox's host: give its value in env", name)
		}
	}
}
