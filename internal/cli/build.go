package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

type buildFlags struct {
	source                 specFlags
	host                   hostFlags
	push                   spec.Push
	name, output, progress string
	aliases                []string
	register               bool
	asJSON                 *bool
}

type buildResult struct {
	SourceHash string `json:"source_hash"`
	BaseDigest string `json:"base_digest"`
	Reference  string `json:"reference,omitempty"`
	Digest     string `json:"digest,omitempty"`
	RepoTag    string `json:"repo_tag,omitempty"`
	RepoDigest string `json:"repo_digest,omitempty"`
	Built      bool   `json:"built"`
	Pulled     bool   `json:"pulled"`
}

func buildCommand() *cobra.Command {
	f := &buildFlags{}
	cmd := &cobra.Command{
		Use:   "build -f SPEC [--name NAME]",
		Short: "Build an image, and register it in msb, push it or write it to a file",
		Long: "Build the image that msb_image builds from the same spec, unless its source hash is already where it should go.\n" +
			"It is registered in msb, in place of the last build of this spec and name, unless --push or --output is given.\n" +
			"Standard output has the reference in msb, and then the pushed reference by digest.",
		Example: "  build -f sandbox.yaml --name agent\n" +
			"  build -f sandbox.yaml --push ghcr.io/acme/agent --tag latest --platform linux/amd64,linux/arm64\n" +
			"  build -f sandbox.yaml --name agent --pull-from ghcr.io/acme/agent",
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.complete(cmd); err != nil {
				return usageError{err}
			}
			return f.run(cmd)
		},
	}
	f.source.addTo(cmd)
	f.host.addTo(cmd)
	f.asJSON = addJSONFlag(cmd)
	flags, delivery := cmd.Flags(), &f.source.delivery
	flags.StringVar(&f.name, "name", "", "the image's `name` in msb, without a tag (default: that of the spec's file)")
	flags.StringArrayVar(&f.aliases, "alias", nil, "a stable `reference` in msb, such as agent:latest")
	flags.BoolVar(&f.register, "register", false, "register the image in msb even with --push or --output")
	flags.StringVarP(&f.output, "output", "o", "", "write an OCI archive to this `file`, or with - to standard output")
	flags.StringSliceVar(&f.push.Platforms, "platform", nil, "linux/amd64, linux/arm64, or with --push both (default: the spec's, else this machine's)")
	flags.StringVar(&f.push.Repository, "push", "", "push to this `repository`, tagged with the source hash")
	flags.StringArrayVarP(&f.push.Tags, "tag", "t", nil, "with --push: one more `tag`, such as latest")
	flags.StringVar(&f.push.Compression, "compression", "", "with --push: gzip or zstd (default gzip)")
	flags.BoolVar(&f.push.Provenance, "provenance", false, "with --push: attach a provenance attestation")
	flags.BoolVar(&f.push.SBOM, "sbom", false, "with --push: attach an SBOM attestation")
	flags.StringVar(&delivery.PullFrom, "pull-from", "", "pull from this `repository` if it has the source hash, and build only if not")
	flags.StringArrayVar(&delivery.CacheFrom, "cache-from", nil, "a `cache` to read: a reference, type=registry,ref=REFERENCE or type=local,src=DIR")
	flags.StringArrayVar(&delivery.CacheTo, "cache-to", nil, "a `cache` to write: a reference, type=registry,ref=REFERENCE or type=local,dest=DIR")
	flags.StringVar(&f.progress, "progress", defaultProgress(), "auto, tty, plain or quiet")
	_ = cmd.MarkFlagRequired("file")
	return cmd
}

