package cli

import (
	"errors"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
)

func execCommand() *cobra.Command {
	var command sandbox.Command
	var binary, home string
	cmd := &cobra.Command{
		Use:   "exec SANDBOX -- COMMAND [ARG]...",
		Short: "Run a command in a sandbox that Terraform has applied",
		Long: fmt.Sprintf(`Run a command in an active sandbox, in the directory that matches the current one, with its
input, output, signals and exit status passed through.

If the sandbox is disabled and has when_off = "host", the command runs on this machine. In
every other case it is not run, and the exit status is %d.`, shell.ExitRefused),
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || (len(args) < 2 && !command.Shell) {
				return errors.New("give a sandbox's name, then --, then the command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			command.Sandbox, command.Args = args[0], args[1:]
			status := 0
			client, err := msb.New(msb.Local(), binary, home)
			if err == nil {
				status, err = sandbox.New(client).Run(cmd.Context(), command)
			}
			if err != nil {
				cmd.PrintErrf("error: refusing to run the command in the sandbox %q: %v\n", command.Sandbox, err)
				status = shell.ExitRefused
			}
			return exitStatus(status)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&command.Workdir, "workdir", "w", "", "the guest directory to run in")
	flags.BoolVar(&command.Shell, "shell", false, "pass the arguments to a shell, as in: --shell SANDBOX -- -c 'ls | wc'")
	flags.StringVar(&command.Owner, "owner", "", "refuse unless the sandbox is this owner's")
	flags.StringVar(&binary, "msb-path", "", "the msb program (default: MSB_PATH, then PATH)")
	flags.StringVar(&home, "msb-home", "", "msb's store (default: MSB_HOME, then ~/.microsandbox)")
	return cmd
}
