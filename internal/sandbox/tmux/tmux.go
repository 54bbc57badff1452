// Package tmux keeps commands running in a guest after their terminal has gone.
//
// Each session has a tmux server of its own, so that it gets its caller's variables and ends alone. Its
// command is noted on the guest's disk, which tells after a restart what was running.
package tmux

import (
	"context"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const (
	// listTimeout keeps a hung guest from holding up a plan or a list.
	listTimeout = 20 * time.Second
	maxSessions = 100
	// usedFile, in the journal, has the ID of the last boot in which a session was started.
	usedFile = "sessions"
)

//go:embed guest
var files embed.FS

var validName = lexical.Pattern(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// State is what has become of a session.
type State string

// The states of a session.
const (
	Runs State = "running"
	// Interrupted means that it was ended from outside, as by a restart of the VM.
	Interrupted State = "interrupted"
	Finished    State = "finished"
)

// Session is what the guest says of one. Only its name is checked, and the rest only ever goes back to the guest.
type Session struct {
	Name  string
	State State
	Dir   string
	Args  []string
}

func text(name string) string {
	content, err := files.ReadFile("guest/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

func script(name string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", text("prelude.sh") + text(name+".sh"), name}, args...)
}

// ListCommand prints what Parse reads.
func ListCommand() []string { return script("list") }

// Parse reads the guest's list.
func Parse(list string) (sessions []Session, err error) {
	if list == "no-tmux\n" {
		return nil, errors.New(`its image has no tmux, which keeps a session alive. Add "tmux" to the packages of its msb_image, or run the command with exec`)
	}
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		if len(fields) != 3 || !validName().MatchString(fields[0]) {
			continue
		}
		noted, _ := base64.StdEncoding.DecodeString(fields[2])
		words := strings.Split(strings.TrimSuffix(string(noted), "\x00"), "\x00")
		sessions = append(sessions, Session{Name: fields[0], State: State(fields[1]), Dir: words[0], Args: words[1:]})
	}
	return sessions, nil
}

// List asks a guest that runs.
func List(ctx context.Context, client *msb.Client, sandbox string, timeout time.Duration) ([]Session, error) {
	list, err := client.Sandboxes.Exec(ctx, msb.GuestCommand{Sandbox: sandbox, Workdir: "/", Args: ListCommand()}, timeout)
	if err != nil {
		return nil, err
	}
	return Parse(list)
}

// NoteUse comes before a session starts.
func NoteUse(e *state.Entry) {
	_ = hostfile.Write(e.Journal().Path(usedFile), []byte(e.Record.BootID()), 0o600) // Without it, the session is only missing from lists.
}

// Running names the sessions of a running sandbox. It asks only a guest that has had one in this boot, and names none if the guest does not answer.
func Running(ctx context.Context, client *msb.Client, e *state.Entry) []string {
	if used, err := os.ReadFile(e.Journal().Path(usedFile)); err != nil || string(used) != e.Record.BootID() {
		return nil
	}
	sessions, _ := List(ctx, client, e.Name, listTimeout)
	names := namesOf(sessions, func(s Session) bool { return s.State == Runs })
	return names[:min(len(names), maxSessions)]
}

func namesOf(sessions []Session, wanted func(Session) bool) (names []string) {
	for _, s := range sessions {
		if wanted(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Command is the guest's part of a Choice.
func (c Choice) Command(detach bool) []string {
	if c.Args == nil {
		return script("join", c.Name, strconv.FormatBool(detach))
	}
	args := []string{c.Name, strconv.FormatBool(detach), text("tmux.conf"), text("run.sh"), c.Dir, fmt.Sprint(len(c.Args))}
	return append([]string{"/bin/sh", "-c", text("prelude.sh") + text("start.sh") + text("join.sh"), "start"}, slices.Concat(args, c.Args, c.Resume)...)
}
