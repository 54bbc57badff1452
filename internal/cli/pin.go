package cli

import (
	"github.com/spf13/cobra"
)

func pinCommand() *cobra.Command {
	var source specFlags
	var update bool
	cmd := &cobra.Command{
		Use:   "pin -f SPEC",
		Short: "Write the base's digest into a spec, so that its hash is the same everywhere",
		Long: "Look up the base's tag, and write its digest into the spec. For a Dockerfile, write into it the digest of\n" +
			"each image that it names without a variable. Nothing else in the file changes. Standard output has each reference that was written.",
		Args: noArguments,
	}
	source.addTo(cmd)
	cmd.Flags().BoolVar(&update, "update", false, "look up a tag again even if it has a digest")
	asJSON := addJSONFlag(cmd)
	_ = cmd.MarkFlagRequired("file")
	var where hostFlags
	where.store.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		images, _, err := where.open()
		if err != nil {
			return err
		}
		image, err := source.read(cmd.Context(), images)
		if err != nil {
			return err
		}
		pinned, err := images.Pin(cmd.Context(), image, update)
		if err != nil {
			return inFlagsWords(err)
		}
		if len(pinned.References) == 0 {
			cmd.PrintErrln("nothing changed: the base is pinned, or is on this host")
		}
		return printResult(cmd.OutOrStdout(), *asJSON, pinned, pinned.References...)
	}
	return cmd
}
