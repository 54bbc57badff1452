// Package launch starts our program on the far side of a byte stream, and puts it there first if need be.
package launch

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

//go:embed start.sh
var startScript string

// answerTimeout is for a login that hangs although its machine answers.
const answerTimeout = 45 * time.Second

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

// Process is a command on the far side.
type Process struct {
	Input  io.WriteCloser
	Output io.Reader
	// End cuts it off. LastWords say why it has ended.
	End       func()
	LastWords func() string
	// Carrier names what leads to it, and IfSilent is advice for a far side that says nothing.
	Carrier, IfSilent string
}

func newHandshake() *handshake { return &handshake{mark: "msbtf-" + rand.Text()} }

func (h *handshake) attach(p Process) { h.Process, h.from = p, bufio.NewReaderSize(p.Output, 64<<10) }

func (h *handshake) connection(greeting remote.Greeting, err error) (remote.Connection, error) {
	if err != nil {
		h.End()
		return remote.Connection{}, err
	}
	return remote.Connection{Conn: wire.Join(h.from, h.Input), Greeting: greeting, Explain: h.LastWords}, nil
}

func encode(settings host.Settings) string {
	return base64.RawURLEncoding.EncodeToString(wire.Encode(settings))
}

// ErrOtherVersion means that the far side's own program cannot serve this one.
var ErrOtherVersion = errors.New("its program is of another version")

// Installed runs a program that the far side already has.
func Installed(path string, settings host.Settings, start func(command ...string) Process) (remote.Connection, error) {
	h := newHandshake()
	h.attach(start(path, ServeCommand, h.mark, encode(settings)))
	greeting, err := greetingIn(h.next())
	if err == nil && greeting.Version != settings.Version {
		err = ErrOtherVersion
	}
	return h.connection(greeting, err)
}

// ThroughShell feeds a script to a /bin/sh, which runs the build that programs finds for it.
func ThroughShell(ctx context.Context, settings host.Settings, programs program.Finder, startShell func() (Process, error)) (_ remote.Connection, err error) {
	h := newHandshake()
	if h.file, err = programs.Find(ctx, program.OwnPlatform); err != nil {
		return remote.Connection{}, err
	}
	shell, err := startShell()
	if err != nil {
		return remote.Connection{}, err
	}
	h.attach(shell)
	greeting, err := h.run(ctx, settings, programs)
	if err == nil && greeting.Version != settings.Version {
		err = fmt.Errorf("%s is version %.40s, and this is %s: give host_program a build of the same version", h.file.Path, greeting.Version, settings.Version)
	}
	return h.connection(greeting, err)
}

// handshake is the caller's half of start.sh.
type handshake struct {
	Process
	from *bufio.Reader
	// mark starts each line of ours, among whatever a start-up file prints. noise is the last other line.
	mark, noise string
	file        program.File
}

func (h *handshake) run(ctx context.Context, settings host.Settings, programs program.Finder) (greeting remote.Greeting, err error) {
	// Each value is letters and digits of our own making, and no text of the user's.
	// A write that fails shows in the next read, with the carrier's words.
	_, _ = fmt.Fprintf(h.Input, "mark=%s platform=%s digest=%s size=%d settings=%s\n%s",
		h.mark, program.OwnPlatform, h.file.Digest, h.file.Size, encode(settings), startScript)
	word, rest, err := h.next()
	if word == "platform" && slices.Contains(platforms, rest) {
		if h.file, err = programs.Find(ctx, rest); err != nil {
			return greeting, err
		}
		_, _ = fmt.Fprintln(h.Input, h.file.Digest, h.file.Size)
		word, rest, err = h.next()
	}
	if word == "send" {
		if err := h.send(); err != nil {
			return greeting, err
		}
		word, rest, err = h.next()
	}
	return greetingIn(word, rest, err)
}

func greetingIn(word, rest string, err error) (remote.Greeting, error) {
	if err == nil && word != greetingWord {
		err = errors.New("it answers, but not as our program does")
	}
	if err != nil {
		return remote.Greeting{}, err
	}
	return wire.Decode[remote.Greeting]([]byte(rest))
}

func (h *handshake) send() error {
	file, err := os.Open(h.file.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	for left := h.file.Size; left > 0; {
		stalled := time.AfterFunc(answerTimeout, h.End)
		sent, err := io.CopyN(h.Input, file, min(left, 256<<10))
		if stalled.Stop(); errors.Is(err, io.EOF) {
			return fmt.Errorf("%s has changed while it was sent: try again", h.file.Path)
		} else if err != nil {
			return h.failure("it stopped taking our program")
		}
		left -= sent
	}
	return nil
}

// next reads up to the next line of ours.
func (h *handshake) next() (word, rest string, err error) {
	silence := time.AfterFunc(answerTimeout, h.End)
	defer silence.Stop()
	for {
		line, err := h.from.ReadSlice('\n')
		text := strings.TrimSpace(string(line))
		if said, ours := strings.CutPrefix(text, h.mark+" "); ours && err == nil {
			word, rest, _ = strings.Cut(said, " ")
			return word, rest, nil
		} else if text != "" {
			h.noise = fmt.Sprintf("%.300s", text)
		}
		switch {
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
		case !silence.Stop():
			return "", "", h.failure(fmt.Sprintf("it has not answered for %s%s", answerTimeout, h.IfSilent))
		default:
			return "", "", h.failure(h.Carrier + " has ended")
		}
	}
}

func (h *handshake) failure(what string) error {
	words := strings.TrimSpace(h.noise + "\n" + h.LastWords())
	if words == "" {
		return errors.New(what)
	}
	return fmt.Errorf("%s. It said:\n\n%s", what, indent(words))
}

// indent keeps Terraform from wrapping the lines.
func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }
