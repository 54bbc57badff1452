package overssh

import (
	"context"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/launch"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
)

const ifSilent = ". If ssh has a master connection to it, that may have gone silent: end it with `ssh -O exit HOST`. " +
	"Otherwise a start-up file of its login shell may be waiting for input"

// Dial starts our program on the host. The connection ends with ctx.
func Dial(ctx context.Context, address Address, settings host.Settings, programs program.Finder) (remote.Connection, error) {
	connection, err := launch.ThroughShell(ctx, settings, programs, func() (launch.Process, error) {
		ssh, err := startSSH(ctx, address)
		if err != nil {
			return launch.Process{}, err
		}
		return launch.Process{Input: ssh.input, Output: ssh.output, End: ssh.end, LastWords: ssh.lastWords, Carrier: "ssh", IfSilent: ifSilent}, nil
	})
	if err != nil {
		err = fmt.Errorf("%w%s", err, adviceFor(err.Error()))
	}
	return connection, err
}

func adviceFor(words string) string {
	switch {
	case strings.Contains(words, "HOST IDENTIFICATION HAS CHANGED"):
		return "\n\nFind out why the key has changed before you correct known_hosts."
	case strings.Contains(words, "Host key verification failed"):
		return "\n\nNobody is asked about a key here. Connect once with ssh itself, or add the host's key to ~/.ssh/known_hosts."
	case strings.Contains(words, "Permission denied ("):
		return "\n\nNobody is asked for a password here. Use a key with no passphrase, or add yours to an agent with ssh-add."
	}
	return ""
}
