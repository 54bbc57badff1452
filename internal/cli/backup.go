package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/backup"
)

func backupCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "backup SANDBOX FILE",
		Short: "Write a sandbox's disk and volumes into one file",
		Long: "Write a sandbox's root disk and volumes, as they are at one moment, into one compressed file. A sandbox that runs is\n" +
			"paused meanwhile, and its sessions go on afterwards. The file has no secret's value, no mount and no image.",
		Example: "  backup dev dev.tar.zst",
		Args:    cobra.ExactArgs(2),
	}
	store.addTo(cmd)
	cmd.ValidArgsFunction = store.completeFile
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		if isOtherFile(args[1]) {
			return fmt.Errorf("%s exists, and is not a backup: choose another name, or delete it first", args[1])
		}
		file, err := hostfile.BeginPrivateFile(args[1])
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", args[1], hostfile.WithoutPath(err))
		}
		defer file.Close()
		written, stop := showProgress(cmd, "writing "+args[1])
		warnings, err := h.Backups.Write(cmd.Context(), args[0], io.MultiWriter(file, written))
		if err == nil {
			err = file.Commit()
		}
		stop()
		if warn(cmd, warnings...); err != nil {
			return fmt.Errorf("cannot back up the sandbox %q: %w", args[0], hostfile.Explain(err))
		}
		cmd.PrintErrf("wrote %s to %s\n", written.size(), args[1])
		return nil
	})
	return cmd
}

// isOtherFile keeps a slip in the name from costing the user a file. An earlier backup may be replaced.
func isOtherFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	earlier, err := backup.Open(file)
	if err == nil {
		earlier.Close()
	}
	return err != nil
}

func restoreCommand() *cobra.Command {
	var store storeFlags
	cmd := &cobra.Command{
		Use:   "restore SANDBOX FILE",
		Short: "Give a sandbox the disk and the volumes of a backup",
		Long: "Give a sandbox the root disk and the volumes of a backup. The whole file is checked before anything changes.\n" +
			"The sandbox may have another name, or be in another store: apply it with enabled = false first, so that it has no disk.\n" +
			"The next terraform apply boots it.",
		Example: "  restore dev dev.tar.zst && terraform apply",
		Args:    cobra.ExactArgs(2),
	}
	store.addTo(cmd)
	cmd.ValidArgsFunction = store.completeFile
	replace := cmd.Flags().Bool("replace", false, "stop the sandbox, set its disk aside, and delete what its volumes hold")
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		file, err := os.Open(args[1])
		if err != nil {
			return fmt.Errorf("cannot read the backup %s (%w). Give the sandbox's name first, and then the file", args[1], hostfile.WithoutPath(err))
		}
		defer file.Close()
		read, stop := showProgress(cmd, "reading "+args[1])
		outcome, err := caller.Restore(cmd.Context(), h, args[0], io.TeeReader(file, read), *replace)
		stop()
		if warn(cmd, append(outcome.Saved, outcome.Warnings...)...); err != nil {
			return fmt.Errorf("cannot restore the sandbox %q: %w", args[0], err)
		}
		cmd.PrintErrln(args[0], "has the backup's data. To boot it, run terraform apply with it enabled")
		return nil
	})
	return cmd
}
