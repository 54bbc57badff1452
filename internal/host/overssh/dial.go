package overssh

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

// Dial starts our program on the host. The connection ends with ctx.
func Dial(ctx context.Context, address Address, settings host.Settings, programs program.Finder) (remote.Connection, error) {
	file, err := programs.Find(ctx, program.OwnPlatform)
	if err != nil {
		return remote.Connection{}, err
	}
	ssh, err := startSSH(ctx, address)
	if err != nil {
		return remote.Connection{}, err
	}
	h := handshake{ssh: ssh, from: bufio.NewReaderSize(ssh.output, 64<<10), mark: "msbtf-" + rand.Text(), file: file}
	greeting, err := h.run(ctx, settings, programs)
	if err == nil && greeting.Version != settings.Version {
		err = fmt.Errorf("%s is version %.40s, and this is %s: give host_program a build of the same version", h.file.Path, greeting.Version, settings.Version)
	}
	if err != nil {
		ssh.end()
		return remote.Connection{}, err
	}
	return remote.Connection{Conn: wire.Join(h.from, ssh.input), Greeting: greeting, Explain: ssh.lastWords}, nil
}

// handshake is the caller's half of start.sh.
type handshake struct {
	ssh  *process
	from *bufio.Reader
	// mark starts each line of ours, among whatever a start-up file prints. noise is the last other line.
	mark, noise string
	file        program.File
}

func (h *handshake) run(ctx context.Context, settings host.Settings, programs program.Finder) (greeting remote.Greeting, err error) {
	// Each value is letters and digits of our own making, and no text of the user's.
	// A write that fails shows in the next read, with ssh's words.
	_, _ = fmt.Fprintf(h.ssh.input, "mark=%s platform=%s digest=%s size=%d settings=%s\n%s",
		h.mark, program.OwnPlatform, h.file.Digest, h.file.Size, base64.RawURLEncoding.EncodeToString(wire.Encode(settings)), startScript)
	word, rest, err := h.next()
	if word == "platform" && slices.Contains(platforms, rest) {
		if h.file, err = programs.Find(ctx, rest); err != nil {
			return greeting, err
		}
		_, _ = fmt.Fprintln(h.ssh.input, h.file.Digest, h.file.Size)
		word, rest, err = h.next()
	}
	if word == "send" {
		if err := h.send(); err != nil {
			return greeting, err
		}
		word, rest, err = h.next()
	}
	if err != nil {
		return greeting, err
	}
	if word != greetingWord {
		return greeting, errors.New("it answers, but not as our program does")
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
		stalled := time.AfterFunc(answerTimeout, h.ssh.end)
		sent, err := io.CopyN(h.ssh.input, file, min(left, 256<<10))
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
	silence := time.AfterFunc(answerTimeout, h.ssh.end)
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
			return "", "", h.failure(fmt.Sprintf("it has not answered for %s. If ssh has a master connection to it, that may have gone silent: end it with `ssh -O exit HOST`. "+
				"Otherwise a start-up file of its login shell may be waiting for input", answerTimeout))
		default:
			return "", "", h.failure("ssh has ended")
		}
	}
}

func (h *handshake) failure(what string) error {
	words := strings.TrimSpace(h.noise + "\n" + h.ssh.lastWords())
	if words == "" {
		return errors.New(what)
	}
	return fmt.Errorf("%s. It said:\n\n%s%s", what, indent(words), adviceFor(words))
}

// indent keeps Terraform from wrapping the lines.
func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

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
