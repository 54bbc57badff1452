package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

func lsCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List the sandboxes with their sessions, and why any is not active", Example: "  ls --json", Args: cobra.NoArgs}
	store.addTo(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	asJSON := addJSONFlag(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, _ []string) error {
		summaries, err := h.Sandboxes.List(cmd.Context())
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "IMAGE", "OWNER", "PORTS", "SESSIONS", "STATE"}}
		for _, s := range summaries {
			var ports []string
			for _, port := range s.Ports {
				ports = append(ports, fmt.Sprintf("%s->%d/%s", port.HostAddress(), port.Guest, port.Protocol))
			}
			state := "active"
			if !s.Active {
				state = "not active: " + s.Why
			}
			if len(s.Troubles) > 0 {
				state += "; " + strings.Join(s.Troubles, "; ")
			}
			rows = append(rows, []string{s.Name, s.Image, s.Owner, strings.Join(ports, ","), strings.Join(s.Sessions, ","), state})
		}
		return printResult(cmd.OutOrStdout(), *asJSON, summaries, table(rows))
	})
	return cmd
}

// table aligns its cells, each of which becomes one line of plain text.
func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(strings.Join(strings.Fields(lexical.PlainText(cell)), " "), "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A strings.Builder cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
}

func startCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "start SANDBOX",
		Short: "Bring a sandbox back after a stop, a reboot or a crash",
		Long: "Bring back what was last applied, with its secrets, Docker and on_start. It reads each secret again, so a\n" +
			"variable of from_env must be set. It never starts a sandbox that is disabled, or whose last apply failed.",
		Example: "  start dev",
		Args:    cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		// A line that is redrawn would write over a password manager's prompt.
		cmd.PrintErrln("starting", args[0])
		outcome, err := caller.Start(cmd.Context(), h, args[0])
		if warn(cmd, outcome.Warnings...); err != nil {
			return fmt.Errorf("cannot start the sandbox %q: %w", args[0], err)
		}
		cmd.PrintErrln(args[0], "is active")
		return nil
	})
	return cmd
}

func stopCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "stop SANDBOX",
		Short: "Shut a sandbox down until start or the next apply",
		Long: "Shut a sandbox down cleanly. Its sessions end, and its disk is kept. It stays off, also through a reboot, until\n" +
			"start or the next terraform apply. To keep it off through an apply too, set enabled = false.",
		Example: "  stop dev",
		Args:    cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		_, stop := showProgress(cmd, "stopping "+args[0])
		sessions, err := h.Sandboxes.Stop(cmd.Context(), args[0])
		if stop(); err != nil {
			return fmt.Errorf("cannot stop the sandbox %q: %w", args[0], err)
		}
		if len(sessions) > 0 {
			cmd.PrintErrln("ended", plan.NameSessions(sessions))
		}
		cmd.PrintErrln(args[0], "is stopped")
		return nil
	})
	return cmd
}
