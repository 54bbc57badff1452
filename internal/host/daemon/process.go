package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Command is the program's hidden command that runs the monitor. It reads its first notice from its input.
const Command = "monitor"

const (
	answerTimeout = 10 * time.Second
	// handOverTimeout outlasts the commands that a monitor ends as it makes way.
	handOverTimeout = 2 * time.Minute
	handOverPoll    = 200 * time.Millisecond
)

// keepAlive starts the monitor again after a panic or a kill, as by the kernel for lack of memory. SIGTERM ends it for good.
const keepAlive = `while :; do "$@"; case $? in 2 | 13[2-9]) sleep 5 ;; *) exit ;; esac; done`

// These start the names of the variables that the monitor gets. It lives on, and a user's tokens must not live on in its environment.
var (
	lasting = strings.Fields(`PATH= LANG= TZ= XDG_CONFIG_HOME= SSL_CERT_ GIT_CONFIG_GLOBAL= GIT_CONFIG_NOSYSTEM=
		HTTP_PROXY= HTTPS_PROXY= NO_PROXY= http_proxy= https_proxy= no_proxy= MSB_CONFIG_PATH= MSB_BACKEND= MSB_LIBKRUNFW_PATH= MSB_KRUN_`)
	// ofThisLogin are those that the system sets anew after a reboot.
	ofThisLogin = strings.Fields(`HOME= USER= LOGNAME= TMPDIR= XDG_ SSH_AUTH_SOCK= DBUS_SESSION_BUS_ADDRESS=`)
)

func inherit(starts []string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(entry, start) })
	})
}

// Settings are the variables for a monitor that the system starts. They go into a file, so a proxy with a login is left out.
func Settings() []string {
	return slices.DeleteFunc(inherit(lasting), func(entry string) bool {
		return strings.Contains(strings.ToUpper(entry), "PROXY=") && strings.Contains(entry, "@")
	})
}

// Dir holds a store's monitor's socket, lock and log. It is private to the user.
type Dir string

func (d Dir) socket() string { return filepath.Join(string(d), "socket") }

// Summons is all that it takes to reach a store's monitor, or to start it.
type Summons struct {
	Dir    Dir
	Notice Notice
	// Command gives the program and its arguments. That may take a copy of the program, so it is asked only when needed.
	Command func() ([]string, error)
}

type reply struct {
	Taken bool
	Next  Notice
}

// deliver gives false if no monitor has taken the notice. A new monitor must then start with next.
func (d Dir) deliver(ctx context.Context, notice Notice) (next Notice, taken bool) {
	conn, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "unix", d.socket())
	if err != nil {
		return notice, false
	}
	defer conn.Close()
	var answer reply
	if conn.SetDeadline(time.Now().Add(answerTimeout)) != nil || json.NewEncoder(conn).Encode(notice) != nil || json.NewDecoder(conn).Decode(&answer) != nil {
		return notice, false
	}
	return answer.Next, answer.Taken
}

// Summon passes a notice to the monitor, and starts one if none takes it. It does not wait for that one.
func Summon(ctx context.Context, s Summons) error {
	first, taken := s.Dir.deliver(ctx, s.Notice)
	if taken {
		return nil
	}
	command, err := s.Command()
	if err := errors.Join(err, hostfile.MakeDir(string(s.Dir))); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(string(s.Dir), "monitor.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", keepAlive, "msbtf-monitor"}, command...)...)
	cmd.Env = inherit(slices.Concat(lasting, ofThisLogin))
	// In a session of its own it outlives the terminal, and gets no Ctrl-C.
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.SysProcAttr = log, log, "/", &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = errors.Join(json.NewEncoder(input).Encode(first), input.Close())
	go func() { _ = cmd.Wait() }()
	return err
}

// Serve makes this process the store's monitor until run returns. If another monitor is to stay, Serve passes first on to it, and runs nothing.
func (d Dir) Serve(ctx context.Context, first Notice, run func(*Inbox) error) error {
	for deadline := time.Now().Add(handOverTimeout); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(handOverPoll) {
		unlock, err := hostfile.TryLock(filepath.Join(string(d), "running"))
		if err != nil {
			return err
		}
		if unlock != nil {
			defer unlock()
			return d.listen(NewInbox(first), run)
		}
		var taken bool
		if first, taken = d.deliver(ctx, first); taken {
			return nil
		}
	}
	return fmt.Errorf("another monitor holds %s, and does not answer", d)
}

func (d Dir) listen(inbox *Inbox, run func(*Inbox) error) error {
	_ = os.Remove(d.socket()) // A monitor that was killed leaves it.
	listener, err := net.Listen("unix", d.socket())
	if err != nil {
		return err
	}
	var answering sync.WaitGroup
	defer answering.Wait()
	defer listener.Close()
	answering.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			answering.Go(func() { answer(conn, inbox) })
		}
	})
	return run(inbox)
}

func answer(conn net.Conn, inbox *Inbox) {
	defer conn.Close()
	var notice Notice
	if conn.SetDeadline(time.Now().Add(answerTimeout)) == nil && json.NewDecoder(conn).Decode(&notice) == nil {
		next, taken := inbox.Add(notice)
		_ = json.NewEncoder(conn).Encode(reply{taken, next}) // A sender that gets no answer starts a monitor.
	}
}
