package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// planEnding leaves Terraform the time to stop its providers.
var planEnding = child.Ending{Signal: syscall.SIGINT, Relays: true, Grace: 15 * time.Second}

type lockFlags struct {
	source    specFlags
	host      hostFlags
	options   resolve.Options
	terraform string
	progress  string
}

type lockResult struct {
	File    string   `json:"file"`
	Differs bool     `json:"differs"`
	Changes []string `json:"changes"`
}

func lockCommand() *cobra.Command {
	f := &lockFlags{}
	cmd := &cobra.Command{
		Use:   "lock [-f SPEC] [--update [PACKAGE]...] [-- PLAN-FLAG...]",
		Short: "Write an image's lock_file",
		Long: "Write the lock_file of a spec, changing only what the spec's change needs, and print what changed.\n" +
			"With no -f it locks each msb_image of the configuration in this directory. For that it runs terraform plan,\n" +
			"which is given the flags after --.",
		Example: "  lock -f agent.yaml\n  lock -f agent.yaml --update curl openssl\n  lock --check -- -var-file=prod.tfvars",
	}
	f.source.addTo(cmd)
	f.host.addTo(cmd)
	asJSON, flags := addJSONFlag(cmd), cmd.Flags()
	flags.BoolVar(&f.options.Update, "update", false, "renew everything, or only the named packages. The name base is the base's digest")
	flags.BoolVar(&f.options.Check, "check", false, "write nothing, and fail if the lock does not fit its spec")
	flags.StringSliceVar(&f.options.Platforms, "platform", nil, "linux/amd64, linux/arm64 or both (default: the spec's and the lock's)")
	flags.StringVar(&f.terraform, "terraform", "", "the `program` to run with no -f (default: terraform, else tofu)")
	flags.StringVar(&f.progress, "progress", defaultProgress(), "auto, tty, plain or quiet")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var planFlags []string
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, planFlags = args[:dash], args[dash:]
		}
		if err := f.complete(args, planFlags); err != nil {
			return usageError{err}
		}
		var locks []resolve.Result
		var err error
		if f.source.file != "" {
			locks, err = f.ofSpec(cmd)
		} else {
			locks, err = f.ofConfiguration(cmd, planFlags)
		}
		if err != nil {
			return err
		}
		return f.write(cmd, *asJSON, locks)
	}
	return cmd
}

func (f *lockFlags) complete(names, planFlags []string) error {
	for i, platform := range f.options.Platforms {
		if f.options.Platforms[i] = spec.PlatformName(platform); f.options.Platforms[i] == "" {
			return fmt.Errorf("--platform: msb cannot run %q: use linux/amd64 or linux/arm64", platform)
		}
	}
	switch f.options.Names = names; {
	case f.options.Update && f.options.Check:
		return errors.New("--check changes nothing, so it does not go with --update")
	case len(names) > 0 && !f.options.Update:
		return fmt.Errorf("%q is not expected: give a spec with -f, and packages after --update", names[0])
	case len(planFlags) > 0 && f.source.file != "":
		return errors.New("the flags after -- are for terraform plan, which -f does not run")
	case f.source.file == "" && (f.source.context != "" || f.host != hostFlags{store: storeFlags{cmd: f.host.store.cmd}}):
		return errors.New("--context, the builder's flags and the host's go with -f. A configuration has its own")
	case !slices.Contains(progressModes, f.progress):
		return errors.New("--progress takes auto, tty, plain or quiet")
	}
	return nil
}

func (f *lockFlags) ofSpec(cmd *cobra.Command) ([]resolve.Result, error) {
	images, _, err := f.host.open()
	if err != nil {
		return nil, err
	}
	source, err := f.source.read(cmd.Context(), images)
	if err != nil {
		return nil, err
	}
	if source.Image.LockFile == "" && len(source.Problems()) == 0 {
		return nil, fmt.Errorf("%s names no lock: add a line such as `lock_file: agent.lock.json`", f.source.file)
	}
	f.options.Console = consoleFor(f.progress)
	locked, err := resolve.Lock(cmd.Context(), images, source, f.options)
	return []resolve.Result{locked}, inFlagsWords(err)
}

