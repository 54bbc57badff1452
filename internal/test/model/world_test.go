// Package model_test runs the real provider in this process, between a small Terraform and a
// simulated msb, and checks the rules of a sandbox after every step. Its clock is synctest's, so
// every time limit is the product's own. MSB_SOAK=1 selects the long runs.
package model_test

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const (
	owner = "me"
	name  = "dev"
	dev   = "msb_sandbox.dev"
	// guestMark is what the program at standIn prints. Only the shell's last step runs that.
	guestMark = "this would run in the guest"
)

var (
	soak    = testenv.Soak()
	schemas = must(provider.New("test", host.Local()).Server().GetProviderSchema(context.Background(), &tfprotov6.GetProviderSchemaRequest{}))

	scratch, standIn string
)

func TestMain(m *testing.M) {
	// Each record is synced to its disk, which in memory costs nothing.
	dir, err := os.MkdirTemp("/dev/shm", "model")
	if err != nil {
		dir = must(os.MkdirTemp("", "model"))
	}
	programs := must(os.MkdirTemp("", "model"))
	scratch, standIn = must(filepath.EvalSymlinks(dir)), filepath.Join(programs, "msb")
	check(os.WriteFile(standIn, []byte("#!/bin/sh\necho '"+guestMark+"' >&2\n"), 0o700))
	// The goroutines that serve signals must not start under synctest.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	signal.Stop(signals)
	debug.SetGCPercent(800)
	status := m.Run()
	check(os.RemoveAll(dir))
	check(os.RemoveAll(programs))
	os.Exit(status)
}

func count(quick, long int) int {
	if soak {
		return long
	}
	return quick
}

// world is one host, with one Terraform workspace.
type world struct {
	t        *testing.T
	ctx      context.Context
	dir      string
	log      bytes.Buffer
	msb      store
	provider *provider.Provider
	server   tfprotov6.ProviderServer
	// owner and takeOver are the provider's settings.
	owner    string
	takeOver bool
	// answer takes each run of msb.
	answer msb.RunnerFunc
	// hostBoot names the host's boot, and summon takes each call for the monitor. Most tests run no monitor.
	hostBoot string
	summon   func(context.Context, daemon.Summons) error

	state                  map[string]instance
	warnings, planWarnings string
	// removeLast is one of the two orders that Terraform takes for a resource that leaves the configuration.
	removeLast bool
	// dropResults kills Terraform after the provider has answered, and before the state is saved.
	dropResults bool
	// replan plans each change again before it is applied, even if nothing was unknown.
	replan bool

	applying bool
	fault    fault
	// points counts the calls and writes of this apply.
	points int
	// changes counts those of them that changed the host, a half-done one as one and any other as two.
	changes int
	// finished counts the resources that it is done with.
	finished int
	// corpse is the host at the moment of a kill. What the provider does after that is undone.
	corpse *snapshot

	// link is nil unless the store is on another machine.
	link *link
	// borrows means that only the sandbox is there, and the provider's own host is this machine.
	borrows bool

	wanted    module
	operation *operation
	verdict   verdict
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, dir: must(os.MkdirTemp(scratch, "a folder ")), state: map[string]instance{}, owner: owner}
		w.msb = store{Home: filepath.Join(w.dir, "msb"), Machines: map[string]*machine{}, Volumes: map[string]listedVolume{}, Images: map[string]string{}}
		w.hostBoot, w.summon = "first", func(context.Context, daemon.Summons) error { return nil }
		w.provider = provider.New("test", w.system())
		if far {
			w.moveAway()
		}
		w.ctx, w.server, w.answer = tflogtest.RootLogger(t.Context(), &w.log), w.provider.Server(), w.call
		check(os.Mkdir(w.msb.Home, 0o700))
		t.Cleanup(func() { check(os.RemoveAll(w.dir)) })
		defer w.link.hangUp()
		test(w)
	})
}

// system gives the provider the world as its runner and as its file system. The program that it
// copies is a small one, because its own would take most of the test's time.
func (w *world) system() host.System {
	return host.System{
		System: msb.System{Runner: msb.RunnerFunc(w.run), Files: w, Executable: func() (string, error) { return standIn, nil }},
		BootID: w.hostBoot, Summon: w.summon,
	}
}

func (w *world) run(ctx context.Context, cmd *exec.Cmd) (int, error) { return w.answer(ctx, cmd) }

func (w *world) Write(path string, data []byte, mode fs.FileMode) error {
	return w.write(path, func() error { return hostfile.OS{}.Write(path, data, mode) })
}

func (w *world) Remove(path string) error {
	return w.write(path, func() error { return hostfile.OS{}.Remove(path) })
}

func (w *world) records(parts ...string) string {
	return filepath.Join(append([]string{w.msb.Home, "terraform"}, parts...)...)
}

type file struct {
	path    string
	mode    fs.FileMode
	content []byte // or a link's target, or the head of a disk
	size    int64
}

func (f file) create() {
	switch {
	case f.mode.IsDir():
		check(os.Mkdir(f.path, f.mode.Perm()))
	case f.mode.IsRegular():
		if check(os.WriteFile(f.path, f.content, f.mode)); isDisk(f.path) {
			check(os.Truncate(f.path, f.size))
		}
	default:
		check(os.Symlink(string(f.content), f.path))
	}
}

func (w *world) files() (files []file) {
	check(filepath.Walk(w.msb.Home, func(path string, info fs.FileInfo, err error) error {
		check(err)
		f := file{path: path, mode: info.Mode(), size: info.Size()}
		switch {
		case isDisk(path):
			f.content = readHead(path)
		case f.mode.IsRegular():
			f.content = must(os.ReadFile(path))
		case !f.mode.IsDir():
			f.content = []byte(must(os.Readlink(path)))
		}
		files = append(files, f)
		return nil
	}))
	return files
}

type snapshot struct {
	files   []file
	msb     store
	state   map[string]instance
	verdict verdict
}

func (w *world) snapshot() snapshot {
	return snapshot{w.files(), clone(w.msb), maps.Clone(w.state), w.verdict}
}

func (w *world) restoreHost(s snapshot) {
	check(os.RemoveAll(w.msb.Home))
	for _, f := range s.files {
		f.create()
	}
	w.msb = clone(s.msb)
}

func (w *world) restore(s snapshot) {
	w.restoreHost(s)
	w.state, w.verdict = maps.Clone(s.state), s.verdict
}

// skipIfShort leaves a trial that takes seconds to make test.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}
