package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// SSHClient is the system's ssh, with a key and a configuration of the test's own.
type SSHClient struct {
	t   testing.TB
	dir string
	// network is the process that holds the client's network namespace, and zero for that of the test.
	network int
	hosts   int
}

// NewSSHClient has a network of its own, to which each of its hosts is joined by a cable. It needs root.
func NewSSHClient(t testing.TB) *SSHClient {
	t.Helper()
	Tool(t, "sshd")
	return newSSHClient(t, holdNamespaces(t, "--net"))
}

// NewLoopbackSSHClient shares the test's network, and so do its hosts.
func NewLoopbackSSHClient(t testing.TB) *SSHClient { return newSSHClient(t, 0) }

func newSSHClient(t testing.TB, network int) *SSHClient {
	t.Helper()
	c := &SSHClient{t: t, dir: Dir(t), network: network}
	ssh, err := exec.LookPath("ssh")
	require.NoError(t, err)
	if network != 0 {
		ssh = fmt.Sprintf("nsenter --net --target=%d %s", network, ssh)
	}
	WriteFiles(t, c.dir, map[string]string{
		"ssh.txt": fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", ssh, c.dir),
		"config":  fmt.Sprintf("IdentityFile %s/key\nIdentityAgent none\nUserKnownHostsFile %[1]s/known_hosts\nGlobalKnownHostsFile /dev/null\n", c.dir),
	})
	script(t, 0, `cd "$1" && install -D ssh.txt bin/ssh && ssh-keygen -q -t ed25519 -N '' -f key`, c.dir)
	return c
}

// Env makes it the ssh of a workspace.
func (c *SSHClient) Env() []string {
	return []string{"PATH=" + filepath.Join(c.dir, "bin") + ":" + os.Getenv("PATH")}
}

// Program is the path of this ssh.
func (c *SSHClient) Program() string { return filepath.Join(c.dir, "bin", "ssh") }

// Configure adds to its configuration.
func (c *SSHClient) Configure(format string, args ...any) {
	WriteFiles(c.t, c.dir, map[string]string{"config": ReadFile(c.t, filepath.Join(c.dir, "config")) + fmt.Sprintf(format, args...) + "\n"})
}

// SSHHost is another machine with a real sshd. It has a name and users of its own, and sees none of the other directories that this process has from Dir.
type SSHHost struct {
	t testing.TB
	// Name is as the client knows it, and Listens is the address and port of its sshd.
	Name, Listens string
	// Home is that of its user, and Store is the usual one there. Both have the same path for the test.
	Home  string
	Store Msb
	// holder is the process that holds its namespaces.
	holder int
}

// NewHost starts a host. Its msb cannot boot a VM.
func (c *SSHClient) NewHost(name string) *SSHHost {
	t := c.t
	t.Helper()
	c.hosts++
	h := &SSHHost{t: t, Name: name, Home: Dir(t)}
	h.Store = Msb{Binary: NewMsb(t, MsbVersions[0]).Binary, Home: filepath.Join(h.Home, ".microsandbox")}
	if c.network != 0 {
		h.holder, h.Listens = holdNamespaces(t, "--mount", "--uts", "--net"), fmt.Sprintf("192.0.2.%d:22", 4*c.hosts+2)
		script(t, c.network, `ip link add "$1" type veth peer name cable netns "$2" && ip addr add "192.0.2.$3/30" dev "$1" && ip link set "$1" up`,
			fmt.Sprint("to", c.hosts), strconv.Itoa(h.holder), strconv.Itoa(4*c.hosts+1))
		h.Sh(`ip addr add "${1%:*}/30" dev cable && ip link set cable up && ip link set lo up`, h.Listens)
	} else {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		h.holder, h.Listens = holdNamespaces(t, "--mount", "--uts"), free.Addr().String()
		require.NoError(t, free.Close())
	}
	h.SetMsb(h.Store.Bootless(t))
	h.SetShell("/bin/bash")
	WriteFiles(t, h.Home, map[string]string{".ssh/authorized_keys": ReadFile(t, filepath.Join(c.dir, "key.pub")), "banner": ""})
	h.Sh(`hostname "$1" && mount --bind "$2/passwd" /etc/passwd && mount -t tmpfs tmpfs /run && mkdir -m 755 /run/sshd`, name, h.Home)
	h.Sh(`mkdir /run/home && mount --bind "$1" /run/home && mount -t tmpfs tmpfs "$2" && mkdir "$1" && mount --bind /run/home "$1"`, h.Home, shared.dir)
	if c.network != 0 {
		// A plan finds a hypervisor there whatever this machine has, and nothing can boot with it.
		h.Sh(`mkdir /run/dev && mount --rbind /dev /run/dev && mount -t tmpfs tmpfs /dev && ln -s /run/dev/* /dev/ && ln -sf null /dev/kvm`)
	}
	h.NewKey()
	address, port, _ := net.SplitHostPort(h.Listens)
	c.Configure("Host %s\n  HostName %s\n  Port %s\n  HostKeyAlias %[1]s", name, address, port)
	script(t, 0, `echo "$1 $(cat "$2/host_key.pub")" >>"$3/known_hosts"`, name, h.Home, c.dir)
	h.start()
	return h
}