func (f *lockFlags) ofConfiguration(cmd *cobra.Command, planFlags []string) ([]resolve.Result, error) {
	program, err := exec.LookPath(cmp.Or(f.terraform, "terraform"))
	if err != nil && f.terraform == "" {
		program, err = exec.LookPath("tofu")
	}
	if err != nil {
		return nil, errors.New("with no -f this runs Terraform or OpenTofu, and neither was found: give a spec with -f, or the program with --terraform")
	}
	dir, remove, err := hostfile.TempDir(cmd.Context(), "msbtf-lock")
	if err != nil {
		return nil, err
	}
	defer remove()
	exchange := resolve.Exchange(dir)
	if err := exchange.Request(f.options); err != nil {
		return nil, err
	}
	if f.progress != "quiet" && !f.options.Check {
		cmd.PrintErrln("running a plan to read the images. The first lock of one takes a minute or so")
	}
	// The plan changes nothing, so it need not lock the state.
	plan := exec.CommandContext(cmd.Context(), program, append([]string{"plan", "-refresh=false", "-lock=false", "-input=false", "-no-color"}, planFlags...)...)
	plan.Env, plan.Stderr = append(os.Environ(), resolve.ExchangeVariable+"="+dir), cmd.ErrOrStderr()
	if err := child.Run(cmd.Context(), plan, planEnding); err != nil && f.options.Check {
		return nil, errors.New("the check failed, for the reason above")
	} else if err != nil {
		return nil, fmt.Errorf("the plan failed (%w), so no lock was written", err)
	}
	locks, err := exchange.Results()
	if err == nil && len(locks) == 0 {
		err = errors.New("there is nothing to lock. Set lock_file in an msb_image, or give a spec with -f. An image is left out while one of its arguments is unknown until an apply")
	}
	slices.SortFunc(locks, func(a, b resolve.Result) int { return cmp.Compare(a.Path, b.Path) })
	return locks, err
}

func (f *lockFlags) write(cmd *cobra.Command, asJSON bool, locks []resolve.Result) error {
	for _, name := range f.options.Names {
		if !slices.ContainsFunc(locks, func(l resolve.Result) bool { return slices.Contains(l.Matched, name) }) {
			return fmt.Errorf("the lock has no package %q, so nothing was written. To renew a package of the base, update base, or name it in packages", name)
		}
	}
	var results []lockResult
	var lines []string
	var stale error
	for _, locked := range locks {
		name := hostfile.Abbreviate(locked.Path)
		results = append(results, lockResult{locked.Path, locked.Differs, append([]string{}, locked.Changes...)})
		if len(locks) > 1 && locked.Changes != nil {
			lines = append(lines, name+":")
		}
		switch lines = append(lines, shorten(locked)...); {
		case !locked.Differs:
			cmd.PrintErrln(name, "is current")
		case f.options.Check:
			stale = errors.Join(stale, fmt.Errorf("%s holds what its spec no longer needs. Run lock without --check", name))
		default:
			if err := hostfile.WriteUserFile(locked.Path, locked.Content, 0o644); err != nil {
				return hostfile.Explain(fmt.Errorf("cannot write %s: %w", name, hostfile.WithoutPath(err)))
			}
			cmd.PrintErrln("wrote", name)
		}
	}
	return errors.Join(printResult(cmd.OutOrStdout(), asJSON, results, lines...), stale)
}

// shorten counts the debs that never reach the image, of which npm alone has hundreds.
func shorten(locked resolve.Result) []string {
	lines := slices.DeleteFunc(slices.Clone(locked.Changes), func(line string) bool { return slices.Contains(locked.BuildOnly, line) })
	if hidden := len(locked.BuildOnly); hidden > 0 {
		lines = append(lines, fmt.Sprintf("changes to debs that only the build uses: %d. --json lists them", hidden))
	}
	return lines
}
