package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/spf13/cobra"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

type hashResult struct {
	Hash       string            `json:"hash"`
	Platform   string            `json:"platform,omitempty"`
	Base       string            `json:"base,omitempty"`
	BaseDigest string            `json:"base_digest,omitempty"`
	Inputs     hash.Inputs       `json:"inputs,omitempty"`
	Files      map[string]string `json:"files"`
}

func hashCommand() *cobra.Command {
	var source specFlags
	var exclude []string
	cmd := &cobra.Command{
		Use:   "hash {-f SPEC | PATH...}",
		Short: "Print the source hash of an image, or the hash of some files",
		Long: "With -f, print the source_hash that msb_image gives the same spec.\n" +
			"With paths or patterns, print the hash of their files' names, bytes, executable bits and links,\n" +
			"as msb_source_hash does. The hash alone goes to standard output; --json adds each input and file.",
		Args: func(_ *cobra.Command, paths []string) error {
			switch {
			case (source.file == "") == (len(paths) == 0):
				return errors.New("give either -f SPEC or one or more paths")
			case source.file == "" && source.given.Platform != "":
				return errors.New("--platform goes with -f")
			}
			return nil
		},
	}
	source.addTo(cmd)
	cmd.Flags().StringVar(&source.given.Platform, "platform", "", "linux/amd64 or linux/arm64 (default: the spec's, else this machine's)")
	cmd.Flags().StringArrayVar(&exclude, "exclude", nil, "with paths: a `pattern` to leave out, written as in .dockerignore")
	cmd.MarkFlagsMutuallyExclusive("file", "exclude")
	asJSON := addJSONFlag(cmd)
	var where hostFlags
	where.store.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		images, _, err := where.open()
		if err != nil {
			return err
		}
		var result hashResult
		var trees []*hash.Tree
		if source.file != "" {
			result, trees, err = hashSpec(cmd, images, source)
		} else {
			result, trees, err = hashPaths(cmd.Context(), images.Hasher, source.context, paths, exclude)
		}
		if err != nil {
			return err
		}
		if result.Files = map[string]string{}; *asJSON {
			for _, tree := range trees {
				maps.Copy(result.Files, tree.FileSums())
			}
		}
		return printResult(cmd.OutOrStdout(), *asJSON, result, result.Hash)
	}
	return cmd
}

func hashSpec(cmd *cobra.Command, images *image.Manager, source specFlags) (result hashResult, trees []*hash.Tree, err error) {
	plan, err := source.plan(cmd.Context(), images)
	if err != nil {
		return result, nil, err
	}
	source.warnIfUnpinned(cmd, plan)
	for _, selection := range plan.Recipe.Selections() {
		trees = append(trees, plan.Trees[selection])
	}
	return hashResult{
		Hash: plan.SourceHash, Platform: plan.Recipe.Platform, Inputs: plan.Inputs,
		Base: plan.Resolved.Name, BaseDigest: plan.Resolved.Digest.String(),
	}, trees, nil
}

func hashPaths(ctx context.Context, hasher *hash.Hasher, contextDir string, paths, exclude []string) (hashResult, []*hash.Tree, error) {
	from, err := hash.OpenContext(cmp.Or(contextDir, "."), "")
	if err != nil {
		return hashResult{}, nil, err
	}
	for i, path := range paths {
		var inside bool
		if paths[i], inside = from.Relative(path); !inside {
			return hashResult{}, nil, fmt.Errorf("%q is outside the context %s: pass a directory that holds it as --context", path, from.Dir())
		}
	}
	tree, err := hasher.Paths(ctx, from, paths, exclude)
	if err != nil {
		return hashResult{}, nil, err
	}
	return hashResult{Hash: tree.Digest}, []*hash.Tree{tree}, nil
}
