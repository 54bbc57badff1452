// Package hash selects the files that a recipe reads, and gives one hash for the recipe,
// its base and those files. The build sends BuildKit the very trees that were hashed.
package hash

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/singleflight"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The labels that tell what an image was built from.
const (
	SourceHashLabel = spec.LabelPrefix + "source-hash"
	BaseDigestLabel = spec.LabelPrefix + "base-digest"
)

// Hasher hashes files. It is safe for concurrent use, and reads a file once however many
// images hold it.
type Hasher struct {
	cacheDir string
	skip     []string
	// maxEntries bounds one selection, and so the memory that a plan takes.
	maxEntries int64

	mu      sync.Mutex
	caches  map[string]*statCache
	listing sync.Mutex
	reading singleflight.Group
	walks   hostfile.SharedReads[walkKey, *Tree]
}

// NewHasher keeps its caches in cacheDir. That directory and those in skip are never selected.
func NewHasher(cacheDir string, skip ...string) *Hasher {
	return &Hasher{maxEntries: 2_000_000, cacheDir: cacheDir, skip: append(skip, cacheDir), caches: map[string]*statCache{}}
}

// Trees holds the files of each selection of a recipe.
type Trees map[*recipe.Selection]*Tree

// Select reads all that r selects from a context. Mistakes of the user's come back together,
// as strict.Problems, beside the trees that could be read.
func (h *Hasher) Select(ctx context.Context, from *Context, selections []*recipe.Selection) (Trees, error) {
	cache := h.statCache(from.dir)
	defer cache.save(ctx)
	trees := Trees{}
	var problems strict.Problems
	for _, selection := range selections {
		var tree *Tree
		var err error
		switch {
		case selection.Project != nil:
			tree, err = h.ofProject(ctx, from, cache, *selection.Project)
		case selection.InPlace != nil:
			if tree, err = h.inPlace(ctx, from, cache, selection.InPlace); err != nil {
				err = fmt.Errorf("in %s: %w", selection.Path, err)
			}
		default:
			tree, err = h.selectTree(ctx, from, cache, selection)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil {
			err = tree.checkNames()
		}
		if err != nil {
			problems.Addf(selection.Origin, "%v", err)
			continue
		}
		trees[selection] = tree
	}
	return trees, problems.Err()
}

// File is the SHA-256 of one file anywhere on the host.
func (h *Hasher) File(ctx context.Context, path string) (digest.Digest, error) {
	path, err := hostfile.RealPath(path)
	if err != nil {
		return "", err
	}
	info, err := lstat(path)
	if err != nil {
		return "", err
	}
	if !info.mode.IsRegular() {
		return "", errors.New(path + " is not a regular file")
	}
	cache := h.statCache(path)
	defer cache.save(ctx)
	content, err := h.content(ctx, cache, wholePath(path), info.key)
	return digest.NewDigestFromBytes(digest.SHA256, content.Sum[:]), err
}

// Sum is the source hash: 64 hexadecimal digits.
func Sum(r *recipe.Recipe, base digest.Digest, trees Trees) string {
	asked := struct {
		Base   digest.Digest
		Recipe *recipe.Recipe
		Trees  []string
	}{Base: base, Recipe: r}
	for _, selection := range r.Selections() {
		asked.Trees = append(asked.Trees, trees[selection].Digest)
	}
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(asked) // plain data always encodes
	return hex.EncodeToString(sum.Sum(nil))
}
