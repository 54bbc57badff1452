package access

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	followPoll = 500 * time.Millisecond
	// maxLine is where a guest's line is broken.
	maxLine = 16 << 10
)

// BootLog is the source of the kernel's lines, and of msb's own warnings.
const BootLog = "boot"

// LogLine is plain text, whatever the guest printed.
type LogLine struct {
	// Source is BootLog, or the name of an on_start command.
	Source string `json:"source"`
	Text   string `json:"text"`
}

// Logs gives the boot log and then what each on_start command printed, or only the log that is named. With
// follow it goes on until ctx ends. It takes no lock, so that the logs of an apply can be read while the apply runs.
func (s Store) Logs(ctx context.Context, name, only string, follow bool, each func(LogLine)) error {
	e, err := s.open(ctx, name, state.Unlocked)
	if err != nil {
		return err
	}
	var turn sync.Mutex
	emitter := func(source string) func(string) {
		return func(text string) {
			turn.Lock()
			defer turn.Unlock()
			// What a carriage return would hide on a terminal is left out.
			text = strings.TrimRight(lexical.PlainText(text), "\r")
			each(LogLine{source, text[strings.LastIndex(text, "\r")+1:]})
		}
	}
	all, ctx := errgroup.WithContext(ctx)
	var known []string
	var readers []func() error
	// A user may name an on_start command "boot". That name then means the command's log, and not the boot log.
	if only == "" || (only == BootLog && !slices.ContainsFunc(e.Record.Spec.OnStart, func(c spec.StartCommand) bool { return c.Name == only })) {
		readers = append(readers, func() error { return s.readBootLog(ctx, name, follow, emitter(BootLog)) })
	}
	for _, command := range e.Record.Spec.OnStart {
		if known = append(known, command.Name); only == "" || only == command.Name {
			readers = append(readers, func() error { return s.readStartLog(ctx, name, command, follow, emitter(command.Name)) })
		}
	}
	if readers == nil {
		return fmt.Errorf("it has no on_start command %q. %s", only, strict.Suggest(only, append(known, BootLog)))
	}
	if e.VM == nil {
		return noVM(e.Record)
	}
	if !follow {
		all.SetLimit(1)
	}
	for _, read := range readers {
		all.Go(read)
	}
	return all.Wait()
}

func noVM(r *state.Record) error {
	if !r.Spec.Enabled {
		return fmt.Errorf("it has no VM, and so no log, because %w", state.ErrDisabled)
	}
	return errors.New("it has no VM, and so no log. Run terraform apply")
}

// poll calls read once, or with follow until ctx ends.
func poll(ctx context.Context, follow bool, read func() error) error {
	for {
		if err := read(); err != nil || !follow {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followPoll):
		}
	}
}

func (s Store) readBootLog(ctx context.Context, name string, follow bool, emit func(string)) error {
	kernel, runtime := s.Msb.Sandboxes.OpenLog(name, msb.KernelLog), s.Msb.Sandboxes.OpenLog(name, msb.RuntimeLog)
	defer kernel.Close()
	defer runtime.Close()
	return poll(ctx, follow, func() error {
		return errors.Join(kernel.Read(emit), runtime.Read(func(line string) {
			if entry, ok := msb.ParseLogEntry(line); ok && entry.IsProblem() {
				emit(line)
			}
		}))
	})
}

func (s Store) readStartLog(ctx context.Context, name string, command spec.StartCommand, follow bool, emit func(string)) error {
	read := guest.Guest{Name: name}.LogCommand(command, follow)
	output, input := io.Pipe()
	defer output.Close()
	go func() {
		input.CloseWithError(s.Stream(ctx, read, strings.NewReader(""), input, io.Discard))
	}()
	for lines := bufio.NewReaderSize(output, maxLine); ; {
		line, _, err := lines.ReadLine()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the log of %q is in the guest, and %w", command.Name, err)
		}
		emit(string(line))
	}
}
