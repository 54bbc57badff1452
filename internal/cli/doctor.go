package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

type doctorResult struct {
	OK     bool           `json:"ok"`
	Checks []host.Finding `json:"checks"`
}

func doctorCommand() *cobra.Command {
	var flags hostFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check msb, KVM, the builder and the disk, and say how to fix each",
		Long:  "Check what the host needs, and say how to fix what it lacks. It boots nothing.\nWith --host, the builder and the last disk are still this machine's.\nThe exit status is 1 if a check fails, and 0 if there are only warnings.",
		Args:  cobra.NoArgs,
	}
	flags.addTo(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		images, h, err := flags.open()
		if err != nil {
			return err
		}
		checks := checkHost(cmd.Context(), h)
		// The two checks of disks stand together at the end.
		at := len(checks)
		if checks[at-1].Name == "disk" {
			at--
		}
		checks = slices.Insert(checks, at, checkBuilder(cmd.Context(), images.Finder))
		result := doctorResult{Checks: append(checks, host.CheckDisk(images.CacheDir(), "XDG_CACHE_HOME, or the provider's cache_dir"))}
		result.OK = !slices.ContainsFunc(result.Checks, func(check host.Finding) bool { return check.Status == host.Failed })
		var lines []string
		for _, check := range result.Checks {
			lines = append(lines, fmt.Sprintf("%-8s%-9s%s", check.Status, check.Name, strings.ReplaceAll(lexical.PlainText(check.Detail), "\n", "\n"+strings.Repeat(" ", 17))))
		}
		if err := printResult(cmd.OutOrStdout(), *asJSON, result, lines...); err != nil || result.OK {
			return err
		}
		return exitStatus(exitFailure)
	}
	return cmd
}

func checkHost(ctx context.Context, h *host.Host) []host.Finding {
	checks, err := h.Examine(ctx)
	switch {
	case err != nil:
		return []host.Finding{{Name: "host", Status: host.Failed, Detail: err.Error()}}
	case h.Far() && !h.IsCluster():
		return slices.Insert(checks, 0, host.Finding{Name: "host", Status: host.Passed, Detail: h.Near.Address + " runs this version of the program"})
	}
	return checks
}

// checkBuilder starts the private buildkitd if that is the builder.
func checkBuilder(ctx context.Context, finder builder.Finder) host.Finding {
	connection, err := finder.Connect(ctx)
	if err != nil {
		return host.Finding{Name: "builder", Status: host.Failed, Detail: err.Error()}
	}
	defer connection.Close()
	description, err := connection.Describe(ctx)
	if err != nil {
		return host.Finding{Name: "builder", Status: host.Failed, Detail: fmt.Sprintf("%s: %v", connection.Address, err)}
	}
	return host.Finding{Name: "builder", Status: host.Passed, Detail: description}
}
