package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func addFollowFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("follow", "f", false, "go on until interrupted")
}

// printLine is printResult for one of many results. As JSON, each has one line.
func printLine[T any](cmd *cobra.Command, asJSON bool, result T, line string) {
	if asJSON {
		_ = json.NewEncoder(cmd.OutOrStdout()).Encode(result) // A closed output ends the process.
	} else {
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
}

func logsCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "logs SANDBOX [COMMAND]",
		Short: "Print a sandbox's boot log, and what on_start printed",
		Long: "Print a sandbox's boot log, and what each on_start command has printed since the last boot.\n" +
			"COMMAND is the name of one of those, or boot. Only the boot log can be read while the VM is not running.",
		Args: cobra.RangeArgs(1, 2),
	}
	store.addTo(cmd)
	asJSON, follow := addJSONFlag(cmd), addFollowFlag(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		only := append(args, "")[1]
		_, err := host.Receive(h.Streams.Logs(cmd.Context(), args[0], only, *follow), func(line host.LogLine) {
			text := line.Text
			if only == "" {
				text = line.Source + " | " + text
			}
			printLine(cmd, *asJSON, line, text)
		})
		if err != nil {
			return fmt.Errorf("cannot read the logs of the sandbox %q: %w", args[0], err)
		}
		return nil
	})
	return cmd
}

type blockedResult struct {
	Since   time.Time       `json:"since"`
	Blocked []blocked.Entry `json:"blocked"`
	Lines   []string        `json:"lines"`
}

func blockedCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "blocked SANDBOX",
		Short: "Show what a sandbox's policy refused, and the lines that would allow it",
		Long: "Show what a sandbox's policy refused, and the lines that would allow it. It changes nothing: add those that\n" +
			"you want to the configuration, and apply it. The guest chose these names, so read them first.\n\n" +
			"msb does not log a refused address, a wrong port on an allowed name, or UDP other than DNS.",
		Args: cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	asJSON, follow := addJSONFlag(cmd), addFollowFlag(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		refusals, err := host.Receive(h.Streams.Blocked(cmd.Context(), args[0], *follow), func(entry blocked.Entry) {
			printLine(cmd, *asJSON, entry, table([][]string{append(blockedRow(entry), egress.Lines([]egress.Suggestion{entry.Suggestion})...)}))
		})
		if err != nil {
			return fmt.Errorf("cannot tell what the sandbox %q was refused: %w", args[0], err)
		}
		return printBlocked(cmd, *asJSON, refusals)
	})
	return cmd
}

func blockedRow(entry blocked.Entry) []string {
	reason := string(entry.Reason)
	if entry.Secret != "" {
		reason += " of " + entry.Secret
	}
	return []string{entry.Host, strconv.Itoa(entry.Count), entry.Last.Local().Format(time.DateTime), reason}
}

func printBlocked(cmd *cobra.Command, asJSON bool, refusals host.Refusals) error {
	result := blockedResult{Since: refusals.Since, Blocked: refusals.Entries}
	rows := [][]string{{"HOST", "COUNT", "LAST", "REASON"}}
	var suggestions []egress.Suggestion
	for _, entry := range result.Blocked {
		rows, suggestions = append(rows, blockedRow(entry)), append(suggestions, entry.Suggestion)
	}
	result.Lines = append([]string{}, egress.Lines(suggestions)...)
	since := "since " + refusals.Since.Local().Format(time.DateTime) + ", where msb's log begins"
	lines := []string{"Nothing was refused " + since + "."}
	if len(result.Blocked) > 0 {
		lines = []string{"Refused " + since + ":", "", table(rows)}
	}
	if len(result.Lines) > 0 {
		lines = append(append(lines, "", "To allow them, add to the msb_egress_policy:", ""), result.Lines...)
	}
	if advice := blocked.Advice(result.Blocked); advice != "" {
		lines = append(lines, "", advice)
	}
	return printResult(cmd.OutOrStdout(), asJSON, result, lines...)
}
