package clone

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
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
	var stderr head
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

// answer gives what command prints.
func answer(ctx context.Context, guest Guest, command Command) (string, error) {
	var out bytes.Buffer
	err := capture(ctx, guest, command, limited{out: &out, left: new(int64(maxAnswer)), tooMuch: fmt.Errorf("the guest printed more than %d MiB", maxAnswer>>20)})
	return out.String(), err
}

var errNoClone = errors.New("the guest has no repository there")

// listing is what the guest says that one of its repositories holds. Only its IDs are checked.
type listing struct {
	branches []tip
	// detached is the commits that its worktrees are at, and that no ref holds.
	detached []string
	// others is the tips of its remotes, and boundary where its history ends.
	others, boundary []string
}

type tip struct{ name, id string }

func (l listing) tips() []string {
	ids := append([]string{}, l.others...)
	for _, branch := range l.branches {
		ids = append(ids, branch.id)
	}
	return append(ids, l.detached...)
}

var objectID = map[string]*regexp.Regexp{"sha1": regexp.MustCompile(`^[0-9a-f]{40}$`), "sha256": regexp.MustCompile(`^[0-9a-f]{64}$`)}

func list(ctx context.Context, guest Guest, dir, format string) (listing, error) {
	out, err := answer(ctx, guest, script("list", dir))
	if err != nil {
		return listing{}, err
	}
	if out == "absent\n" {
		return listing{}, errNoClone
	}
	var l listing
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch branch, isBranch := strings.CutPrefix(name, "refs/heads/"); {
		case objectID[format] == nil || !objectID[format].MatchString(id):
			return listing{}, fmt.Errorf("the guest's list of refs has the line %s, which names no %s object", printable(strings.TrimSpace(line)), format)
		case isBranch:
			l.branches = append(l.branches, tip{branch, id})
		case name == "detached":
			l.detached = append(l.detached, id)
		case name == "shallow":
			l.boundary = append(l.boundary, id)
		default:
			l.others = append(l.others, id)
		}
	}
	return l, nil
}
