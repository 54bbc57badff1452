package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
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
			"With --host, the name ends in that machine's, as in dev" + sshSuffix + "-big-example-com.\n" +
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
		flags, knownHosts, err := sshRoute(&store, h)
		if err != nil {
			return err
		}
		block, err := sshBlock(sshSuffixOf(h), slices.Concat([]string{self, sshProxy}, flags), knownHosts, keySuffix(h, "%n"))
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), block)
		}
		return err
	})
	return cmd
}

func sshRoute(store *storeFlags, h *host.Host) (flags []string, knownHosts string, err error) {
	if h.Far() {
		return h.Near.Flags, h.Near.KnownHosts(), nil
	}
	machine, err := store.openHere()
	if err != nil {
		return nil, "", err
	}
	flags, err = machine.Monitor.Flags()
	return flags, machine.Paths().KnownHosts, err
}

var notInSuffix = lexical.Pattern(`[^a-z0-9]+`)

// sshSuffixOf has no further dot for another machine, so that no block's pattern matches the sandboxes of another block.
func sshSuffixOf(h *host.Host) string {
	if !h.Far() {
		return sshSuffix
	}
	return sshSuffix + "-" + strings.Trim(notInSuffix().ReplaceAllString(strings.ToLower(hosts.Words(h.Near.Address)), "-"), "-")
}

// keySuffix follows the path of the known hosts, because each sandbox of a cluster has a key of its own. ssh reads %n as the name.
func keySuffix(h *host.Host, name string) string {
	if h.IsCluster() {
		return "." + name
	}
	return ""
}

// sshBlock starts with an empty line, since the file that it is added to may lack its last line break.
func sshBlock(suffix string, proxy []string, knownHosts, keySuffix string) (string, error) {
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
`, suffix, strings.Join(words[:len(proxy)], "' '"), words[len(proxy)]+keySuffix), nil
}

func sshProxyCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: sshProxy + " HOST", Hidden: true, Args: cobra.ExactArgs(1)}
	store.addTo(cmd)
	// The block alone says where its sandboxes are, whatever variables ssh has.
	store.address = hosts.Local
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		name := strings.TrimSuffix(args[0], sshSuffixOf(h))
		err := trustSandbox(cmd.Context(), h, name)
		if err == nil {
			err = h.Streams.SSH(cmd.Context(), name, cmd.InOrStdin(), cmd.OutOrStdout())
		}
		if err != nil {
			return fmt.Errorf("cannot reach the sandbox %q: %w", name, err)
		}
		return nil
	})
	return cmd
}

func trustSandbox(ctx context.Context, h *host.Host, name string) error {
	if !h.Far() {
		return nil
	}
	key, err := h.Of(name).Streams.PublicKey(ctx)
	if err != nil {
		return err
	}
	return h.Near.Trust(keySuffix(h, name+sshSuffixOf(h)), key)
}
