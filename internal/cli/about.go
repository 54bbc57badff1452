package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type versionResult struct {
	Version  string `json:"version"`
	Platform string `json:"platform"`
}

func versionCommand(version string) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return printResult(cmd.OutOrStdout(), *asJSON, versionResult{version, runtime.GOOS + "/" + runtime.GOARCH}, cmd.Root().Name()+" version "+version)
	}
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of a spec file, for editors", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printResult(cmd.OutOrStdout(), true, strict.JSONSchema[spec.Image]("An msb image's spec"))
		},
	}
}
