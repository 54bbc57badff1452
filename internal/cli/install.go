package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// shortName is what people type.
const shortName = "msbtf"

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Put this program on PATH as " + shortName + ", with shell completion",
		Long:  "Copy this program to PREFIX/bin/" + shortName + ", and its completions for bash, zsh and fish into PREFIX/share.",
		Args:  cobra.NoArgs,
	}
	prefix := cmd.Flags().String("prefix", "", "the `directory` to install under (default: ~/.local, and /usr/local for root)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		usual := "~/.local"
		if os.Geteuid() == 0 {
			usual = "/usr/local"
		}
		dir, err := hostfile.Absolute("", cmp.Or(*prefix, usual))
		if err == nil {
			err = install(cmd.Root(), dir)
		}
		if err != nil {
			return fmt.Errorf("cannot install %s (%w): give --prefix a directory that you can write to", shortName, err)
		}
		bin := filepath.Join(dir, "bin")
		if !slices.Contains(filepath.SplitList(os.Getenv("PATH")), bin) {
			cmd.PrintErrf("warning: %s is not on PATH. Add it in your shell's profile\n", bin)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Installed", filepath.Join(bin, shortName))
		return nil
	}
	return cmd
}

func install(root *cobra.Command, prefix string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	var bash, zsh, fish bytes.Buffer
	root.Use = shortName
	if err := errors.Join(err, root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)); err != nil {
		return err
	}
	write := func(name string, content []byte, mode os.FileMode) error {
		return hostfile.WriteUserFile(filepath.Join(prefix, name), content, mode)
	}
	if err := write("bin/"+shortName, program, 0o755); err != nil {
		return err
	}
	return errors.Join(
		write("share/bash-completion/completions/"+shortName, bash.Bytes(), 0o644),
		write("share/zsh/site-functions/_"+shortName, zsh.Bytes(), 0o644),
		write("share/fish/vendor_completions.d/"+shortName+".fish", fish.Bytes(), 0o644),
	)
}
