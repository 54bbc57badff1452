package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
)

func superviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:    builder.SuperviseCommand + " DIR IDLE",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			idle, err := time.ParseDuration(args[1])
			if err != nil {
				return err
			}
			return builder.Supervise(cmd.Context(), args[0], idle)
		},
	}
}
