package cli

import (
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/overssh"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
)

// serveCommand is what a caller on another machine starts here.
func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: overssh.ServeCommand + " MARK SETTINGS", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return overssh.Serve(cmd.Context(), cmd.Root().Version, args[0], args[1])
		},
	}
}

func attachHereCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: remote.AttachCommand, Hidden: true, Args: cobra.NoArgs}
	store.addFlags(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, _ []string) error { return remote.AttachHere(cmd.Context(), h) })
	return cmd
}
