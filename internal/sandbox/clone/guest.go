package clone

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"fmt"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Guest runs programs in a sandbox. Nothing that they print is trusted.
type Guest interface {
	// Run returns when the program has ended, or soon after ctx has. A status other than 0 is an error.
	Run(ctx context.Context, command Command) error
}

// Command is a program for a Guest, with its streams.
type Command struct {
	Args []string
	// Root asks for root in place of the sandbox's own user.
	Root           bool
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

//go:embed guest/*.sh
var scripts embed.FS

// maxAnswer bounds all that the guest prints, apart from a pack.
const maxAnswer = 16 << 20

var errLongAnswer = fmt.Errorf("the guest printed more than %d MiB", maxAnswer>>20)

// script is one of ours. What a user wrote reaches it only as arguments and input.
func script(name string, args ...string) Command {
	prelude, _ := scripts.ReadFile("guest/prelude.sh")
	text, err := scripts.ReadFile("guest/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return Command{Args: append([]string{"/bin/sh", "-c", string(prelude) + string(text), name}, args...), Stdin: asLines(nil)}
}

// limited ends a command that prints more than is left.
type limited struct {
	out     io.Writer
	left    *int64
	tooMuch error
	stop    context.CancelCauseFunc
}

func (l limited) Write(data []byte) (n int, err error) {
	if int64(len(data)) > *l.left {
		err = l.tooMuch
	} else {
		*l.left -= int64(len(data))
		n, err = l.out.Write(data)
	}
	if err != nil {
		l.stop(err)
	}
	return n, err
}

// capture runs command with its output going to out.
func capture(ctx context.Context, guest Guest, command Command, out limited) error {
	ctx, out.stop = context.WithCancelCause(ctx)
	defer out.stop(nil)
	var stderr lexical.Head
	command.Stdout, command.Stderr = out, &stderr
	err := guest.Run(ctx, command)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return refusal{fmt.Errorf("in the guest: %s", cmp.Or(oneLine(string(stderr)), oneLine(err.Error())))}
	}
	return nil
}

// Answer gives what command prints, within a limit. Its error has what the guest complained of.
func Answer(ctx context.Context, guest Guest, command Command) (string, error) {
	var out bytes.Buffer
	err := capture(ctx, guest, command, limited{out: &out, left: new(int64(maxAnswer)), tooMuch: errLongAnswer})
	return out.String(), err
}
