package sshproxy

import (
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
)

// wish is what a session is for.
type wish int

const (
	wantsNothing wish = iota
	wantsCommand
	wantsFiles
)

// shellScript runs the guest's best shell as sshd would. It does not become that shell, because msb reports a death by a signal as a success.
const shellScript = `export SHELL="$(command -v bash || echo /bin/sh)"
[ -z "${TERM:-}" ] || infocmp "$TERM" >/dev/null 2>&1 || TERM=xterm-256color
"$SHELL" "$@"
exit`

// prepare answers a session's requests up to the one that starts something.
func prepare(requests <-chan *ssh.Request, inner ssh.Channel) wish {
	terminal := false
	for request := range requests {
		var text struct{ Text string }
		_ = ssh.Unmarshal(request.Payload, &text) // Only exec and subsystem have this payload.
		granted, next := false, wantsNothing
		switch request.Type {
		case "pty-req", "env":
			granted, _ = inner.SendRequest(request.Type, true, request.Payload)
			terminal = terminal || (granted && request.Type == "pty-req")
		case "shell":
			granted, next = start(inner, terminal, "-l"), wantsCommand
		case "exec":
			granted, next = start(inner, terminal, "-c", text.Text), wantsCommand
		case "subsystem":
			granted, next = text.Text == "sftp", wantsFiles
		}
		if _ = request.Reply(granted, nil); granted && next != wantsNothing {
			return next
		}
	}
	return wantsNothing
}

// start passes each argument in a variable, because msb gives a command to a shell as one line.
func start(inner ssh.Channel, terminal bool, shellArgs ...string) bool {
	args := append([]string{"/bin/sh", "-c", shellScript, "ssh"}, shellArgs...)
	if terminal {
		args = shell.InTerminal(args)
	}
	var names, words []string
	for i, arg := range args {
		name := fmt.Sprint("MSBTF_ARG_", i)
		if set, _ := inner.SendRequest("env", true, ssh.Marshal(struct{ Name, Value string }{name, arg})); !set {
			return false
		}
		names, words = append(names, name), append(words, `"$`+name+`"`)
	}
	line := fmt.Sprintf(`set -- %s; unset %s; exec "$@"`, strings.Join(words, " "), strings.Join(names, " "))
	started, _ := inner.SendRequest("exec", true, ssh.Marshal(struct{ Line string }{line}))
	return started
}
