package remote

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
)

type streams struct{ *Client }

var execProgram = defineAction("Streams.Exec", func(ctx context.Context, f far, program host.Program) error {
	input := f.Input()
	defer input.Close()
	return f.Streams.Exec(ctx, program, input, f.Output(), f.Errors())
})

func (s streams) Exec(ctx context.Context, program host.Program, stdin io.Reader, stdout, stderr io.Writer) error {
	if err := checkText(program.Args); err != nil {
		return err
	}
	return execProgram.run(ctx, s.Client, program, wire.Side{Input: stdin, Output: stdout, Errors: stderr})
}

// checkText refuses what JSON would silently change, and what msb refuses too.
func checkText(args []string) error {
	if !utf8.ValidString(strings.Join(args, " ")) {
		return errors.New("an argument is not UTF-8, and msb takes no other: pass such bytes on the input")
	}
	return nil
}

type historyArguments struct {
	Name, Only string
	Since      time.Time
	Follow     bool
}

var readLogs = define("Streams.Logs", func(ctx context.Context, f far, a historyArguments) (struct{}, error) {
	return tell(f.Call, f.Streams.Logs(ctx, a.Name, a.Only, a.Follow))
})

func (s streams) Logs(ctx context.Context, name, only string, follow bool) *host.Exchange[host.LogLine, struct{}, struct{}] {
	return listen[host.LogLine](ctx, s.Client, readLogs, historyArguments{Name: name, Only: only, Follow: follow})
}

var readEvents = define("Streams.Events", func(ctx context.Context, f far, a historyArguments) (struct{}, error) {
	return tell(f.Call, f.Streams.Events(ctx, a.Name, a.Since, a.Follow))
})

func (s streams) Events(ctx context.Context, name string, since time.Time, follow bool) *host.Exchange[host.Event, struct{}, struct{}] {
	return listen[host.Event](ctx, s.Client, readEvents, historyArguments{Name: name, Since: since, Follow: follow})
}

var readBlocked = define("Streams.Blocked", func(ctx context.Context, f far, a historyArguments) (host.Refusals, error) {
	return tell(f.Call, f.Streams.Blocked(ctx, a.Name, a.Since, a.Follow))
})

func (s streams) Blocked(ctx context.Context, name string, since time.Time, follow bool) *host.Exchange[blocked.Entry, struct{}, host.Refusals] {
	return listen[blocked.Entry](ctx, s.Client, readBlocked, historyArguments{Name: name, Since: since, Follow: follow})
}

var serveSSH = defineAction("Streams.SSH", func(ctx context.Context, f far, name string) error {
	input := f.Input()
	defer input.Close()
	return f.Streams.SSH(ctx, name, input, f.Output())
})

func (s streams) SSH(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	return serveSSH.run(ctx, s.Client, name, wire.Side{Input: in, Output: out})
}

var publicKey = define("Streams.PublicKey", func(ctx context.Context, f far, _ none) (string, error) { return f.Streams.PublicKey(ctx) })

func (s streams) PublicKey(ctx context.Context) (string, error) {
	return publicKey.call(ctx, s.Client, none{})
}

type backups struct{ *Client }

var writeBackup = define("Backups.Write", func(ctx context.Context, f far, name string) ([]string, error) {
	return f.Backups.Write(ctx, name, f.Output())
})

func (b backups) Write(ctx context.Context, name string, to io.Writer) ([]string, error) {
	return writeBackup.callWith(ctx, b.Client, name, wire.Side{Output: to})
}

type restoreArguments struct {
	Name    string
	Replace bool
}

var restoreBackup = define("Backups.Restore", func(ctx context.Context, f far, a restoreArguments) (host.Outcome, error) {
	input := f.Input()
	defer input.Close()
	return f.relay(ctx, f.Backups.Restore(ctx, a.Name, input, a.Replace))
})

func (b backups) Restore(ctx context.Context, name string, from io.Reader, replace bool) *host.Change {
	return exchange[host.Need, host.Answer](ctx, b.Client, restoreBackup, restoreArguments{name, replace}, from)
}
