package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// hostFlags are the provider's settings that have no variable of their own, or that buildctl has flags for.
type hostFlags struct {
	store   storeFlags
	address string
	tls     builder.TLS
}

func (f *hostFlags) addTo(cmd *cobra.Command) {
	f.store.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.address, "builder", "", "BuildKit's `address`, docker, or private (default: BUILDKIT_HOST, else the first that is found)")
	flags.StringVar(&f.tls.CAFile, "tlscacert", "", "the `file` of the CA that signed the builder's certificate")
	flags.StringVar(&f.tls.CertFile, "tlscert", "", "the `file` of the client certificate")
	flags.StringVar(&f.tls.KeyFile, "tlskey", "", "the `file` of the client certificate's key")
	flags.StringVar(&f.tls.ServerName, "tlsservername", "", "the `name` in the builder's certificate")
}

func (f *hostFlags) open() (*image.Manager, *host.Host, error) {
	address, err := f.store.hostAddress()
	if err != nil {
		return nil, nil, err
	}
	pool := f.store.pool()
	h, err := pool.Open(address)
	if err != nil {
		return nil, nil, err
	}
	images, err := image.New(image.Options{Host: h, Store: pool.PathsHere(h).Home, BuildKitAddress: f.address})
	if err == nil {
		images.Finder.TLS = f.tls
	}
	return images, h, err
}

// specFlags name an image's spec.
type specFlags struct {
	file, context string
	// given replaces the file's keys of the same name.
	given    spec.Image
	delivery spec.Delivery
}

func (f *specFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "the image's `spec`, in YAML")
	cmd.Flags().StringVar(&f.context, "context", "", "the `directory` that paths are relative to (default: the spec's, else the working directory)")
}

// noArguments is for a command whose spec a user may give as they would a context to docker.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q is not expected: give the spec with -f, and its directory with --context", args[0])
	}
	return nil
}

// flagOf names the flag that stands for an attribute.
var flagOf = map[strict.Path]string{
	"context": "--context", "platform": "--platform", "pull_from": "--pull-from", "cache_from": "--cache-from", "cache_to": "--cache-to",
	"push": "--push", "push.repository": "--push", "push.tags": "--tag", "push.platforms": "--platform", "push.compression": "--compression",
}

// inFlagsWords speaks of flags where a problem speaks of attributes.
func inFlagsWords(err error) error {
	problems, ok := errors.AsType[strict.Problems](err)
	if !ok {
		return err
	}
	for i, problem := range problems {
		for at := problem.Path; at != "" && problem.File == ""; at = at.Parent() {
			if flagOf[at] != "" {
				problems[i].Path = strict.Path(flagOf[at])
				break
			}
		}
	}
	return problems
}

func (f specFlags) read(ctx context.Context, images *image.Manager) (*image.Source, error) {
	source := image.NewSource(f.given, &strict.Document{}, f.context)
	source.Delivery, source.LockCommand = f.delivery, shortName+" lock -f "+f.file
	if f.context != "" {
		source.LockCommand += " --context " + f.context
	}
	if err := source.ReadFile(f.file); err != nil {
		return nil, fmt.Errorf("cannot read the spec (%w): give -f the path of a YAML file", err)
	}
	if err := images.DefaultPlatform(ctx, source); err != nil {
		return nil, err
	}
	source.Validate()
	return source, nil
}

func (f specFlags) plan(ctx context.Context, images *image.Manager) (*image.Plan, error) {
	source, err := f.read(ctx, images)
	if err != nil {
		return nil, err
	}
	plan, err := images.Plan(ctx, source, image.ResolvedBase{})
	if err == nil {
		err = plan.CheckCredentials()
	}
	return plan, inFlagsWords(err)
}

func (f specFlags) warnIfUnpinned(cmd *cobra.Command, plan *image.Plan) {
	var lines string
	if plan.Unpinned {
		lines = fmt.Sprintf("  base: %s@%s\n", plan.Resolved.Name, plan.Resolved.Digest)
	}
	for _, reference := range image.WithDigests(plan.Resolved.Images) {
		lines += "  " + reference + "\n"
	}
	if lines != "" && !plan.Locked {
		cmd.PrintErrf("warning: the hash changes when the base's tag moves. Run `%s pin -f %s`, to write:\n%s", cmd.Root().Name(), f.file, lines)
	}
}

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the result as JSON")
}

// printResult writes result as JSON, or else the lines.
func printResult[T any](out io.Writer, asJSON bool, result T, lines ...string) error {
	if asJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
	return nil
}
