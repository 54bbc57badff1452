package cli

import (
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

type pruneResult struct {
	Images []string `json:"images"`
	DryRun bool     `json:"dry_run"`
}

func pruneCommand() *cobra.Command {
	var all bool
	var result pruneResult
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove our images that nothing uses",
		Long: "Remove from msb the images that this program registered, and that no Terraform resource, no newest build and\n" +
			"no sandbox uses. Any other image stays. Standard output has the reference of each.",
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVarP(&result.DryRun, "dry-run", "n", false, "only list them")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also the newest image of each build command, and those kept by keep_on_destroy")
	asJSON := addJSONFlag(cmd)
	var store storeFlags
	store.addFlags(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, _ []string) error {
		removed, err := h.Images.Prune(cmd.Context(), all, result.DryRun)
		if err != nil {
			return err
		}
		result.Images = append([]string{}, removed...)
		switch {
		case *asJSON:
		case len(result.Images) == 0 && !all:
			cmd.PrintErrln("nothing to remove; --all includes the newest builds")
		case len(result.Images) == 0:
			cmd.PrintErrln("nothing to remove")
		case result.DryRun:
			cmd.PrintErrln("would remove:")
		default:
			cmd.PrintErrln("removed:")
		}
		return printResult(cmd.OutOrStdout(), *asJSON, result, result.Images...)
	})
	return cmd
}
