package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/monitor"
	"github.com/msb-terraform/terraform-provider-msb/internal/monitor/autostart"
)

const (
	afterBootFlag = "after-boot"
	ownCopyFlag   = "own-copy"
)

func monitorCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{Use: daemon.Command, Hidden: true, Args: cobra.NoArgs}
	store.addTo(cmd)
	afterBoot := cmd.Flags().Bool(afterBootFlag, false, "also start the sandboxes that ran before the machine was restarted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := store.openHere()
		if err != nil {
			return err
		}
		var first host.Notice
		if !*afterBoot {
			_ = json.NewDecoder(cmd.InOrStdin()).Decode(&first) // A monitor that follows a killed one gets no notice.
		}
		first.Build, first.AfterBoot = h.Monitor.Build(), first.AfterBoot || *afterBoot
		// A store that has been deleted must not come back.
		if names, err := h.Sandboxes.Names(cmd.Context()); len(names) == 0 {
			return err
		}
		ctx := hclog.WithContext(cmd.Context(), hclog.New(&hclog.LoggerOptions{Level: hclog.Error}))
		return h.Monitor.Dir().Serve(ctx, first, func(inbox *daemon.Inbox) error {
			return (&monitor.Monitor{Open: store.openHere, Inbox: inbox, Pause: monitor.Wait}).Run(ctx)
		})
	}
	return cmd
}

func refreshCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "refresh NAME",
		Short: "Renew a sandbox's tokens now",
		Long: "Read each secret that has refresh or github_app again, and give the running sandbox the new value, as the monitor\n" +
			"does when that is due. NAME is a sandbox, or else a secret such as GITHUB_TOKEN, in every sandbox that has it.\nOn a cluster it must be a sandbox.",
		Example: "  refresh dev",
		Args:    cobra.ExactArgs(1),
	}
	store.addTo(cmd)
	asJSON := addJSONFlag(cmd)
	cmd.RunE = store.runOnHost(func(cmd *cobra.Command, h *host.Machine, args []string) error {
		renewed, err := caller.Refresh(cmd.Context(), h, args[0])
		if err != nil {
			err = fmt.Errorf("cannot refresh %q: %w", args[0], err)
		}
		var lines []string
		for _, r := range renewed {
			lines = append(lines, fmt.Sprintf("%s of %s is renewed, and is next due at %s", r.Secret, r.Sandbox, r.Next.Local().Format(time.DateTime)))
		}
		return errors.Join(err, printResult(cmd.OutOrStdout(), *asJSON, append([]caller.Renewed{}, renewed...), lines...))
	})
	return cmd
}

func autostartCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "autostart",
		Short: "Have the sandboxes come back after a reboot",
		Long: "Install a systemd user unit, or on macOS a launchd agent, that starts the sandboxes which were running before a reboot.\n" +
			"One that you have stopped stays stopped. One whose secret cannot be read stays off, and ls says why: a from_env never can be.\nOn another host than the one that applied it, only a secret with on_host or value_wo can.",
		Example: "  autostart\n  autostart --remove",
		Args:    cobra.NoArgs,
	}
	store.addTo(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	remove := cmd.Flags().Bool("remove", false, "remove it again")
	show := cmd.Flags().Bool("print", false, "print the unit, and install nothing")
	cmd.MarkFlagsMutuallyExclusive("remove", "print")
	// The program that a caller has put on its host goes once it is old.
	ownCopy := cmd.Flags().Bool(ownCopyFlag, false, "run a copy of this program that is kept in the store")
	_ = cmd.Flags().MarkHidden(ownCopyFlag)
	cmd.RunE = store.runOnHost(func(cmd *cobra.Command, h *host.Machine, _ []string) error {
		service := autostart.Service{OS: runtime.GOOS, Store: h.Paths().Home, Env: daemon.Settings()}
		path, err := service.Path()
		if *remove && err == nil {
			existed, err := service.Remove(cmd.Context())
			if !existed && err == nil {
				cmd.PrintErrln("autostart was not installed for", service.Store)
			} else if err == nil {
				cmd.PrintErrln("removed", path)
			}
			return err
		}
		self, selfErr := os.Executable()
		if *ownCopy {
			self, selfErr = h.Monitor.LastingProgram()
		}
		flags, flagsErr := h.Monitor.Flags()
		if err := errors.Join(err, selfErr, flagsErr); err != nil {
			return err
		}
		if service.Command = append([]string{self, daemon.Command, "--" + afterBootFlag}, flags...); *show {
			_, err := fmt.Fprint(cmd.OutOrStdout(), service.Text())
			return err
		}
		warning, err := service.Install(cmd.Context())
		if warn(cmd, warning); err != nil {
			return fmt.Errorf("cannot install autostart: %w", err)
		}
		cmd.PrintErrln("installed", path)
		return nil
	}, "--"+ownCopyFlag)
	return cmd
}
