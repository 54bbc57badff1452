package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// cloneFlags are those of the commands that exchange work with a sandbox.
type cloneFlags struct {
	store   storeFlags
	timeout time.Duration
	asJSON  *bool
}

func (f *cloneFlags) addTo(cmd *cobra.Command) {
	f.store.addTo(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute, "how long it may take")
	f.asJSON = addJSONFlag(cmd)
}

func (f *cloneFlags) with(cmd *cobra.Command, do func(context.Context, *host.Host) error) error {
	h, err := f.store.open()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), f.timeout, fmt.Errorf("it took more than the --timeout of %s", f.timeout))
	defer cancel()
	return do(ctx, h)
}

func fetchCommand() *cobra.Command {
	var f cloneFlags
	cmd := &cobra.Command{
		Use:   "fetch SANDBOX",
		Short: "Bring the work in a sandbox's clones into the host's repositories",
		Long: "Bring the branches of a sandbox's clones into the host's repositories, as msb/SANDBOX/BRANCH.\n" +
			"Tags, stashes and what is not committed come too, as msb/SANDBOX/@tags/NAME, @stash/ID and @uncommitted.\n" +
			"It changes no local branch, tag, file or setting, checks every object, and runs nothing that the guest wrote.\n" +
			"For a sandbox that is stopped or disabled, it boots a VM from the disk, with no network and no secret.\n" +
			"Standard output has each ref that changed. It fails if anything could not be fetched.",
		Example: "  fetch dev && git log -p ..msb/dev/main",
		Args:    cobra.ExactArgs(1),
	}
	f.addTo(cmd)
	maxSize := cmd.Flags().String("max-size", units.BytesSize(clone.DefaultMaxBytes), "the `size` of all that the guest may send")
	into := cmd.Flags().String("into", "", "the `repository` to fetch into, where this machine has not planned the sandbox (default: each clone's own)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		maxBytes, err := units.RAMInBytes(*maxSize)
		if err != nil {
			return usageError{fmt.Errorf("--max-size: %q is not a size such as 500M or 4G", *maxSize)}
		}
		if *into != "" {
			if *into, err = hostfile.Absolute("", *into); err != nil {
				return usageError{fmt.Errorf("--into: %w", err)}
			}
		}
		return f.with(cmd, func(ctx context.Context, h *host.Host) error {
			_, stop := showProgress(cmd, "fetching from "+args[0])
			reports, err := caller.Fetch(ctx, h, args[0], *into, maxBytes)
			if stop(); err != nil {
				return fmt.Errorf("cannot fetch from the sandbox %q: %w", args[0], err)
			}
			return printFetch(cmd, *f.asJSON, reports)
		})
	}
	return cmd
}

func printFetch(cmd *cobra.Command, asJSON bool, reports []clone.Report) (failed error) {
	var lines []string
	for _, report := range reports {
		for _, update := range report.Updates {
			lines = append(lines, fmt.Sprintf("%.12s %s in %s", update.New, update.Name(), report.Host))
		}
	}
	if err := printResult(cmd.OutOrStdout(), asJSON, reports, lines...); err != nil {
		return err
	}
	for _, report := range reports {
		for _, failure := range report.Failures {
			cmd.PrintErrf("error: %s: %s\n", report.Guest, failure)
			failed = exitStatus(exitFailure)
		}
	}
	if len(lines) == 0 && failed == nil && !asJSON {
		cmd.PrintErrln("nothing new")
	}
	return cmp.Or(cmd.Context().Err(), failed)
}

func offerCommand() *cobra.Command {
	var f cloneFlags
	cmd := &cobra.Command{
		Use:   "offer SANDBOX",
		Short: "Give a sandbox's clones the host's newer commits",
		Long: "Give the clones of a running sandbox the host's newer commits, as host/BRANCH, for the guest to merge or rebase on.\n" +
			"None of the guest's own branches or files changes.",
		Example: "  offer dev && exec dev -- git rebase host/main",
		Args:    cobra.ExactArgs(1),
	}
	f.addTo(cmd)
	ref := cmd.Flags().String("ref", "", "the branch, tag or commit to offer (default: the clone's ref, else the host's current branch)")
	only := cmd.Flags().String("clone", "", "the guest `path` of the one clone to offer it to")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.with(cmd, func(ctx context.Context, h *host.Host) error {
			offers, err := caller.Offer(ctx, h, args[0], *only, *ref)
			if err != nil {
				err = fmt.Errorf("cannot offer commits to the sandbox %q: %w", args[0], err)
			}
			if len(offers) == 0 && err != nil {
				return err
			}
			var lines []string
			for _, offer := range offers {
				lines = append(lines, fmt.Sprintf("%.12s %s in %s", offer.Commit, offer.Name, offer.Guest))
			}
			return errors.Join(err, printResult(cmd.OutOrStdout(), *f.asJSON, append([]clone.Offered{}, offers...), lines...))
		})
	}
	return cmd
}
