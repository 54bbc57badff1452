package guest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Start starts an on_start command in the background, and waits until it is ready. passed names variables of ours for it.
func (g Guest) Start(ctx context.Context, bootID string, command spec.StartCommand, passed []string) error {
	start := g.script("start", command.Name, command.Run)
	start.User, start.Passthrough = command.User, passed
	if _, err := g.run(ctx, start, answerTimeout); err != nil {
		return fmt.Errorf("the on_start command %q could not be started: %w", command.Name, err)
	}
	if command.Ready == "" {
		return nil
	}
	return g.checkReady(ctx, bootID, command)
}

// checkReady waits command.Seconds for the command's check to pass. With zero seconds it tries once.
func (g Guest) checkReady(ctx context.Context, bootID string, command spec.StartCommand) error {
	check := g.script("ready", bootID, command.Name, command.Ready, strconv.Itoa(command.Seconds))
	check.User = command.User
	_, err := g.run(ctx, check, time.Duration(command.Seconds)*time.Second+answerTimeout)
	return err
}

// Probe says why the commands and the Docker daemon that were started after a boot cannot be relied on any more.
func (g Guest) Probe(ctx context.Context, bootID string, started []spec.StartCommand, docker bool) error {
	checks := slices.DeleteFunc(slices.Clone(started), func(c spec.StartCommand) bool { return c.Ready == "" })
	if len(checks) == 0 && (len(started) > 0 || docker) {
		checks = []spec.StartCommand{{}} // An empty check still makes sure that the boot is the same.
	}
	for _, check := range checks {
		check.Seconds = 0
		if err := g.checkReady(ctx, bootID, check); err != nil {
			return err
		}
	}
	return nil
}

// LogCommand prints what an on_start command has printed. With follow it goes on.
func (g Guest) LogCommand(command spec.StartCommand, follow bool) msb.GuestCommand {
	read := g.script("log", command.Name, strconv.FormatBool(follow))
	read.User, read.Workdir = command.User, "/"
	return read
}
