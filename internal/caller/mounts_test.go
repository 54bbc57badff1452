package caller

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func TestBadConfigurations(t *testing.T) {
	m, home := newHost(t, "mkdir src other a:b; echo v >src/token; mkfifo pipe; ln -s ../other src/link; ln -s src/link indirect")
	t.Setenv("REAL", "v")
	fromEnv := newSecret(t, m, secret.Source{Env: "REAL"}).Revision
	fromFile := newSecret(t, m, secret.Source{File: home + "/src/token"}).Revision
	for wanted, c := range map[string]spec.Config{
		"when_off: must be":                          {WhenOff: new("Host")},
		"cpus: must be from 1":                       {CPUs: new(0)},
		"max_cpus: is less than cpus":                {CPUs: new(4), MaxCPUs: new(2)},
		`memory: "lots" is not a size`:               {Memory: new("lots")},
		"memory: 4M is too small":                    {Memory: new("4")},
		"more than max_memory":                       {MaxMemory: new("512M")},
		"workdir: \"src\" is not an absolute":        {Workdir: new("src")},
		"env.MSB_HOME: MSB_HOME starts with MSB_":    {Env: map[string]string{"MSB_HOME": "x"}},
		"env.A: holds a NUL":                         {Env: map[string]string{"A": "\x00"}},
		"env.A: A is also set by secrets":            {Env: map[string]string{"A": "x"}, Secrets: []secret.Binding{bind("A", someRevision)}},
		"SESSION_CONFIG is also set by session":      {Env: map[string]string{"SESSION_CONFIG": "x"}, Session: &session.Config{}},
		"env_passthrough[0]: holds a value":          {EnvPassthrough: []string{"A=b"}},
		"REAL holds the value of the secret A":       {EnvPassthrough: []string{"REAL"}, Secrets: []secret.Binding{bind("A", fromEnv)}},
		"src/token, the value of the secret A":       {Mounts: []spec.MountConfig{{Host: "~/src", ReadOnly: true}}, Secrets: []secret.Binding{bind("A", fromFile)}},
		"one of TOKEN_2 and TOKEN starts":            {Secrets: []secret.Binding{bind("TOKEN", someRevision), bind("TOKEN_2", someRevision)}},
		"labels.terraform.owner: has a reserved":     {Labels: map[string]string{"terraform.owner": "x"}},
		"which holds secrets":                        {Mounts: []spec.MountConfig{{Host: "~"}}},
		"mounts[0].host: is required":                {Mounts: []spec.MountConfig{{}}},
		"msb cannot mount such a path":               {Mounts: []spec.MountConfig{{Host: "~/a:b", Guest: new("/w")}}},
		`"/w:rw" holds a colon`:                      {Mounts: []spec.MountConfig{{Host: "~/src", Guest: new("/w:rw")}}},
		"a socket, a pipe or a device":               {Mounts: []spec.MountConfig{{Host: "~/pipe"}}},
		"/proc/x is the guest's own":                 {Mounts: []spec.MountConfig{{Host: "~/src", Guest: new("/w/../proc/x")}}},
		"lies below the file":                        {Mounts: []spec.MountConfig{{Host: "~/src/token", Guest: new("/f")}, {Host: "~/other", Guest: new("/f/g")}}},
		"src/link, which the guest can repoint":      {Mounts: []spec.MountConfig{{Host: "~/src"}, {Host: "~/indirect"}}},
		"other is also the target of mounts[0]":      {Mounts: []spec.MountConfig{{Host: "~/other"}, {Host: "~/indirect"}}},
		"is also the target of docker":               {Docker: &spec.DockerConfig{}, Volumes: []spec.VolumeConfig{{Name: "v", Guest: "/var/lib/docker"}}},
		"ports[0].guest: must be from 1 to 65535":    {Ports: []spec.PortConfig{{Guest: 70000}}},
		"port 80 is published twice":                 {Ports: []spec.PortConfig{{Guest: 80}, {Guest: 81, Host: new(80), Address: new("0.0.0.0")}}},
		"on_start[0].run: is empty":                  {OnStart: []spec.StartConfig{{}}},
		"git.name: cannot stand":                     {Git: &spec.GitConfig{Name: new("a\nb")}},
		"passthrough_hosts[0]:":                      {PassthroughHosts: []string{"a.test:443"}},
		"on_start[0].name:":                          {OnStart: []spec.StartConfig{{Run: "x", Name: new("../x")}}},
		"on_start[0].timeout: \"5\" is not a time":   {OnStart: []spec.StartConfig{{Run: "x", Ready: new("y"), Timeout: new("5")}}},
		"image: \"./rootfs\" is not an image":        {Image: "./rootfs"},
		"image: \"--replace\" is not an image":       {Image: "--replace"},
		"name: \"-x\" is not a name that msb accept": {Name: "-x"},
	} {
		c.Name, c.Image = cmp.Or(c.Name, "dev"), cmp.Or(c.Image, "a:1")
		_, _, problems := m.Resolve(c, "me")
		assert.ErrorContains(t, problems.Err(), wanted)
	}
}

