// Package overssh carries a connection to another machine's store over the system's ssh.
package overssh

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Address is ssh://[USER@]HOST[:PORT][/MSB_HOME]. What it leaves out, ssh's own configuration decides.
type Address struct {
	User, Host, Port string
	// Home is empty unless the address names a store.
	Home string
}

// ssh hands these to a shell for a ProxyCommand, and takes a leading dash for an option.
var (
	plainHost = lexical.Pattern(`^[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$`)
	plainUser = lexical.Pattern(`^[A-Za-z0-9_][A-Za-z0-9_.@+-]*$`)
)

// Parse never quotes the text, because that may hold a password.
func Parse(text string) (Address, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "ssh" || parsed.Opaque != "" {
		return Address{}, errors.New("is not a host's address: write it like ssh://agents@big.example.com, with :PORT after the name if need be, or like kubernetes://CONTEXT/NAMESPACE")
	}
	a := Address{User: parsed.User.Username(), Host: parsed.Hostname(), Port: parsed.Port(), Home: strings.TrimRight(parsed.Path, "/")}
	if a.Home == "/~" || strings.HasPrefix(a.Home, "/~/") {
		a.Home = a.Home[1:]
	}
	port, _ := strconv.Atoi(a.Port)
	switch _, hasPassword := parsed.User.Password(); {
	case hasPassword:
		return Address{}, errors.New("holds a password, which would be stored in the state: remove it, and log in with a key or an agent")
	case !plainHost().MatchString(a.Host):
		return Address{}, errors.New("lacks a plain name for the machine: write it like ssh://agents@big.example.com")
	case parsed.User != nil && !plainUser().MatchString(a.User):
		return Address{}, errors.New("has a user's name that is empty or has unusual characters: leave it out, and set User in ~/.ssh/config")
	case a.Port != "" && (port < 1 || port > 65535):
		return Address{}, errors.New("has a port that is not from 1 to 65535: correct it")
	case strings.ContainsAny(text, "?#"):
		return Address{}, errors.New("takes no options: put them into ~/.ssh/config")
	}
	return a, nil
}

// arguments leave the check of the host's key to the user's configuration. They allow no prompt, and hand the far side nothing of this machine.
func (a Address) arguments() []string {
	args := []string{"-T", "-a", "-x"}
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=10", "ServerAliveCountMax=3",
		"ClearAllForwardings=yes", "Tunnel=no", "RemoteCommand=none", "PermitLocalCommand=no", "ControlMaster=no",
	} {
		args = append(args, "-o", option)
	}
	if a.User != "" {
		args = append(args, "-l", a.User)
	}
	if a.Port != "" {
		args = append(args, "-p", a.Port)
	}
	// Every login shell reads this command alike. The script follows on the input.
	return append(args, "--", a.Host, "exec /bin/sh -s")
}