// complete fills in the defaults that depend on other flags, and finds those that do not go together.
func (f *buildFlags) complete(cmd *cobra.Command) error {
	given, pushes := cmd.Flags().Changed, cmd.Flags().Changed("push")
	if !given("register") {
		f.register = !pushes && f.output == ""
	}
	f.source.delivery.Register = &f.register
	if pushes {
		f.source.delivery.Push = &f.push
	}
	if len(f.push.Platforms) == 1 {
		f.source.given.Platform, f.push.Platforms = f.push.Platforms[0], nil
	}
	if file := filepath.Base(f.source.file); f.name == "" {
		if f.name = strings.ToLower(strings.TrimSuffix(file, filepath.Ext(file))); spec.CheckName(f.name) != nil && !f.register {
			f.name = "image"
		}
	}
	var problems []error
	if err := spec.CheckName(f.name); err != nil {
		problems = append(problems, fmt.Errorf("--name: %s", strings.Replace(err.Error(), "in aliases", "in --alias", 1)))
	}
	for _, alias := range f.aliases {
		problems = append(problems, spec.CheckAlias(alias))
	}
	for _, mistake := range []struct {
		made bool
		text string
	}{
		{!pushes && (given("tag") || given("compression") || given("provenance") || given("sbom")), "--tag, --compression, --provenance and --sbom go with --push"},
		{!pushes && len(f.push.Platforms) > 1, "several platforms go with --push: msb and an archive take one"},
		{!f.register && len(f.aliases) > 0, "--alias names an image in msb: add --register"},
		{!f.register && !pushes && f.output == "", "the image would go nowhere: add --push or --output"},
		{strings.HasPrefix(f.output, "type="), "--output takes the path of the OCI archive alone, such as agent.tar"},
		{f.output == "-" && *f.asJSON, "--json and --output - both need standard output: write the archive to a file"},
		{f.output == "-" && term.IsTerminal(int(os.Stdout.Fd())), "standard output is a terminal: pipe the archive, or give --output a file"},
		{!slices.Contains(progressModes, f.progress), "--progress takes auto, tty, plain or quiet"},
	} {
		if mistake.made {
			problems = append(problems, errors.New(mistake.text))
		}
	}
	return errors.Join(append(problems, inFlagsWords(f.source.delivery.Validate().Err()))...)
}

func (f *buildFlags) run(cmd *cobra.Command) error {
	ctx := cmd.Context()
	images, _, err := f.host.open()
	if err != nil {
		return err
	}
	plan, err := f.source.plan(ctx, images)
	if err != nil {
		return err
	}
	if f.output != "" && plan.Reads(f.output) {
		return fmt.Errorf("--output: a step copies %s, so each image would hold the one before: write it outside the context, or name it in .dockerignore", f.output)
	}
	f.source.warnIfUnpinned(cmd, plan)
	target := image.Target{Name: f.name, Aliases: f.aliases, Holder: f.holder(), Console: consoleFor(f.progress)}
	var applied image.Result
	err = withArchive(f.output, cmd.OutOrStdout(), func(archive io.Writer) error {
		target.Archive = archive
		applied, err = images.Apply(ctx, plan, target)
		return inFlagsWords(err)
	})
	for _, warning := range slices.Concat(applied.Warnings, applied.Unrepeated) {
		cmd.PrintErrf("warning: %s\n", warning)
	}
	if err != nil {
		return err
	}

	result := buildResult{
		SourceHash: plan.SourceHash, BaseDigest: plan.Base.Digest.String(), Reference: applied.Reference, Digest: applied.Digest,
		RepoTag: plan.RepoTag(), RepoDigest: applied.RepoDigest, Built: applied.Built, Pulled: applied.Pulled,
	}
	if applied.Leftover != "" {
		cmd.PrintErrf("warning: an earlier build was not removed, and prune tries again: %v\n", applied.Leftover)
	}
	if f.register && !applied.Built && !applied.Pulled && target.Console != nil {
		cmd.PrintErrf("%s is already in msb\n", result.Reference)
	}
	if f.output == "-" {
		return nil
	}
	lines := slices.DeleteFunc([]string{result.Reference, result.RepoDigest}, func(line string) bool { return line == "" })
	return printResult(cmd.OutOrStdout(), *f.asJSON, result, lines...)
}

// holder follows from the spec's file, as a Terraform configuration's owner follows from its directory.
func (f *buildFlags) holder() host.Ref {
	path, _ := hostfile.Absolute("", f.source.file) // it has been read
	return host.Ref{Claim: host.CommandLineClaim(fmt.Sprintf("build-%.12s", lexical.Key(path)), f.name)}
}

func consoleFor(progress string) *builder.Console {
	switch {
	case progress == "quiet":
		return nil
	// Some runners have a terminal, and their logs would fill with redrawn lines.
	case progress == "auto" && (os.Getenv("CI") != "" || os.Getenv("TERM") == "dumb"):
		return &builder.Console{Out: os.Stderr, Mode: progressui.PlainMode}
	}
	return &builder.Console{Out: os.Stderr, Mode: progressui.DisplayMode(progress)}
}

var progressModes = []string{"auto", "tty", "plain", "quiet"}

// defaultProgress ignores a mode that only buildx has.
func defaultProgress() string {
	if mode := os.Getenv("BUILDKIT_PROGRESS"); slices.Contains(progressModes, mode) {
		return mode
	}
	return "auto"
}