func (h *SSHHost) start() {
	root := Tool(h.t, "sshd")
	config := fmt.Sprintf("ListenAddress %s\nHostKey %s/host_key\nBanner %[2]s/banner\nPidFile none\nStrictModes no\nUsePAM no\nPermitRootLogin prohibit-password\n", h.Listens, h.Home)
	for option, program := range map[string]string{"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"} {
		// OpenSSH has had these since 9.8 and 10.0.
		if found, _ := filepath.Glob(filepath.Join(root, "usr/lib/openssh", program)); found != nil {
			config += option + " " + found[0] + "\n"
		}
	}
	if options := os.Getenv("MSB_KRUN_KERNEL_CMDLINE"); options != "" {
		config += fmt.Sprintf("SetEnv %q GOGC=800\n", "MSB_KRUN_KERNEL_CMDLINE="+options)
	}
	WriteFiles(h.t, h.Home, map[string]string{"sshd_config": config, "sshd.log": ""})
	sshd := inside(h.holder, filepath.Join(root, "usr/sbin/sshd"), "-D", "-f", h.Home+"/sshd_config", "-E", h.Home+"/sshd.log")
	require.NoError(h.t, sshd.Start())
	h.t.Cleanup(func() {
		// A login outlives sshd itself.
		for _, p := range ProcessesWith("HOME=" + h.Home) {
			_ = syscall.Kill(p.ID, syscall.SIGKILL)
		}
		_, _ = sshd.Process.Kill(), sshd.Wait()
	})
	require.EventuallyWithT(h.t, func(t *assert.CollectT) { assert.Contains(t, h.Log(), "Server listening") }, time.Minute, 20*time.Millisecond)
}

// Address is a value for host.
func (h *SSHHost) Address() string { return "ssh://root@" + h.Name }

// Log is that of its sshd.
func (h *SSHHost) Log() string { return ReadFile(h.t, h.Home+"/sshd.log") }

// Logins counts the connections so far.
func (h *SSHHost) Logins() int { return strings.Count(h.Log(), "Accepted publickey") }

// Received counts the bytes that have come over its cable.
func (h *SSHHost) Received() int {
	bytes, err := strconv.Atoi(strings.TrimSpace(h.Sh(`awk '$1 == "cable:" { print $2 }' /proc/net/dev`)))
	require.NoError(h.t, err)
	return bytes
}

// Sh runs a script on the host, which must succeed.
func (h *SSHHost) Sh(text string, args ...string) string {
	h.t.Helper()
	return script(h.t, h.holder, text, args...)
}

// SetMsb installs the program of a store where msb's own installer would.
func (h *SSHHost) SetMsb(store Msb) {
	if store.Binary == h.Store.Binary {
		store = store.Behind(h.t, "")
	}
	script(h.t, 0, `install -D "$1" "$2/.local/bin/msb"`, store.Binary, h.Home)
}

// SetShell chooses the login shell.
func (h *SSHHost) SetShell(shell string) {
	WriteFiles(h.t, h.Home, map[string]string{"passwd": fmt.Sprintf("root::0:0::%s:%s\nsshd::100:65534::/run/sshd:/usr/sbin/nologin\n", h.Home, shell)})
}

// NewKey gives it another host key, which sshd reads for each connection.
func (h *SSHHost) NewKey() {
	h.Sh(`rm -f "$1/host_key" && ssh-keygen -q -t ed25519 -N '' -f "$1/host_key"`, h.Home)
}

// Partition drops every packet to and from the host, or with reset answers each as a machine whose sshd is down.
func (h *SSHHost) Partition(reset bool) (heal func()) {
	rules := "chain in { type filter hook input priority 0; iifname cable drop; }; chain out { type filter hook output priority 0; oifname cable drop; }"
	if reset {
		rules = "chain in { type filter hook input priority 0; tcp dport 22 reject with tcp reset; }"
	}
	h.Sh(`echo "table ip partition { $1; }" | nft -f -`, rules)
	return func() { h.Sh("nft delete table ip partition") }
}
