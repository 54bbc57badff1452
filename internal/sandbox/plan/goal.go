package plan

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// OwnerLabel marks a VM with its owner. It cannot name the holder too, because msb changes a label only at a restart.
const OwnerLabel = "terraform.owner"

// Goal is a spec, with the few facts of a host that its VM depends on.
type Goal struct {
	spec.Spec
	Owner string
	// CADir is where the store keeps the certificates of policies.
	CADir string
	// Unset are the names in env_passthrough that have no value.
	Unset []string
}

// CAPath is the file of one of the policy's certificates.
func (g Goal) CAPath(certificate string) string {
	return filepath.Join(g.CADir, lexical.Key(certificate)+".pem")
}

// Machine is the part of the VM that msb cannot change later.
func (g Goal) Machine() microvm.Machine {
	p := g.Policy
	network := microvm.Network{
		Rules: p.MsbRules(), DNSServers: p.DNSServers, PrivateAnswers: len(p.InternalHosts) > 0,
		InterceptTLS: p.InterceptsTLS() || len(g.Secrets) > 0, OtherTLSPorts: p.OtherHTTPSPorts(),
		TrustHostCAs: p.TrustHostCAs, Strict: p.Mode != egress.Lax, Limits: microvm.RateLimits(p.Limits),
	}
	for _, certificate := range p.UpstreamCAs {
		network.UpstreamCAs = append(network.UpstreamCAs, g.CAPath(certificate))
	}
	return microvm.Machine{Image: g.Image, Network: network, Mounts: g.Mounts, Ports: g.Ports, DebugLog: !bool(g.Unlogged)}
}

// Settings are those of a new VM on an image with the given variables.
func (g Goal) Settings(imageEnv map[string]string, secretOptions bool) microvm.Settings {
	env := g.Environment(imageEnv)
	maps.DeleteFunc(env, func(name, _ string) bool { _, ours := g.Env[name]; return !ours })
	maps.Copy(env, g.trustEnvironment(imageEnv))
	return microvm.Settings{
		CPUs: g.CPUs, MaxCPUs: g.MaxCPUs, Memory: g.Memory, MaxMemory: g.MaxMemory, RootDisk: g.RootDisk,
		Workdir: g.Workdir, Env: env, Labels: g.labels(), Secrets: g.SecretsFor(secretOptions),
	}
}

func (g Goal) labels() map[string]string {
	return spec.Merged(g.Labels, map[string]string{OwnerLabel: g.Owner})
}

// trustEnvironment points programs at msb's certificate. Its variables count among the VM's defaults, as the image's do.
func (g Goal) trustEnvironment(imageEnv map[string]string) map[string]string {
	if !g.Machine().Network.InterceptTLS {
		return nil
	}
	env := g.Environment(imageEnv)
	return trust.Environment(func(name string) bool {
		_, set := env[name]
		return set || slices.Contains(g.Passthrough, name)
	})
}

// Passed is env_passthrough without the names that have no value, on which msb would fail.
func (g Goal) Passed() []string {
	return slices.DeleteFunc(slices.Clone(g.Passthrough), func(name string) bool { return slices.Contains(g.Unset, name) })
}

// PassthroughName is a name in env_passthrough for a message. A user may have written a value in its place.
func (g Goal) PassthroughName(name string) string {
	if strict.IsUsualName(name) || !slices.Contains(g.Unset, name) {
		return name
	}
	return "a name that looks like a value"
}

// RecordOfNew describes a VM that has just been made for the goal. msb adds variables and labels from its
// own configuration, so all that the goal did not ask for counts as a default, and not as drift.
func (g Goal) RecordOfNew(vm *microvm.Sandbox, image microvm.ImageDefaults) *VMRecord {
	inherited := func(fromImage, have, ours map[string]string, passed []string) map[string]string {
		added := maps.Clone(have)
		maps.DeleteFunc(added, func(key, _ string) bool { _, isOurs := ours[key]; return isOurs || slices.Contains(passed, key) })
		return spec.Merged(fromImage, added)
	}
	image.Env = inherited(image.Env, vm.Env, g.Env, g.Passthrough)
	image.Labels = inherited(image.Labels, vm.Labels, g.labels(), nil)
	if g.Workdir == "" {
		image.Workdir = vm.Workdir
	}
	return &VMRecord{CreatedAt: vm.CreatedAt, Defaults: image, Passthrough: g.Passthrough}
}

// RecordOfFound describes a VM that was imported, or whose record is lost. Its boot counts as another's.
func (g Goal) RecordOfFound(vm *microvm.Sandbox, image microvm.ImageDefaults) *VMRecord {
	known := &VMRecord{CreatedAt: vm.CreatedAt, Defaults: image}
	for _, name := range g.Passthrough {
		if _, passed := vm.Env[name]; passed || slices.Contains(g.Unset, name) {
			known.Passthrough = append(known.Passthrough, name)
		}
	}
	for name, value := range vm.Env {
		if trust.IsOurs(name, value) {
			known.Defaults.Env = spec.Merged(known.Defaults.Env, map[string]string{name: value})
		}
	}
	return known
}

// RecordOfBoot describes a guest that has been set up for the goal.
func (g Goal) RecordOfBoot(id string) *BootRecord {
	return &BootRecord{ID: id, Memory: g.Memory, Secrets: g.SecretRevisions(), Git: g.GitRevision(), OnStart: g.OnStart, Clones: g.Clones, Files: g.Files}
}
