package testenv

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// holdNamespaces gives the ID of a process that is in new namespaces until the test ends.
func holdNamespaces(t testing.TB, flags ...string) int {
	t.Helper()
	cmd := exec.Command("unshare", append(flags, "sh", "-c", "echo && read -r _")...)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err, "unshare %v needs root", flags)
	return cmd.Process.Pid
}

// inside prepares a command in the namespaces of a process, or with zero in the test's own.
func inside(holder int, command ...string) *exec.Cmd {
	if holder != 0 {
		command = append([]string{"nsenter", "--mount", "--uts", "--net", "--root", "--wd", "--target=" + strconv.Itoa(holder)}, command...)
	}
	return exec.Command(command[0], command[1:]...)
}

func script(t testing.TB, holder int, text string, args ...string) string {
	t.Helper()
	result := Run(t, inside(holder, append([]string{"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin\n" + text, "sh"}, args...)...))
	require.Zero(t, result.Status, result.Text())
	return result.Stdout
}
