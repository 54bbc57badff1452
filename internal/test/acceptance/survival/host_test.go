package survival_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// Each runs a command in a mount namespace of its own, where the directory $0 has its files but is full or read-only.
const (
	full = `cp -a "$0" "$0.was" && mount -t tmpfs -o size="$(($(du -sk "$0" | cut -f1) + 256))k" none "$0" && cp -a "$0.was/." "$0" && rm -r "$0.was" &&
		{ cat /dev/zero >"$0/filler" 2>/dev/null; exec "$@"; }`
	readOnly = `mount --bind -o ro "$0" "$0" && exec "$@"`
)

func (m *module) onBadDisk(fault, dir string, command ...string) testenv.Result {
	require.NoError(m.t, os.MkdirAll(dir, 0o700))
	args := []string{"--mount", "sh", "-c", fault, dir}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	return testenv.Run(m.t, m.Command("unshare", append(args, command...)...))
}

// edited is a module with one image applied, and a change to it waiting.
func edited(t *testing.T) *module {
	m := newModule(t)
	m.Write("file", "first")
	m.image(`aliases = ["agent:latest"]` + "\n" + `steps = [{ copy = "file", to = "/file" }]`)
	m.Apply()
	m.Write("file", strings.Repeat("second", 100_000))
	return m
}

func TestADiskThatIsFullOrReadOnly(t *testing.T) {
	t.Parallel()
	m := edited(t)
	require.NoError(t, os.RemoveAll(m.cache))
	before, apply := m.Store.Images(t), []string{testenv.Terraform(t), "apply", "-auto-approve"}
	for _, c := range []struct{ fault, dir, message string }{
		{full, m.Store.Home + "/terraform", "no space left on device. Free some space"},
		{full, m.Store.Home + "/cache", "No space left on device"},
		{readOnly, m.Store.Home + "/terraform", "read-only file system. Make that directory writable"},
		{readOnly, m.Store.Home, "(?i)read.?only"},
		{readOnly, m.cache, "set the provider's cache_dir"},
	} {
		ended := m.onBadDisk(c.fault, c.dir, apply...)
		require.Equal(t, 1, ended.Status, "%s: %s", c.dir, ended.Text())
		require.Regexp(t, c.message, ended.Text())
		require.Equal(t, before, m.Store.Images(t))
		require.Equal(t, "first", m.Store.ReadFile(t, "agent:latest", "file"))
	}

	out := testenv.Dir(t)
	testenv.WriteFiles(t, out, map[string]string{"spec.yaml": "{base: 'rootfs://" + testenv.SlimBase(t) + "', sudo: false}"})
	ended := m.onBadDisk(full, out, "sh", "-c", `"$0" build -f "$1/spec.yaml" -o "$1/image.tar" --progress quiet || ls -A "$1"`, testenv.Provider(t), out)
	require.Contains(t, ended.Stderr, "no space left on device")
	require.Equal(t, "filler\nspec.yaml\n", ended.Stdout)

	// The cache only saves time, so a full one stops nothing.
	ended = m.onBadDisk(full, m.cache, apply...)
	require.Zero(t, ended.Status, ended.Text())
	m.RequireEmptyPlan()
	require.Len(t, m.References(), 2)
}

func TestImageRecordsThatAreDamagedNewerOrGone(t *testing.T) {
	t.Parallel()
	m := edited(t)
	m.Write("file", "first")
	dir := filepath.Join(m.Store.Home, "terraform", "images")
	records, images := filesIn(t, dir), m.Store.Images(t)
	for message, change := range map[string]func(string) string{
		"is damaged":                     func(text string) string { return text[:len(text)/2] },
		"upgrade terraform-provider-msb": func(text string) string { return strings.Replace(text, `"version": 1`, `"version": 2`, 1) },
	} {
		changed := map[string]string{}
		for name, text := range records {
			changed[name] = change(text)
		}
		testenv.WriteFiles(t, dir, changed)
		require.Contains(t, m.Fail("destroy", "-auto-approve"), message)
		require.Contains(t, m.CLI("prune", "--all").Stderr, message)
		require.Equal(t, images, m.Store.Images(t))
		require.Equal(t, changed, filesIn(t, dir))
	}
	require.NoError(t, os.RemoveAll(dir))
	require.Contains(t, m.Apply(), "0 added, 0 changed, 0 destroyed")
	require.Contains(t, m.Run("destroy", "-auto-approve"), "was left in msb")
	require.Equal(t, images, m.Store.Images(t))
}

