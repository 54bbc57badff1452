package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/inventory"
)

const whereImagesAre = "An image is one in msb, by its reference or its bare name, an OCI archive, or a reference that starts with its registry."

func addPlatformFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("platform", "", "the platform to take of an index (default: this machine's)")
}

func sbomCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sbom IMAGE",
		Short:   "Print an image's packages and their licences as SPDX JSON",
		Long:    "Print the packages that are in an image's layers, with their licences, as SPDX JSON.\n" + whereImagesAre,
		Example: "  sbom agent >sbom.json && grype sbom:sbom.json",
		Args:    cobra.ExactArgs(1),
	}
	platform := addPlatformFlag(cmd)
	var where hostFlags
	where.store.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		images, _, err := where.open()
		if err != nil {
			return err
		}
		contents, err := images.Inventory(cmd.Context(), args[0], *platform)
		if err != nil {
			return err
		}
		sbom, err := contents.SBOM()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(sbom)
		}
		return err
	}
	return cmd
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diff IMAGE IMAGE",
		Short:   "Say what differs between two images",
		Long:    "Say what differs between two images: packages, settings, and then files, by the step that made each.\n" + whereImagesAre,
		Example: "  diff before.tar agent",
		Args:    cobra.ExactArgs(2),
	}
	platform, asJSON := addPlatformFlag(cmd), addJSONFlag(cmd)
	limit := cmd.Flags().Uint("max-files", 20, "how many files to list for each step. --json has them all")
	var where hostFlags
	where.store.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		images, _, err := where.open()
		if err != nil {
			return err
		}
		var both [2]*inventory.Inventory
		for i, reference := range args {
			if both[i], err = images.Inventory(cmd.Context(), reference, *platform); err != nil {
				return err
			}
		}
		difference := inventory.Diff(both[0], both[1])
		lines := diffLines(difference, int(*limit))
		switch {
		case lines != nil || *asJSON:
		case slices.Equal(both[0].Config.RootFS.DiffIDs, both[1].Config.RootFS.DiffIDs):
			cmd.PrintErrln("the images have the same files and settings")
		default:
			cmd.PrintErrln("the images have the same files and settings. Their layers differ, as they do when a step writes a file that a later one removes or replaces")
		}
		return printResult(cmd.OutOrStdout(), *asJSON, difference, lines...)
	}
	return cmd
}

func diffLines(d inventory.Difference, limit int) (lines []string) {
	section := func(title string, entries []string, limit int) {
		if len(entries) > 0 {
			lines = append(lines, printable(title)+":")
		}
		for _, entry := range entries[:min(len(entries), limit)] {
			lines = append(lines, "  "+printable(entry))
		}
		if len(entries) > limit {
			lines = append(lines, fmt.Sprintf("  and %d more", len(entries)-limit))
		}
	}
	section("Packages", d.Packages, len(d.Packages))
	section("Settings", d.Settings, len(d.Settings))
	// A new time alone says the least, so those files come last.
	isTime := func(file inventory.FileChange) bool { return file.Change == "time" }
	times := slices.DeleteFunc(slices.Clone(d.Files), func(file inventory.FileChange) bool { return !isTime(file) })
	byStep := map[string][]string{}
	for _, file := range append(slices.DeleteFunc(slices.Clone(d.Files), isTime), times...) {
		byStep[file.Step] = append(byStep[file.Step], file.Path+" ("+file.Change+")")
	}
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		section("Files of "+strconv.Quote(step), byStep[step], limit)
	}
	return lines
}

// printable quotes a line of an image's that a terminal would act on.
func printable(line string) string {
	if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(line)
	}
	return line
}
