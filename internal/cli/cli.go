// Package cli is the command line: flags and output, and no logic of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// secondSignalAfter is how long after the first signal another one counts.
const secondSignalAfter = 2 * time.Second

// exitStatus is an error that has already been reported, or needs no report.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the flags.
type usageError struct{ error }

// Main runs the command line and returns its exit status.
func Main(version string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A wait on a pipe ignores a context, so a later signal ends the program outright. A wrapper such as
	// timeout may pass the first signal on twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(secondSignalAfter, stop) })
	level := hclog.LevelFromString(os.Getenv("TF_LOG"))
	if level == hclog.NoLevel {
		level = hclog.Off
		logrus.SetOutput(io.Discard) // the libraries' own log, which speaks of nothing that a user can act on
	}
	ctx = hclog.WithContext(ctx, hclog.New(&hclog.LoggerOptions{Level: level}))
	root := rootCommand(version)
	if filepath.Base(os.Args[0]) == shortName {
		root.Use = shortName
	}
	return run(ctx, root, args)
}

func rootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "terraform-provider-msb",
		Short: "The Terraform provider for microsandbox, and its command line",
		Long: "The Terraform provider for microsandbox, and its command line.\n\n" +
			"Results go to standard output, and progress and warnings to standard error.\n" +
			"Exit status: 0 for success, 1 for a failure, 2 for wrong usage, 130 when interrupted.\n" +
			"attach, exec and shell pass on their command's, and give 125 when they refuse to run it.",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Start:", initCommand())
	group("Work in a sandbox:", attachCommand(), shellCommand(), execCommand(), cpCommand(), forwardCommand(), sshConfigCommand(), fetchCommand(), offerCommand())
	group("Look after sandboxes:", lsCommand(), startCommand(), stopCommand(), refreshCommand(), logsCommand(), eventsCommand(), blockedCommand(),
		backupCommand(), restoreCommand(), autostartCommand())
	group("Images:", buildCommand(), lockCommand(), sbomCommand(), diffCommand(), hashCommand(), pinCommand(), hostsCommand(), pruneCommand(), schemaCommand())
	root.AddCommand(doctorCommand(), installCommand(), versionCommand(version), superviseCommand(), monitorCommand(), sshProxyCommand(), serveCommand(), podCommand(), attachHereCommand())
	return root
}

func run(ctx context.Context, root *cobra.Command, args []string) int {
	understood, stderr := false, root.ErrOrStderr()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "interrupted")
		return exitInterrupted
	case !understood || errors.As(err, new(usageError)):
		// Cobra only counts the arguments.
		if _, wanted, named := strings.Cut(cmd.Use, " "); named && strings.Contains(err.Error(), " arg(s)") {
			err = fmt.Errorf("%s takes %s", cmd.Name(), wanted)
		}
		fmt.Fprintf(stderr, "error: %v\nSee: %s --help\n", err, cmd.CommandPath())
		return exitUsage
	default:
		fmt.Fprintf(stderr, "error: %v\n", err)
		return exitFailure
	}
}
