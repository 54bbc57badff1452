//go:build bench

package bench_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/docker/go-units"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const roundTrip = 50 * time.Millisecond

// distantHost is a real sshd behind a relay that delays and counts what passes.
func distantHost(t *testing.T, ssh *testenv.SSHClient, name string) (h *testenv.SSHHost, address string, moved *byteCount) {
	h, moved = ssh.NewHost(name), &byteCount{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				// TCP's own handshake takes one round trip.
				time.Sleep(roundTrip)
				if server, err := net.Dial("tcp", h.Listens); err == nil {
					go delay(client, io.TeeReader(server, moved))
					delay(server, io.TeeReader(client, moved))
				}
			}()
		}
	}()
	return h, fmt.Sprintf("%s:%d", h.Address(), listener.Addr().(*net.TCPAddr).Port), moved
}

func delay(to net.Conn, from io.Reader) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underWay := make(chan packet, 4096)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			read, err := from.Read(buffer)
			if underWay <- (packet{time.Now().Add(roundTrip / 2), bytes.Clone(buffer[:read])}); err != nil {
				return
			}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // The run fails.
	}
	_ = to.Close()
}

func benchSSH(t *testing.T) {
	ssh := testenv.NewLoopbackSSHClient(t)
	far, address, moved := distantHost(t, ssh, "far")
	workspace := func(host string) *testenv.Workspace {
		w, store := newWorkspace(t)
		w.Env = slices.Concat(w.Env, store.Bootless(t).Env(), ssh.Env(), []string{"MSBTF_HOST=" + host, "BUILDKIT_HOST=" + testenv.BuildKit(t), "TOKEN=value"})
		writeTree(t, w.Path("src"), 200, 5000)
		w.Write("main.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name  = "agent"
  base  = %q
  sudo  = false
  steps = [{ copy = "src", to = "/app" }]
}
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  from_env = "TOKEN"
}
resource "msb_egress_policy" "agent" { presets = ["pypi"] }
resource "msb_sandbox" "s" {
  count   = 50
  name    = "s-${count.index}"
  image   = msb_image.agent.reference
  egress  = msb_egress_policy.agent.policy
  secrets = [msb_secret.token.binding]
  enabled = false
}
output "build_log" { value = msb_image.agent.build_log }`, testenv.Base(t)))
		w.Apply()
		return w
	}
	here, there := workspace("local"), workspace(address)
	ofThere, ofHere := inTurn(t, 7, there.RequireEmptyPlan, here.RequireEmptyPlan)
	atMostTimes(1.5, fmt.Sprintf("plan of 50 sandboxes over ssh, %v away", roundTrip), ofThere, "that on this machine", ofHere)
	login := &timings{}
	for range 7 {
		login.measure(t, func() { run(t, exec.Command(ssh.Program(), address, "true")) })
	}
	note("ssh alone takes %v to run true there", login)

	socket := filepath.Join(testenv.Dir(t), "master")
	master := exec.Command(ssh.Program(), "-MN", "-S", socket, address)
	require.NoError(t, master.Start())
	require.Eventually(t, func() bool { _, err := os.Stat(socket); return err == nil }, time.Minute, 50*time.Millisecond)
	ssh.Configure("Host *\n  ControlPath %s", socket)
	ofThere, ofHere = inTurn(t, 7, there.RequireEmptyPlan, here.RequireEmptyPlan)
	note("with a master connection of the user's own, that plan takes %v, against %v", ofThere, ofHere)
	require.NoError(t, master.Process.Signal(syscall.SIGTERM))
	_ = master.Wait() // It has removed its socket.

	there.Write("src/edited", "text")
	moved.Store(0)
	there.Run("apply", "-auto-approve", "-target=msb_image.agent")
	log := testenv.ReadFile(t, there.Output("build_log"))
	sent := regexp.MustCompile(`sent 1 of \d+ layers to msb, ([\d.]+\w+)`).FindStringSubmatch(log)
	require.NotNil(t, sent, log)
	layer, err := units.FromHumanSize(sent[1])
	require.NoError(t, err)
	require.Len(t, far.Store.Images(t), 1)
	row(moved.Load() <= layer+1e6, "one file edited: its plan and its apply moved %.2f MB over ssh, and the changed layer is %.2f MB (target: at most 1 MB more)",
		float64(moved.Load())/1e6, float64(layer)/1e6)
}
