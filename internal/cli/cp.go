package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// inSandbox splits SANDBOX:PATH. A path on this machine that has a colon starts with . or /, as for scp.
func inSandbox(arg string) (sandbox, path string, found bool) {
	sandbox, path, found = strings.Cut(arg, ":")
	return sandbox, path, found && microvm.CheckObjectName(sandbox) == nil
}

func cpCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "cp SOURCE... TARGET",
		Short: "Copy files and directories into a sandbox, or out of it",
		Long: "Copy files and directories as cp -R does. One side is SANDBOX:PATH, where a relative path starts in the sandbox's\n" +
			"workdir, and ~ is the agent's home. A source that ends in /. stands for the directory's content. Missing directories are made.\n\n" +
			"What goes in belongs to the agent. What comes out stays inside TARGET: a link that leads out of it is left out, and so is .git.",
		Example: "  cp notes.md dev:\n  cp dev:dist ./dist",
		Args:    cobra.MinimumNArgs(2),
	}
	store.addTo(cmd)
	cmd.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		for _, name := range store.names() {
			if typed != "" && strings.HasPrefix(name, typed) {
				names = append(names, name+":")
			}
		}
		// With no name to offer, the shell completes a file.
		return names, cobra.ShellCompDirectiveNoSpace
	}
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		copies, err := copiesOf(args[:len(args)-1], args[len(args)-1])
		if err != nil {
			return usageError{err}
		}
		for i, c := range copies {
			counter, stop := showProgress(cmd, "copying "+args[i])
			c.Progress = counter
			warnings, err := c.Run(cmd.Context(), h)
			stop()
			if warn(cmd, warnings...); err != nil {
				way := "out of"
				if c.In {
					way = "into"
				}
				return fmt.Errorf("cannot copy %s %s the sandbox %q: %w", cmp.Or(c.Source, "."), way, c.Sandbox, err)
			}
		}
		return nil
	})
	return cmd
}

func copiesOf(sources []string, target string) (copies []caller.Copy, err error) {
	// Several sources go into a directory, or each would replace the last.
	if len(sources) > 1 && !strings.HasSuffix(target, ":") && !strings.HasSuffix(target, "/") {
		target += "/"
	}
	into, guestTarget, in := inSandbox(target)
	for _, source := range sources {
		switch from, guestSource, out := inSandbox(source); {
		case in == out || source == "" || target == "":
			return nil, errors.New("exactly one side must be SANDBOX:PATH, as in: cp notes.md dev:/workspace")
		case in:
			copies = append(copies, caller.Copy{Sandbox: into, Source: source, Target: guestTarget, In: true})
		default:
			copies = append(copies, caller.Copy{Sandbox: from, Source: guestSource, Target: target})
		}
	}
	return copies, nil
}
