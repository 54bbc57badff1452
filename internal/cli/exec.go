package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

func execCommand() *cobra.Command {
	var command host.Command
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "exec SANDBOX -- COMMAND [ARG]...",
		Short: "Run a command in a sandbox that Terraform has applied",
		Long: fmt.Sprintf(`Run a command in an active sandbox, in the directory that matches the current one, with its
input, output, signals and exit status passed through.

If the sandbox is disabled and has when_off = "host", the command runs on this machine. In
every other case it is not run, and the exit status is %d.`, host.ExitRefused),
		Example: "  exec dev -- npm test",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || (len(args) < 2 && !command.Shell) {
				return errors.New("give a sandbox's name, then --, then the command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			command.Sandbox, command.Args = args[0], args[1:]
			return runInSandbox(cmd, store, command)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w. Put -- before the command, as in: exec dev -- ls -l", err)
	})
	flags := cmd.Flags()
	flags.StringVarP(&command.Workdir, "workdir", "w", "", "the guest directory to run in")
	flags.BoolVar(&command.Shell, "shell", false, "pass the arguments to a shell, as in: --shell SANDBOX -- -c 'ls | wc'")
	flags.StringVar(&command.Owner, "owner", "", "refuse unless the sandbox is this owner's")
	store.addTo(cmd)
	return cmd
}

func shellCommand() *cobra.Command {
	command := host.Command{Shell: true, GuestOnly: true, Args: []string{"-l"}}
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "shell SANDBOX",
		Short: "Open an interactive shell in a sandbox",
		Long: fmt.Sprintf("Open a login shell in an active sandbox. It never opens one on this machine: for a sandbox that is\n"+
			"not active, the exit status is %d. To run one command, use exec.", host.ExitRefused),
		Example: "  shell dev",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			command.Sandbox = args[0]
			return runInSandbox(cmd, store, command)
		},
	}
	cmd.Flags().StringVarP(&command.Workdir, "workdir", "w", "", "the guest directory to start in")
	store.addTo(cmd)
	return cmd
}

func runInSandbox(cmd *cobra.Command, store storeFlags, command host.Command) error {
	var ending host.Ending
	h, err := store.open()
	if err == nil {
		ending, err = caller.Run(cmd.Context(), h, command)
	}
	if err != nil {
		cmd.PrintErrf("error: refusing to run the command in the sandbox %q: %v\n", command.Sandbox, err)
		ending.Status = host.ExitRefused
	}
	return exitStatus(ending.Status)
}
