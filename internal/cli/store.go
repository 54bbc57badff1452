package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// storeFlags say where the sandboxes and the images are.
type storeFlags struct {
	address, program string
	binary, home     string
	// redial is for a command that outlives a connection.
	redial bool
	cmd    *cobra.Command
}

func (f *storeFlags) addFlags(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.address, "host", "", "where the sandboxes are: local, or an `address` like ssh://agents@big.example.com or kubernetes://prod/agents (default: "+hosts.Variable+", then local)")
	flags.StringVar(&f.program, "host-program", "", "the `file` of this program for a host of another architecture (default: "+program.Variable+", then the release's)")
	flags.StringVar(&f.binary, "msb-path", "", "the msb program on the host (default: its MSB_PATH, then its PATH)")
	flags.StringVar(&f.home, "msb-home", "", "msb's store on the host (default: its MSB_HOME, then ~/.microsandbox)")
}

// addTo also completes a first argument with the sandboxes' names.
func (f *storeFlags) addTo(cmd *cobra.Command) {
	f.addFlags(cmd)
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

// completionTimeout keeps a host that is down from holding up the user's shell.
const completionTimeout = 3 * time.Second

func (f *storeFlags) names() (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	if h, err := f.open(); err == nil {
		names, _ = h.Sandboxes.Names(ctx) // A completion has nowhere to show an error.
	}
	return slices.DeleteFunc(names, func(name string) bool { return microvm.CheckObjectName(name) != nil })
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			cmd.PrintErrln("warning:", lexical.PlainText(warning))
		}
	}
}

// pool needs no Close, because a connection ends with this process.
func (f *storeFlags) pool() *hosts.Pool {
	return &hosts.Pool{System: host.Local(), Program: f.program, Redial: f.redial, Settings: host.Settings{MsbPath: f.binary, MsbHome: f.home, Version: f.cmd.Root().Version}}
}

func (f *storeFlags) hostAddress() (string, error) {
	if err := hosts.Check(f.address); err != nil {
		return "", usageError{fmt.Errorf("--host %w", err)}
	}
	return hosts.OrDefault(f.address)
}

func (f *storeFlags) open() (*host.Host, error) {
	address, err := f.hostAddress()
	if err != nil {
		return nil, err
	}
	return f.pool().Open(address)
}

// openHere ignores --host and its variable.
func (f *storeFlags) openHere() (*host.Machine, error) { return f.pool().Machine() }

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

// runOnHost is run for a command that needs nothing of the caller's machine. Another host runs
// it for itself, with the flags that were given and with farFlags.
func (f *storeFlags) runOnHost(do func(*cobra.Command, *host.Machine, []string) error, farFlags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		address, err := f.hostAddress()
		if err != nil {
			return err
		}
		if hosts.IsLocal(address) {
			machine, err := f.openHere()
			if err != nil {
				return err
			}
			return do(cmd, machine, args)
		}
		far, err := f.pool().OpenFar(address)
		if err != nil {
			return err
		}
		words := append([]string{cmd.Name()}, farFlags...)
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Value.Type() == "bool" {
				words = append(words, "--"+flag.Name+"="+flag.Value.String())
			}
		})
		if far.IsCluster() && len(args) == 0 {
			return fmt.Errorf("a cluster needs no %s, because it brings each sandbox back by itself", cmd.Name())
		}
		status, err := far.Run(cmd.Context(), strings.Join(args, ""), slices.Concat(words, []string{"--"}, args), cmd.OutOrStdout(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return exitStatus(status)
	}
}

// hint is what a suggested command needs to reach the same host.
func (f *storeFlags) hint() string {
	if f.address == "" {
		return ""
	}
	return " --host " + f.address
}
