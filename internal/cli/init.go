package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/scaffold"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type initFlags struct {
	options  scaffold.Options
	host     hostFlags
	noLock   bool
	progress string
}

func initCommand() *cobra.Command {
	f := &initFlags{}
	cmd := &cobra.Command{
		Use:   "init [REPOSITORY]",
		Short: "Write a configuration for a repository",
		Long: "Read a git checkout, and write " + scaffold.MainFile + " and its lock into the working directory. They describe a sandbox\n" +
			"with the agent, the project's tools and packages, and a clone. No file is overwritten, and nothing of the\n" +
			"repository's is run on this machine. REPOSITORY defaults to the working directory.",
		Example: "  init ~/src/app --agent claude",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("%q are more than one repository: put a path with a space in quotes, and write a channel as --conda-forge=URL", strict.Redact(strings.Join(args, ", ")))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Agent, "agent", "claude", "one of "+strings.Join(scaffold.AgentNames(), ", "))
	flags.StringVar(&f.options.Sandbox, "name", "", "the sandbox's `name` (default: dev, or dev-2 and so on if that is taken)")
	flags.BoolVar(&f.noLock, "no-lock", false, "write no lock, and so need no BuildKit and no network")
	flags.StringVar(&f.options.Base, "base", "", "the `image` to build on (default: the dev container's, else ubuntu:24.04)")
	flags.StringVar(&f.options.CondaForge, "conda-forge", "", "take the languages from conda-forge at prefix.dev, or with =`URL` from your copy of it")
	flags.Lookup("conda-forge").NoOptDefVal = recipe.CondaForge
	flags.StringVar(&f.progress, "progress", defaultProgress(), "auto, tty, plain or quiet")
	f.host.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.options.Repository = cmp.Or(strings.Join(args, ""), ".")
		switch {
		case !slices.Contains(scaffold.AgentNames(), f.options.Agent):
			return usageError{fmt.Errorf("--agent: %q is no agent. %s", f.options.Agent, strict.Suggest(f.options.Agent, scaffold.AgentNames()))}
		case !slices.Contains(progressModes, f.progress):
			return usageError{errors.New("--progress takes auto, tty, plain or quiet")}
		}
		return f.run(cmd)
	}
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command) error {
	images, h, err := f.host.open()
	if err != nil {
		return err
	}
	facts, err := h.Describe(cmd.Context())
	if err != nil {
		return err
	}
	f.options.Machine = scaffold.Machine{MsbHome: f.host.store.home, MsbPath: f.host.store.binary, CPUs: facts.CPUs, Memory: facts.Memory}
	if h.Far() {
		f.options.Machine.Address = h.Near.Address
	}
	taken, _ := h.Sandboxes.Names(cmd.Context()) // A store that cannot be read fails the plan, which says why.
	if slices.Contains(taken, f.options.Sandbox) {
		return fmt.Errorf("--name: there is a sandbox called %s already: choose another name", f.options.Sandbox)
	}
	if f.options.Sandbox == "" {
		f.options.Sandbox = "dev"
		for n := 2; slices.Contains(taken, f.options.Sandbox); n++ {
			f.options.Sandbox = fmt.Sprint("dev-", n)
		}
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	config, err := scaffold.New(cmd.Context(), images, dir, f.options)
	if err != nil {
		return err
	}
	printChoices(cmd.OutOrStdout(), config)
	var unlocked error
	if !f.noLock {
		cmd.PrintErrln("\nlooking up the exact versions, which takes a minute or two")
		if unlocked = config.Lock(cmd.Context(), images, consoleFor(f.progress)); cmd.Context().Err() != nil {
			return unlocked
		}
	}
	if err := config.Write(); err != nil {
		return err
	}
	if unlocked != nil && !config.IsLocked() {
		return fmt.Errorf("%w\n%s was written, and no lock. Correct the cause in that file, and run `terraform init && %s lock`. "+
			"Or remove the file, and run this again with sources that you can reach: --base=IMAGE, or --conda-forge=URL",
			unlocked, scaffold.MainFile, shortName)
	} else if unlocked != nil {
		cmd.PrintErrf("warning: the image's package managers could not be asked for their registries: %v\n", unlocked)
	}
	f.printNext(cmd.OutOrStdout(), config)
	return nil
}

func printChoices(out io.Writer, config *scaffold.Config) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "CHOSEN\tFROM")
	for _, choice := range config.Choices {
		fmt.Fprintf(table, "%s\t%s\n", lexical.Printable(choice.What), lexical.Printable(choice.Why))
	}
	_ = table.Flush() // A closed output shows in the next write.
	if len(config.Omitted) > 0 {
		fmt.Fprintln(out, "\nLeft out:")
	}
	for _, sentence := range config.Omitted {
		fmt.Fprintln(out, " ", lexical.Printable(strict.Redact(sentence)))
	}
}

func (f *initFlags) printNext(out io.Writer, config *scaffold.Config) {
	written, apply := scaffold.MainFile+" and "+scaffold.LockFile, "terraform init && terraform apply"
	if !config.IsLocked() {
		written, apply = scaffold.MainFile, "terraform init && "+shortName+" lock && terraform apply"
	}
	fmt.Fprintf(out, "\nWrote %s. Next:\n", written)
	if variable := scaffold.Agents[f.options.Agent].Variable; os.Getenv(variable) == "" {
		fmt.Fprintf(out, "  export %s=...\n", variable)
	}
	fmt.Fprintf(out, "  %s\n  %s attach%s %s -- %s\n", apply, shortName, f.host.store.hint(), f.options.Sandbox, f.options.Agent)
}
