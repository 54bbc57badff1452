package cli

import "github.com/spf13/cobra"

func imageCommands() []*cobra.Command {
	return nil
}
