package model_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mark leads every secret's value.
const mark = "s3cr3t-"

// module is a configuration. Its zero value has no resources.
type module struct {
	Sandbox, Enabled, HostWhenOff, KeepImage, KeepNothing, PreventRecreate bool
	Volume, Docker, OnStart, Pull                                          bool
	Image, Mode, Memory, RootDisk                                          string
	CPUs                                                                   int64
	Allow, Deny                                                            []string
	// Mount is a directory of the host, and ReadOnly goes with it.
	Mount    string
	ReadOnly bool
	// CloneHost is a repository of the host, and CloneGuest goes with it.
	CloneHost, CloneGuest string
	ForceDestroy          bool
	// VolumeGuest is where Volume goes, and /data if it is empty.
	VolumeGuest string
	// FromFile and Stored are the values of two secrets, and empty without them.
	FromFile, Stored string
	// Notes is the content of a file of the host's that the guest has a copy of, and empty without one.
	Notes string
	// Namesake is a secret with the name of Stored's, for no sandbox.
	Namesake bool
}

func plain() module {
	return module{Sandbox: true, Enabled: true, Image: "base:1", Mode: "a", Memory: "1G", RootDisk: "4G", CPUs: 1, Allow: []string{"a.test"}}
}

func everything() module {
	return plain().with(func(m *module) {
		m.Volume, m.Docker, m.OnStart, m.Namesake, m.FromFile, m.Stored = true, true, true, true, mark+"file", mark+"stored"
	})
}

func (m module) with(edit func(*module)) module {
	edit(&m)
	return m
}

func (m module) volumeGuest() string { return cmp.Or(m.VolumeGuest, "/data") }

func (m module) secrets() map[string]string {
	values := map[string]string{}
	for name, value := range map[string]string{"FILE": m.FromFile, "STORED": m.Stored} {
		if value != "" {
			values[name] = value
		}
	}
	return values
}

// hosts are all that a module can name, and one that it cannot.
var hosts = []string{"a.test", "b.test", "x.b.test", "file.test", "stored.test", "other.test"}

func covers(rules []string, host string) bool {
	return slices.ContainsFunc(rules, func(rule string) bool {
		return rule == host || (rule[0] == '*' && strings.HasSuffix("."+host, rule[1:]))
	})
}

func (m module) hasSecretFor(host string) bool {
	return m.secrets()[strings.ToUpper(strings.TrimSuffix(host, ".test"))] != ""
}

// reaches is the rule "closed network".
func (m module) reaches(host string, port int64) bool {
	return !covers(m.Deny, host) && (covers(m.Allow, host) || (port == 443 && m.hasSecretFor(host)))
}

func (m module) deniesASecret() bool {
	return m.Sandbox && slices.ContainsFunc(m.Deny, m.hasSecretFor)
}

func declare(address, format string, args ...any) block {
	return block{address: address, arguments: parse(fmt.Appendf(nil, format, args...))}
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// configure makes m the configuration on disk.
func (w *world) configure(m module) (blocks []block) {
	w.wanted = m
	var bindings []string
	if m.FromFile != "" {
		path := filepath.Join(w.dir, "token")
		check(os.WriteFile(path, []byte(m.FromFile+"\n"), 0o600))
		blocks = append(blocks, declare("msb_secret.file", `{"name": "FILE", "hosts": ["file.test"], "from_file": %q}`, path))
		bindings = append(bindings, "ref:msb_secret.file.binding")
	}
	if m.Namesake {
		blocks = append(blocks, declare("msb_secret.namesake", `{"name": "STORED", "hosts": ["stored.test"], "value_wo": %q}`, mark+"namesake"))
	}
	if m.Stored != "" {
		blocks = append(blocks, declare("msb_secret.stored", `{"name": "STORED", "hosts": ["stored.test"], "value_wo": %q}`, m.Stored))
		bindings = append(bindings, "ref:msb_secret.stored.binding")
	}
	if m.Volume {
		blocks = append(blocks, declare("msb_volume.data", `{"name": "data"}`))
	}
	if !m.Sandbox {
		return blocks
	}
	notes := filepath.Join(w.dir, "notes")
	if m.Notes != "" {
		check(os.WriteFile(notes, []byte(m.Notes), 0o600))
	}
	return append(blocks, declare("msb_egress_policy.dev", `{"allow": %s, "deny": %s}`, encode(m.Allow), encode(m.Deny)), declare(dev, `{
		"name": %q, "enabled": %t, "when_off": %q, "image": %q, "on_image_change": %q, "prevent_recreate": %t,
		"cpus": %d, "max_cpus": 2, "memory": %q, "max_memory": "2G", "root_disk": %q, "env": {"MODE": %q},
		"egress": "ref:msb_egress_policy.dev.policy", "secrets": %s, "volumes": %s, "docker": %s, "on_start": %s, "keep": %s, "mounts": %s,
		"clones": %s, "force_destroy": %t, "pull": %t, "files": %s}`,
		name, m.Enabled, choose(m.HostWhenOff, "host", "refuse"), m.Image, choose(m.KeepImage, "keep", "recreate"), m.PreventRecreate,
		m.CPUs, m.Memory, m.RootDisk, m.Mode, encode(bindings),
		choose(m.Volume, fmt.Sprintf(`[{"name": "ref:msb_volume.data.name", "guest": %q}]`, m.volumeGuest()), "null"), choose(m.Docker, "{}", "null"),
		choose(m.OnStart, `[{"run": "agent", "ready": "pgrep agent"}]`, "null"), choose(m.KeepNothing, "[]", "null"),
		choose(m.Mount != "", fmt.Sprintf(`[{"host": %q, "guest": "/workspace", "read_only": %t, "expose": [".git"]}]`, m.Mount, m.ReadOnly), "null"),
		choose(m.CloneHost != "", fmt.Sprintf(`[{"host": %q, "guest": %q}]`, m.CloneHost, m.CloneGuest), "null"), m.ForceDestroy, m.Pull,
		choose(m.Notes != "", fmt.Sprintf(`[{"host": %q, "guest": "~/notes"}]`, notes), "null")))
}
