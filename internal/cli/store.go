package cli

import (
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
)

// storeFlags say where the sandboxes are.
type storeFlags struct{ binary, home string }

// addTo also completes a first argument with the sandboxes' names.
func (f *storeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.binary, "msb-path", "", "the msb program (default: MSB_PATH, then PATH)")
	cmd.Flags().StringVar(&f.home, "msb-home", "", "msb's store (default: MSB_HOME, then ~/.microsandbox)")
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if sandboxes, err := f.open(); err == nil && len(args) == 0 {
			names, _ = sandboxes.Names() // There is nowhere to show an error.
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *storeFlags) open() (*sandbox.Manager, error) {
	client, err := msb.New(msb.Local(), f.binary, f.home)
	if err != nil {
		return nil, err
	}
	return sandbox.New(client), nil
}

// run is the RunE of a command about sandboxes.
func (f *storeFlags) run(do func(*cobra.Command, *sandbox.Manager, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		sandboxes, err := f.open()
		if err != nil {
			return err
		}
		return do(cmd, sandboxes, args)
	}
}
