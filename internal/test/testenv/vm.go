package testenv

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// UseKVM, when set to 1, boots the tests' microVMs on this machine's own KVM.
	UseKVM = "MSB_TEST_KVM"

	// TrustMsbAlone starts a script for a guest. msb gives a TLS handshake 10 seconds, and under
	// emulation curl and git can take longer than that to read the system's certificates.
	TrustMsbAlone = `export CURL_CA_BUNDLE="$NODE_EXTRA_CA_CERTS" GIT_SSL_CAINFO="$NODE_EXTRA_CA_CERTS" GIT_SSL_CAPATH=/srv; `

	handoverVariable = "MSB_TEST_HANDOVER"
	// emulatorFailed is the exit status of scripts/emulated-host when the machine itself failed.
	emulatorFailed = 125
	// diedInBoot is msb's word for a guest that ended as it started, which happens now and then under emulation.
	diedInBoot = "before agent relay"
)

// handover is what the outer run of a test passes to the inner one.
type handover[T any] struct {
	Provider string
	Prepared T
}

// OnVMHost runs prepare on this machine, and then body on a host where msb can boot microVMs:
// the emulated host, or with UseKVM this machine, in a network namespace. Either way the host
// has a loopback interface and no other, and body is root there.
//
// body runs in a second process of the test program, which repeats the test up to this call.
// So everything slow or random belongs in prepare, whose result is handed over as JSON. body
// finds each directory from Dir, and so each store, at the same path. Its changes may be lost.
func OnVMHost[T any](t *testing.T, prepare func() T, body func(t *testing.T, prepared T)) {
	t.Helper()
	onHost(t, vmHostCommand, prepare, body)
}

// Offline is OnVMHost for a body that boots nothing: its host is a network namespace of this machine.
func Offline[T any](t *testing.T, prepare func() T, body func(t *testing.T, prepared T)) {
	t.Helper()
	onHost(t, func(_ *testing.T, _ string, command ...string) *exec.Cmd { return withLoopbackAlone(nil, command) }, prepare, body)
}

func withLoopbackAlone(flags, command []string) *exec.Cmd {
	return exec.Command("unshare", slices.Concat(flags, []string{"--net", "sh", "-c", `PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"`, "sh"}, command)...)
}

func onHost[T any](t *testing.T, hostCommand func(*testing.T, string, ...string) *exec.Cmd, prepare func() T, body func(t *testing.T, prepared T)) {
	t.Helper()
	if file := os.Getenv(handoverVariable); file != "" {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var given handover[T]
		require.NoError(t, json.Unmarshal(data, &given))
		// The VM host is too slow to compile the provider.
		buildProvider = func() ([]byte, error) { return nil, nil }
		require.NoError(t, os.MkdirAll(filepath.Dir(providerPath()), 0o700))
		require.NoError(t, os.Symlink(given.Provider, providerPath()))
		body(t, given.Prepared)
		return
	}
	data, err := json.Marshal(handover[T]{Provider: Provider(t), Prepared: prepare()})
	require.NoError(t, err)
	file := filepath.Join(Dir(t), "handover.json")
	require.NoError(t, os.WriteFile(file, data, 0o600))
	program, err := os.Executable()
	require.NoError(t, err)
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	command := []string{"env", handoverVariable + "=" + file}
	for _, name := range []string{soakVariable, terraformVariable, msbVariable} {
		command = append(command, name+"="+os.Getenv(name))
	}
	command = append(command, program, "-test.v", "-test.run="+strings.Join(levels, "/"))
	run := func() (output string, err error) {
		return relayTest(t, hostCommand(t, filepath.Dir(program), command...))
	}
	output, err := run()
	// Only the emulator's own failure earns another try. It has forgotten all that the last one did.
	for range 2 {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && (exit.ExitCode() == emulatorFailed || GuestDied(output)) {
			output, err = run()
		}
	}
	require.NoError(t, err, "the test failed on the VM host: see its output above")
	require.True(t, strings.Contains(output, "--- PASS: "+t.Name()+" ("), "the test did not run on the VM host")
}

// GuestDied reports whether output tells of a boot that the emulator has spoiled.
func GuestDied(output string) bool {
	return os.Getenv(UseKVM) != "1" && strings.Contains(strings.Join(strings.Fields(output), " "), diedInBoot)
}

func vmHostCommand(t *testing.T, programDir string, command ...string) *exec.Cmd {
	if os.Getenv(UseKVM) == "1" {
		return withLoopbackAlone([]string{"--map-root-user"}, command)
	}
	// msb's time limits in a guest are made for hardware, so the emulator goes before other tests' work.
	args := []string{"-n", "-5", filepath.Join(Root(), "scripts", "emulated-host"),
		"--read", Root(), "--read", Tool(t, "."), "--read", filepath.Dir(Terraform(t)), "--read", programDir, "--copy", shared.dir, "--"}
	return exec.Command("nice", append(args, command...)...)
}

// relayTest logs the inner run as it goes, and returns all that it printed.
func relayTest(t *testing.T, cmd *exec.Cmd) (string, error) {
	t.Helper()
	var all strings.Builder
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		all.WriteString(line)
		_, _ = t.Output().Write([]byte("| " + strings.TrimRight(line, "\r\n") + "\n"))
		if err != nil {
			break
		}
	}
	return all.String(), cmd.Wait()
}
