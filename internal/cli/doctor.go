package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

type doctorResult struct {
	OK     bool      `json:"ok"`
	Checks []finding `json:"checks"`
}

func doctorCommand() *cobra.Command {
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check msb, KVM, the builder and the disk, and say how to fix each",
		Long:  "Check what this host needs, and say how to fix what it lacks. It boots nothing.\nThe exit status is 1 if a check fails, and 0 if there are only warnings.",
		Args:  cobra.NoArgs,
	}
	host.addTo(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		images, client, err := host.open()
		if err != nil {
			return err
		}
		result := doctorResult{Checks: examine(cmd.Context(), client, images.Finder, images.CacheDir())}
		result.OK = !slices.ContainsFunc(result.Checks, func(check finding) bool { return check.Status == failed })
		var lines []string
		for _, check := range result.Checks {
			lines = append(lines, fmt.Sprintf("%-8s%-9s%s", check.Status, check.Name, strings.ReplaceAll(check.Detail, "\n", "\n"+strings.Repeat(" ", 17))))
		}
		if err := printResult(cmd.OutOrStdout(), *asJSON, result, lines...); err != nil || result.OK {
			return err
		}
		return exitStatus(exitFailure)
	}
	return cmd
}
