package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

type blockedResult struct {
	Since   time.Time       `json:"since"`
	Blocked []blocked.Entry `json:"blocked"`
	Lines   []string        `json:"lines"`
	Gaps    int             `json:"gaps,omitempty"`
}

func blockedCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "blocked SANDBOX",
		Short: "Show what a sandbox's policy refused, and the lines that would allow it",
		Long: "Show what a sandbox has been refused in all its life and still would be, and the lines that would allow it. It changes\n" +
			"nothing: add those that you want to the configuration, and apply it. The guest chose these names, so read them first.\n\n" +
			"msb does not log a refused address, a wrong port on an allowed name, or UDP other than DNS.",
		Example: "  blocked dev --since 12h",
		Args:    cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	asJSON, follow, since := addJSONFlag(cmd), addFollowFlag(cmd), addSinceFlag(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		refusals, err := host.Receive(h.Streams.Blocked(cmd.Context(), args[0], since.Time, *follow), func(entry blocked.Entry) {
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
	return []string{entry.Host, strconv.Itoa(entry.Count), entry.First.Local().Format(time.DateTime), entry.Last.Local().Format(time.DateTime), reason}
}

func printBlocked(cmd *cobra.Command, asJSON bool, refusals host.Refusals) error {
	result := blockedResult{Since: refusals.Since, Blocked: refusals.Entries, Gaps: refusals.Gaps}
	rows := [][]string{{"HOST", "COUNT", "FIRST", "LAST", "REASON"}}
	var suggestions []egress.Suggestion
	for _, entry := range result.Blocked {
		rows, suggestions = append(rows, blockedRow(entry)), append(suggestions, entry.Suggestion)
	}
	result.Lines = append([]string{}, egress.Lines(suggestions)...)
	since := "since " + refusals.Since.Local().Format(time.DateTime)
	if refusals.Since.IsZero() {
		since = "so far"
	}
	lines := []string{"Nothing was refused " + since + ", apart from what is allowed by now."}
	if len(result.Blocked) > 0 {
		lines = []string{"Refused " + since + ":", "", table(rows)}
	}
	if len(result.Lines) > 0 {
		lines = append(append(lines, "", "To allow them, add to the msb_egress_policy:", ""), result.Lines...)
	}
	if refusals.Gaps > 0 {
		lines = append(lines, "", "The list may lack some, because msb has dropped a part of its log before the monitor could read it.")
	}
	if advice := blocked.Advice(result.Blocked); advice != "" {
		lines = append(lines, "", advice)
	}
	return printResult(cmd.OutOrStdout(), asJSON, result, lines...)
}
