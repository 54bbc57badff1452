package cli

import (
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

// storeFlags say where the sandboxes are.
type storeFlags struct{ binary, home string }

// addTo also completes a first argument with the sandboxes' names.
func (f *storeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.binary, "msb-path", "", "the msb program (default: MSB_PATH, then PATH)")
	cmd.Flags().StringVar(&f.home, "msb-home", "", "msb's store (default: MSB_HOME, then ~/.microsandbox)")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if h, err := f.open(); err == nil && len(args) == 0 {
			names, _ = h.Sandboxes.Names() // There is nowhere to show an error.
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *storeFlags) open() (*host.Host, error) {
	return host.Open(host.Local(), host.Settings{MsbPath: f.binary, MsbHome: f.home})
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
