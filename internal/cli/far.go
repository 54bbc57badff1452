package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/launch"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
)

// serveCommand is what a caller on another machine starts here.
func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: launch.ServeCommand + " MARK SETTINGS", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return launch.Serve(cmd.Context(), cmd.Root().Version, args[0], args[1])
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

// podCommand is the first process of a sandbox's pod.
func podCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: pod.Command + " SANDBOX", Hidden: true, Args: cobra.ExactArgs(1)}
	store.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		machine, err := store.openHere()
		if err != nil {
			return err
		}
		return (&pod.Supervisor{
			Sandbox: args[0], Machine: machine, Log: cmd.OutOrStdout(),
			First: strings.HasSuffix(os.Getenv(pod.NameVariable), "-0"), Resume: os.Getenv(pod.ResumeVariable) == "true",
		}).Run(cmd.Context())
	}
	return cmd
}
