package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// resetTerminal turns off what tmux has turned on: the mouse, focus and paste reports, and the other screen. After a lost connection tmux cannot.
const resetTerminal = "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[>4m\x1b[?1047l\x1b[?25h\x1b[m"

func attachCommand() *cobra.Command {
	var session host.Session
	command := host.Command{GuestOnly: true, Session: &session}
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "attach SANDBOX [-- COMMAND [ARG]...]",
		Short: "Run an agent in a session that outlives this terminal, or join it again",
		Long: "Start a command in a session in the guest, or join the session that runs it. To leave it running, press Ctrl-b and\n" +
			"then d, or close the terminal. With no command, it joins the one session that there is, or opens a shell.\n\n" +
			"After a restart of the VM, claude, codex, gemini and opencode come back in their last conversation. The image needs tmux.",
		Example: "  attach dev -- claude\n  attach dev --session web --detach -- npm run dev\n  attach dev --session web",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); len(args) == 0 || (dash != 1 && (dash >= 0 || len(args) > 1)) {
				return errors.New("give a sandbox's name, and put -- before a command")
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w. Put -- before the command, as in: attach dev -- claude --model opus", err)
	})
	flags := cmd.Flags()
	flags.StringVarP(&session.Name, "session", "s", "", "the session's `name` (default: that of the command's program)")
	flags.BoolVarP(&session.Detach, "detach", "d", false, "start the session, and do not show it")
	flags.StringVarP(&command.Workdir, "workdir", "w", "", "the guest directory to start in")
	store.addTo(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		if !session.Detach && (!term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd()))) {
			return usageError{errors.New("attach needs a terminal. Add --detach to start the session without one")}
		}
		command.Sandbox, command.Args = args[0], args[1:]
		ending, err := caller.Run(cmd.Context(), h, command)
		switch {
		case err != nil:
			cmd.PrintErrf("error: cannot attach to the sandbox %q: %v\n", args[0], err)
			ending.Status = host.ExitRefused
		case session.Detach && ending.Status == 0:
			cmd.PrintErrf("To join it, run: %s attach%s %s --session %s\n", shortName, store.hint(), args[0], lexical.PlainText(ending.Session))
		case !session.Detach && ending.Status != 0:
			fmt.Fprint(cmd.OutOrStdout(), resetTerminal)
		}
		return exitStatus(ending.Status)
	})
	return cmd
}
