package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/pipeline"
	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func hashCommand() *cobra.Command {
	var specFile, contextDir string
	cmd := &cobra.Command{
		Use:   "hash {-f SPEC | PATH...}",
		Short: "Print the source hash of an image, or the hash of some files",
		Long: "With -f, print the source_hash that msb_image gives the same spec.\n" +
			"With paths, print the hash of their files' names, bytes, executable bits and links,\n" +
			"chosen as a copy step chooses them. The hash alone goes to standard output.",
		Args: func(_ *cobra.Command, paths []string) error {
			if (specFile == "") == (len(paths) == 0) {
				return errors.New("give either -f SPEC or one or more paths")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			images, err := newPipeline()
			if err != nil {
				return err
			}
			var hash string
			if specFile != "" {
				hash, err = hashSpec(cmd.Context(), images, specFile, contextDir, cmd.ErrOrStderr())
			} else {
				hash, err = hashPaths(cmd.Context(), images.Hasher, contextDir, paths)
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), hash)
			return err
		},
	}
	cmd.Flags().StringVarP(&specFile, "file", "f", "", "the image's spec, in YAML")
	cmd.Flags().StringVar(&contextDir, "context", "", "the directory that paths are relative to (default: the spec's directory, else the working directory)")
	return cmd
}

func newPipeline() (*pipeline.Pipeline, error) {
	client, err := msb.New("", "")
	if err != nil {
		return nil, err
	}
	return pipeline.New(pipeline.Options{Msb: client})
}

func hashSpec(ctx context.Context, images *pipeline.Pipeline, specFile, contextDir string, warnings io.Writer) (string, error) {
	source := pipeline.NewSource(spec.Image{}, &strict.Document{}, contextDir)
	if err := source.ReadFile(specFile); err != nil {
		return "", fmt.Errorf("cannot read the spec: %w", err)
	}
	source.Validate()
	plan, err := images.Plan(ctx, source, pipeline.ResolvedBase{})
	if err != nil {
		return "", err
	}
	if plan.Unpinned {
		_, _ = fmt.Fprintf(warnings, "warning: the hash changes when the base's tag moves. Pin it in %s with:\nbase: %s@%s\n", specFile, plan.Resolved.Name, plan.Resolved.Digest)
	}
	return plan.SourceHash, nil
}

func hashPaths(ctx context.Context, hasher *sourcehash.Hasher, contextDir string, paths []string) (string, error) {
	from, err := sourcehash.OpenContext(cmp.Or(contextDir, "."), "")
	if err != nil {
		return "", err
	}
	for i, path := range paths {
		if filepath.IsAbs(path) {
			// The context's own path is free of links, so the path's parents must be too.
			parent, _ := filepath.EvalSymlinks(filepath.Dir(path))
			path, _ = filepath.Rel(from.Dir(), filepath.Join(cmp.Or(parent, filepath.Dir(path)), filepath.Base(path)))
		}
		if !filepath.IsLocal(path) {
			return "", fmt.Errorf("%q is outside the context %s: pass a directory that holds it as --context", paths[i], from.Dir())
		}
		paths[i] = filepath.Clean(path)
	}
	return hasher.Paths(ctx, from, paths)
}
