package spec

import (
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// maxCommandLine leaves room for the environment in the 1 MiB that macOS allows a command.
const maxCommandLine = 768 << 10

// counts comes first, because later checks compare each item of a list with all the others.
func (k *Checker) counts(c Config) {
	for _, list := range []struct {
		at          strict.Path
		count, most int
	}{
		{"secrets", len(c.Secrets), 100}, {"keep", len(c.Keep), 100}, {"clones", len(c.Clones), 100}, {"files", len(c.Files), 100}, {"mounts", len(c.Mounts), 100}, {"volumes", len(c.Volumes), 100}, {"on_start", len(c.OnStart), 100},
		{"passthrough_hosts", len(c.PassthroughHosts), 200}, {"ports", len(c.Ports), 1000}, {"labels", len(c.Labels), 1000}, {"env", len(c.Env), 2000}, {"env_passthrough", len(c.EnvPassthrough), 2000},
	} {
		if list.count > list.most {
			k.Addf(list.at, "has %d entries, and the limit is %d: remove some, or divide them among several sandboxes", list.count, list.most)
		}
	}
}

// Totals refuses a sandbox that is too large for msb's command line. An apply would find that out only
// after it had removed the old VM.
func (k *Checker) Totals(s Spec) {
	const perFlag, perPath = 32, 256
	var total, largest int
	var culprit strict.Path
	add := func(at strict.Path, bytes int) {
		if total += bytes; bytes > largest {
			largest, culprit = bytes, at
		}
	}
	pairs := func(values map[string]string) (bytes int) {
		for key, value := range values {
			bytes += perFlag + len(key) + len(value)
		}
		return bytes
	}
	texts := func(values []string) (bytes int) {
		for _, value := range values {
			bytes += perFlag + len(value)
		}
		return bytes
	}
	add("env", pairs(s.Env))
	add("labels", pairs(s.Labels))
	add("env_passthrough", texts(s.Passthrough))
	add("egress", texts(s.Policy.MsbRules())+perPath*len(s.Policy.UpstreamCAs))
	add("workdir", len(s.Workdir))
	add("ports", 3*perFlag*len(s.Ports))
	var mounts, secrets int
	for _, mount := range s.Mounts {
		mounts += perPath + len(mount.Host) + len(mount.Guest)
	}
	for _, use := range s.SecretsFor(true) {
		flag := len(strings.Join(use.Hosts, ",") + strings.Join(use.Passthrough, ",passthrough="))
		if secrets += 2*perFlag + len(use.Name) + flag; flag > maxArgument && !k.Touch("secrets") {
			k.Addf("secrets", "have more hosts between them than msb can be told of: cover several with one wildcard")
		}
	}
	add("mounts", mounts)
	add("secrets", secrets)
	if total > maxCommandLine && !k.Touch(culprit) {
		k.Addf(culprit, "takes %d KiB of the %d KiB that describe this sandbox to msb, and the limit is %d KiB: shorten it, or put large values in a mounted file",
			largest>>10, total>>10, maxCommandLine>>10)
	}
}
