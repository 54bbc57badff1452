package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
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
		Example: "  logs dev --follow",
		Args:    cobra.RangeArgs(1, 2),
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

// sinceFlag is a time in the past.
type sinceFlag struct{ time.Time }

func addSinceFlag(cmd *cobra.Command) *sinceFlag {
	since := &sinceFlag{}
	cmd.Flags().Var(since, "since", "only from this time on: an age such as 8h or 7d, a date, or a date and a time")
	return since
}

func (*sinceFlag) Type() string { return "time" }

func (*sinceFlag) String() string { return "" }

func (f *sinceFlag) Set(text string) error {
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		age, err = time.ParseDuration(number + "h")
		age *= 24
	}
	if f.Time = time.Now().Add(-age); err == nil && age >= 0 {
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if f.Time, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			return nil
		}
	}
	return errors.New(`write it like 8h, 7d, 2026-03-01 or "2026-03-01 18:00"`)
}

func eventsCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:     "events SANDBOX",
		Short:   "Print what has happened to a sandbox",
		Long:    "Print a sandbox's applies, boots, stops, crashes, renewals, fetches, backups and restores, the oldest first.",
		Example: "  events dev --since 12h",
		Args:    cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	asJSON, follow, since := addJSONFlag(cmd), addFollowFlag(cmd), addSinceFlag(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		_, err := host.Receive(h.Streams.Events(cmd.Context(), args[0], since.Time, *follow), func(event host.Event) {
			text := event.Text
			if event.Failed {
				text = "failed: " + text
			}
			printLine(cmd, *asJSON, event, fmt.Sprintf("%s  %-7s  %s", event.Time.Local().Format(time.DateTime), event.Kind, text))
		})
		if err != nil {
			return fmt.Errorf("cannot read the events of the sandbox %q: %w", args[0], err)
		}
		return nil
	})
	return cmd
}
