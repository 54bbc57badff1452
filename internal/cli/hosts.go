package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

type hostsEntry struct {
	image.Registry
	Suggestion egress.Suggestion `json:"suggestion,omitzero"`
}

func hostsCommand() *cobra.Command {
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "hosts IMAGE",
		Short: "Print the policy's lines for an image's package registries",
		Long: "Ask the package managers of an image in msb which registries they use, and print the lines that an\n" +
			"msb_egress_policy needs for them. They run in a container of BuildKit's, with no network.",
		Example: "  hosts agent",
		Args:    cobra.ExactArgs(1),
	}
	host.addTo(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		images, _, err := host.open()
		if err != nil {
			return err
		}
		registries, err := images.Registries(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		entries := []hostsEntry{}
		var lines []string
		var suggestions []egress.Suggestion
		for _, registry := range registries {
			entry := hostsEntry{registry, egress.SuggestURL(registry.URL)}
			entries, suggestions = append(entries, entry), append(suggestions, entry.Suggestion)
			lines = append(lines, fmt.Sprintf("# %s: %s", registry.Manager, registry.URL))
		}
		if len(entries) == 0 {
			cmd.PrintErrln("no package manager of this image names a registry")
		}
		return printResult(cmd.OutOrStdout(), *asJSON, entries, append(lines, egress.Lines(suggestions)...)...)
	}
	return cmd
}
