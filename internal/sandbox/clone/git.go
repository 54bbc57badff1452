package clone

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// inert turns off each setting by which the commands of this package would start another program.
var inert = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.alternateRefsCommand=true", "-c", "protocol.allow=never",
}

// durable has git write refs through to the disk, because the guest's copy may be deleted next.
var durable = []string{"-c", "core.fsync=all"}

// noReflog is because a fetched ref can be a tag, and git gc prints errors for a reflog that has one.
var noReflog = []string{"-c", "core.logAllRefUpdates=false"}

// usersOwn are the variables of git that stay. The others could point it at another repository, as they do in a hook.
var usersOwn = []string{"GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_COMMITTER_"}

// git is the host's git, in one directory.
type git struct {
	dir string
	env []string
}

// refusal is a run of git that ended by itself with a failure.
type refusal struct{ error }

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", g.dir}, inert, durable, noReflog, args)...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !slices.ContainsFunc(usersOwn, func(own string) bool { return strings.HasPrefix(entry, own) })
	})
	cmd.Env = slices.Concat(inherited, []string{"LC_ALL=C", "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1"}, g.env)
	var stderr lexical.Head
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	// Given the chance, git removes its lock files.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	err := cmd.Run()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case exited:
		return refusal{fmt.Errorf("git %s: %s", args[0], cmp.Or(oneLine(string(stderr)), err.Error()))}
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("this machine has no git on PATH: install it")
	}
	return err
}

// feed gives git one line for each item of input, and returns its output without the last line end.
func (g git) feed(ctx context.Context, input []string, args ...string) (string, error) {
	var out bytes.Buffer
	err := g.stream(ctx, asLines(input), &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, nil, args...)
}

// ask is for a question to which git answers no by failing. The answer is then empty.
func (g git) ask(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, args...)
	if isRefusal(err) {
		return "", nil
	}
	return out, err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

func asLines(lines []string) io.Reader {
	if len(lines) == 0 {
		return strings.NewReader("")
	}
	return strings.NewReader(strings.Join(lines, "\n") + "\n")
}

func prefixed(prefix string, texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, prefix+text)
	}
	return all
}
