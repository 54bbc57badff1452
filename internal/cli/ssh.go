package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

const (
	// sshSuffix ends the name under which ssh knows a sandbox.
	sshSuffix = ".msb"
	sshProxy  = "ssh-proxy"
)

func sshConfigCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "ssh-config",
		Short: "Print the block of ~/.ssh/config that lets ssh, scp and editors into sandboxes",
		Long: "Print one block for ~/.ssh/config. With it, ssh, scp, sftp and an editor reach each active sandbox as NAME" + sshSuffix + ".\n" +
			"There is no key or port to manage, and a sandbox that is off is never started.\n\n" +
			"The remote side of an editor, such as VS Code's Remote-SSH, can run code on this machine, and the agent can change that side.",
		Example: "  ssh-config >>~/.ssh/config\n  ssh dev" + sshSuffix,
		Args:    cobra.NoArgs,
	}
	store.addTo(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, _ []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		// An editor runs ssh with neither the PATH nor the variables of a shell.
		flags, err := h.Monitor.Flags()
		if err != nil {
			return err
		}
		block, err := sshBlock(slices.Concat([]string{self, sshProxy}, flags), h.Paths().KnownHosts)
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), block)
		}
		return err
	})
	return cmd
}

// sshBlock starts with an empty line, since the file that it is added to may lack its last line break.
func sshBlock(proxy []string, knownHosts string) (string, error) {
	var words []string
	for _, word := range append(proxy, knownHosts) {
		// The command goes to the user's shell, and only plain quotes mean the same to every shell and to ssh.
		if strings.ContainsAny(word, "'\"\\$\r\n") {
			return "", fmt.Errorf("ssh cannot be given the path in %q: use one with no quote, backslash, $ or line break", word)
		}
		words = append(words, strings.ReplaceAll(word, "%", "%%"))
	}
	return fmt.Sprintf(`
Host *%s
  ProxyCommand '%s' -- '%%n'
  UserKnownHostsFile "%s"
  StrictHostKeyChecking yes
  ForwardAgent no
  ForwardX11 no
`, sshSuffix, strings.Join(words[:len(proxy)], "' '"), words[len(proxy)]), nil
}

func sshProxyCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: sshProxy + " HOST", Hidden: true, Args: cobra.ExactArgs(1)}
	store.addTo(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		name := strings.TrimSuffix(args[0], sshSuffix)
		if err := h.Streams.SSH(cmd.Context(), name, cmd.InOrStdin(), cmd.OutOrStdout()); err != nil {
			return fmt.Errorf("cannot reach the sandbox %q: %w", name, err)
		}
		return nil
	})
	return cmd
}
