package tmux

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Request is what a user has asked for. Either field may be empty.
type Request struct {
	Name string
	Args []string
}

// Choice is the session to join, or to start.
type Choice struct {
	Name string
	// Args is nil for a session that is only joined.
	Args []string
	// Resume is tried before Args, in Dir. Both are empty unless an agent goes on with its conversation.
	Resume []string
	Dir    string
}

const shellSession = "shell"

// loginShell is the command of a session that names none.
var loginShell = []string{"/bin/sh", "-c", `exec "$(command -v bash || echo /bin/sh)" -l`}

var notInName = lexical.Pattern(`[^A-Za-z0-9_-]+`)

// Choose decides what a request means, given the guest's sessions.
func Choose(request Request, sessions []Session) (Choice, error) {
	name, err := chooseName(request, sessions)
	if err != nil {
		return Choice{}, err
	}
	var last Session
	if at := slices.IndexFunc(sessions, func(s Session) bool { return s.Name == name }); at >= 0 {
		last = sessions[at]
	}
	args := request.Args
	sameProgram := len(args) > 0 && len(last.Args) > 0 && path.Base(args[0]) == path.Base(last.Args[0])
	switch {
	case last.State == Runs && (len(args) == 0 || slices.Equal(args, last.Args) || (sameProgram && len(args) == 1)):
		return Choice{Name: name}, nil
	case last.State == Runs:
		return Choice{}, fmt.Errorf("the session %s runs another command. To join it, give --session %[1]s and no command. To start this one beside it, give --session another name", name)
	case len(args) == 0 && isResumable(last):
		args, sameProgram = withoutPrompt(last.Args), true
	// Joining a session that has finished shows its last screen.
	case len(args) == 0 && last.State == Finished && !slices.Equal(last.Args, loginShell):
		return Choice{Name: name}, nil
	case len(args) == 0 && name != shellSession && !slices.Equal(last.Args, loginShell):
		return Choice{}, fmt.Errorf("no session %s runs. To start one, give its command after --. `msbtf ls` lists those that run", name)
	case len(args) == 0:
		args = loginShell
	}
	choice := Choice{Name: name, Args: args}
	if resume := resumed(args); sameProgram && isResumable(last) && resume != nil {
		choice.Resume, choice.Dir = resume, last.Dir
	}
	return choice, nil
}

func chooseName(request Request, sessions []Session) (string, error) {
	switch {
	case request.Name != "" && !validName().MatchString(request.Name):
		return "", fmt.Errorf("%.50q cannot name a session: use up to 40 letters, digits, _ and -, and start with a letter or digit", request.Name)
	case request.Name != "":
		return request.Name, nil
	case len(request.Args) > 0:
		return cmp.Or(fmt.Sprintf("%.40s", strings.TrimLeft(notInName().ReplaceAllString(path.Base(request.Args[0]), "-"), "-_")), "command"), nil
	}
	names := namesOf(sessions, func(s Session) bool { return s.State == Runs })
	if len(names) == 0 {
		names = namesOf(sessions, isResumable)
	}
	switch len(names) {
	case 0:
		return shellSession, nil
	case 1:
		return names[0], nil
	}
	return "", fmt.Errorf("it has the sessions %.500s: choose one with --session", strings.Join(names, ", "))
}