func TestAnMsbThatHangsOrCannotRemove(t *testing.T) {
	t.Parallel()
	m := edited(t)
	m.Write("file", "first")
	m.image(`aliases = ["agent:latest"]` + "\n" + `steps = [{ copy = "file", to = "/file" }]` + "\n" + `timeouts { read = "3s" }`)
	m.Apply()
	before := m.Store.Images(t)
	wrap := func(fragment string) { m.Env = append(m.Env, m.Store.Behind(t, fragment).Env()...) }
	wrap(`[ "$1" = images ] && exec sleep 3600`)
	require.Contains(t, m.Fail("plan"), "it took longer than 3s: raise read")
	m.image(`aliases = ["agent:latest"]` + "\n" + `steps = [{ copy = "file", to = "/file" }]`)
	wrap("")
	m.Run("apply", "-auto-approve", "-refresh=false")

	wrap(`[ "$1 $2" = "image rm" ] && kill -KILL $$`)
	require.Contains(t, m.Fail("destroy", "-auto-approve"), "`msb image rm`")
	require.Equal(t, before, m.Store.Images(t))
	wrap("")
	m.Run("destroy", "-auto-approve")
	require.Empty(t, m.References())
}

// cable is a socket that leads to BuildKit until it is cut or falls silent.
type cable struct {
	address     string
	mu          sync.Mutex
	listener    net.Listener
	connections []net.Conn
	silent      sync.RWMutex
}

func newCable(t *testing.T) *cable {
	socket := filepath.Join(testenv.Dir(t), "cable.sock")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	c, target := &cable{address: "unix://" + socket, listener: listener}, strings.TrimPrefix(testenv.BuildKit(t), "unix://")
	t.Cleanup(c.cut)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("unix", target); err == nil {
				c.mu.Lock()
				c.connections = append(c.connections, near, far)
				c.mu.Unlock()
				go func() { _, _ = io.Copy(far, near) }()
				go func() { _, _ = io.Copy(unlessSilent{c, near}, far) }()
			}
		}
	}()
	return c
}

type unlessSilent struct {
	cable *cable
	to    io.Writer
}

func (u unlessSilent) Write(p []byte) (int, error) {
	u.cable.silent.RLock()
	defer u.cable.silent.RUnlock()
	return u.to.Write(p)
}

func (c *cable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.listener.Close()
	for _, connection := range c.connections {
		_ = connection.Close()
	}
}

func TestABuilderThatGoesAwayInMidBuild(t *testing.T) {
	t.Parallel()
	for cause, fail := range map[string]func(*cable){"went away during the build": (*cable).cut, "no answer in 10s": func(c *cable) { c.silent.Lock() }} {
		store, line := testenv.NewMsb(t, testenv.MsbVersions[0]), newCable(t)
		step, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer step.Close()
		go func() {
			if _, err := step.Accept(); err == nil {
				fail(line)
			}
		}()
		door, err := host.Open(host.Local(), host.Settings{MsbPath: store.Binary, MsbHome: store.Home})
		require.NoError(t, err)
		images, err := image.New(image.Options{Host: door.Host, Store: store.Home, BuildKitAddress: line.address, CacheDir: testenv.Dir(t)})
		require.NoError(t, err)
		if strings.HasPrefix(cause, "no answer") {
			images.Finder.Timeout = 10 * time.Second
		}
		source := image.NewSource(spec.Image{Base: "rootfs://" + testenv.SlimBase(t), Sudo: new(false), Steps: []spec.Step{
			{Run: fmt.Sprintf("exec 3<>/dev/tcp/%s; sleep 3600", strings.Replace(step.Addr().String(), ":", "/", 1))},
		}}, &strict.Document{}, testenv.Dir(t))
		plan, err := images.Plan(t.Context(), source, image.ResolvedBase{})
		require.NoError(t, err)
		_, err = images.Apply(t.Context(), plan, image.Target{Name: "agent", Holder: host.Ref{Claim: host.CommandLineClaim("test", "agent")}})
		require.ErrorContains(t, err, cause)
		require.Empty(t, store.Images(t))
	}
}