func TestCheckouts(t *testing.T) {
	m, home := newHost(t, `git init -q repo; git -C repo commit -q --allow-empty -m x; git -C repo worktree add -q ../tree; git -C repo worktree add -q ../tree2
		ln -s repo alias; mkdir forged linked linked/.git; cp tree/.git forged/.git; ln -s ../../repo linked/.git/hooks`)
	common := microvm.Mount{Host: home + "/repo/.git", Guest: home + "/repo/.git"}
	hooks := microvm.Mount{Host: common.Host + "/hooks", Guest: common.Guest + "/hooks", ReadOnly: true}
	at := func(dir, guest string) microvm.Mount {
		return microvm.Mount{Host: home + dir, Guest: cmp.Or(guest, home+dir)}
	}
	readOnly := func(mount microvm.Mount) microvm.Mount { mount.ReadOnly = true; return mount }
	for name, c := range map[string]struct {
		mounts  []spec.MountConfig
		wanted  []microvm.Mount
		warning string
	}{
		"a repository, through a link": {[]spec.MountConfig{{Host: "~/alias"}}, []microvm.Mount{at("/repo", ""), hooks}, ""},
		"writable hooks":               {[]spec.MountConfig{{Host: "~/repo", WritableHooks: true}}, []microvm.Mount{at("/repo", "")}, ""},
		"a worktree":                   {[]spec.MountConfig{{Host: "~/tree", Guest: new("/w")}}, []microvm.Mount{at("/tree", "/w"), common, hooks}, ""},
		"a read-only worktree":         {[]spec.MountConfig{{Host: "~/tree", ReadOnly: true}}, []microvm.Mount{readOnly(at("/tree", "")), readOnly(common)}, ""},
		"a worktree beside its origin": {[]spec.MountConfig{{Host: "~/tree"}, {Host: "~/repo"}}, []microvm.Mount{at("/tree", ""), at("/repo", ""), hooks}, ""},
		"two worktrees": {[]spec.MountConfig{{Host: "~/tree", ReadOnly: true}, {Host: "~/tree2"}},
			[]microvm.Mount{readOnly(at("/tree", "")), at("/tree2", ""), common, hooks}, ""},
		"a .git that a guest pointed at another repository": {[]spec.MountConfig{{Host: "~/forged"}}, []microvm.Mount{at("/forged", "")}, "not a worktree that its repository lists"},
		"hooks that a guest pointed at another directory":   {[]spec.MountConfig{{Host: "~/linked"}}, []microvm.Mount{at("/linked", "")}, "not a plain directory"},
	} {
		for i := range c.mounts {
			c.mounts[i].Expose = []string{".git"}
		}
		s, warnings, problems := m.Resolve(spec.Config{Name: "dev", Image: "a:1", Mounts: c.mounts}, "me")
		require.Empty(t, problems, name)
		assert.ElementsMatch(t, c.wanted, s.Mounts, name)
		if assert.Equal(t, c.warning != "", len(warnings) > 0, name) && c.warning != "" {
			assert.Contains(t, warnings[0], c.warning)
		}
	}
}
