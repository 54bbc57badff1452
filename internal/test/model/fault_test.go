package model_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

type faultKind string

// A write meets each fault that is no kill as a full disk.
const (
	killBefore faultKind = "kill before"
	// killDuring takes msb too, and leaves a write's temporary file.
	killDuring faultKind = "kill during"
	killAfter  faultKind = "kill after"

	refuses    faultKind = "refuses"
	hangs      faultKind = "hangs"
	babbles    faultKind = "prints garbage"
	diesDuring faultKind = "dies during"
	diesAfter  faultKind = "dies after"

	// These two strike at a byte of the stream, in either direction.
	cut   faultKind = "cut"
	stall faultKind = "stall"
	// cutAtWork ends the connection while the far side is at a call or a write.
	cutAtWork faultKind = "cut at work"
)

var (
	kills    = []faultKind{killBefore, killDuring, killAfter}
	failures = []faultKind{refuses, hangs, babbles, diesDuring, diesAfter}
)

// fault strikes at one of an apply's calls and writes, counted from 1.
type fault struct {
	kind faultKind
	at   int
	// lasting makes it strike all that follow of the same command, or all writes.
	lasting bool
	command string
}

func (w *world) strike(command string) faultKind {
	if !w.applying {
		return ""
	}
	if w.points++; w.points == w.fault.at {
		w.fault.command = command
	} else if !w.fault.lasting || command != w.fault.command {
		return ""
	}
	switch w.fault.kind {
	case cutAtWork:
		w.link.cutNow()
	case cut, stall:
	default:
		return w.fault.kind
	}
	return ""
}

func (w *world) kill() { w.corpse = new(w.snapshot()) }

func (w *world) write(path string, change func() error) error {
	if w.corpse != nil {
		return errKilled
	}
	w.checkWrite(path)
	switch kind := w.strike("write"); kind {
	case "", killAfter:
		err := change()
		w.changes += 2
		if w.operation != nil {
			w.operation.wrote = true
		}
		if kind == killAfter {
			w.kill()
		}
		return err
	case killBefore:
		w.kill()
	case killDuring:
		w.changes++
		w.kill()
		check(change())
		if content, err := os.ReadFile(path); err == nil && strings.HasPrefix(path, w.msb.Home) {
			temporary := filepath.Join(filepath.Dir(path), hostfile.PartialPrefix+"5577006791")
			for _, f := range w.files() {
				if f.mode.IsDir() && !w.corpse.has(f.path) {
					w.corpse.files = append(w.corpse.files, f)
				}
			}
			w.corpse.files = append(w.corpse.files, file{path: temporary, mode: 0o600, content: content})
		}
	}
	return syscall.ENOSPC
}

func (s snapshot) has(path string) bool {
	return slices.ContainsFunc(s.files, func(f file) bool { return f.path == path })
}

func (w *world) call(ctx context.Context, cmd *exec.Cmd) (status int, err error) {
	if w.corpse != nil {
		return 0, errKilled
	}
	call := invocation{args: cmd.Args[1:], env: map[string]string{}, stdin: cmd.Stdin}
	var secrets string
	for _, pair := range cmd.Env {
		key, value, _ := strings.Cut(pair, "=")
		if call.env[key] = value; strings.HasPrefix(value, mark) {
			secrets += " " + value
		}
	}
	w.checkCall(ctx, call)
	kind := w.strike(call.command())
	if w.link.isBroken() && ctx.Err() != nil {
		return 0, ctx.Err()
	}
	switch kind {
	case killBefore:
		w.kill()
		return 0, errKilled
	case hangs:
		<-ctx.Done()
		return -1, nil
	case refuses:
		_, err := fmt.Fprintf(cmd.Stderr, "\x1b[2Kerror: io error: Input/output error (os error 5)%s\n", secrets)
		return 1, err
	}
	call.half = kind == killDuring || kind == diesDuring
	out, failure := w.msb.run(call)
	if slices.Contains([]string{"create", "start", "resume", "stop", "modify", "rm", "exec", "volume create", "volume rm"}, call.command()) {
		if w.changes += 2; call.half {
			w.changes--
		}
	}
	switch kind {
	case killDuring, killAfter:
		w.kill()
		return 0, errKilled
	case diesDuring, diesAfter:
		return -1, nil
	case babbles:
		out = []string{"null", "{}", out[:len(out)/2], "\xff\x00<html>"}[w.points%4]
	}
	_, err = io.WriteString(cmd.Stdout, out)
	if failure == nil {
		return 0, err
	}
	if !errors.Is(failure, errReported) {
		_, err = fmt.Fprintf(cmd.Stderr, "error: %v\n", failure)
	}
	return 1, err
}
