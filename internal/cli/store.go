package cli

import (
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

// storeFlags say where the sandboxes are.
type storeFlags struct {
	binary, home string
	cmd          *cobra.Command
}

// addTo also completes a first argument with the sandboxes' names.
func (f *storeFlags) addTo(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.binary, "msb-path", "", "the msb program (default: MSB_PATH, then PATH)")
	cmd.Flags().StringVar(&f.home, "msb-home", "", "msb's store (default: MSB_HOME, then ~/.microsandbox)")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return f.names(), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFile lets a file follow the sandbox's name.
func (f *storeFlags) completeFile(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return f.names(), cobra.ShellCompDirectiveNoFileComp
}

func (f *storeFlags) names() (names []string) {
	if h, err := f.open(); err == nil {
		names, _ = h.Sandboxes.Names() // A completion has nowhere to show an error.
	}
	return names
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			cmd.PrintErrln("warning:", warning)
		}
	}
}

func (f *storeFlags) open() (*host.Host, error) {
	return host.Open(host.Local(), host.Settings{MsbPath: f.binary, MsbHome: f.home, Version: f.cmd.Root().Version})
}

// run is the RunE of a command about sandboxes.
func (f *storeFlags) run(do func(*cobra.Command, *host.Host, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		h, err := f.open()
		if err != nil {
			return err
		}
		return do(cmd, h, args)
	}
}
