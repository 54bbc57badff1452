// Package pipeline takes an image the whole way: spec, recipe, hash, BuildKit, msb. The provider
// and the command line both go through it, so one spec gives one image.
package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/baseimage"
	"github.com/msb-terraform/terraform-provider-msb/internal/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/frontend"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/imagestore"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Options say how this host builds. Only Msb is required.
type Options struct {
	Msb             *msb.Client
	BuildKitAddress string
	CacheDir        string
	Network         outbound.Network
}

// Pipeline is safe for concurrent use.
type Pipeline struct {
	Hasher *sourcehash.Hasher
	Store  *imagestore.Store
	Finder builder.Finder

	cacheDir string
	bases    baseimage.Resolver
}

// New runs nothing and writes nothing.
func New(options Options) (*Pipeline, error) {
	if options.CacheDir == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("no cache directory (%w): set the provider's cache_dir, or XDG_CACHE_HOME", err)
		}
		options.CacheDir = filepath.Join(dir, "terraform-provider-msb")
	}
	cacheDir, err := hostfile.Absolute("", options.CacheDir)
	if err != nil {
		return nil, err
	}
	// A context may hold these, and they change with every run.
	skip := []string{options.Msb.Home()}
	if dataDir := os.Getenv("TF_DATA_DIR"); dataDir != "" {
		skip = append(skip, dataDir)
	}
	hasher := sourcehash.NewHasher(cacheDir, skip...)
	return &Pipeline{
		Hasher:   hasher,
		Store:    imagestore.New(options.Msb),
		Finder:   builder.NewFinder(options.BuildKitAddress, cacheDir, options.Network),
		cacheDir: cacheDir,
		bases:    baseimage.Resolver{Network: options.Network, Hasher: hasher},
	}, nil
}

// ResolvedBase is the digest that a base's name had when it was looked up.
type ResolvedBase struct {
	Name   string
	Digest digest.Digest
}

// Plan is an image whose hash is known.
type Plan struct {
	frontend.Job
	Inputs   sourcehash.Inputs
	Resolved ResolvedBase
	// Unpinned is set when the base is a tag that could move.
	Unpinned bool

	source *Source
}

// Plan hashes source. A tag that known has resolved is not looked up again, so a plan can do
// without the network. The user's mistakes come back together, as strict.Problems.
func (p *Pipeline) Plan(ctx context.Context, source *Source, known ResolvedBase) (*Plan, error) {
	image := source.Image.WithDefaults()
	plan := &Plan{source: source}
	plan.Recipe = recipe.New(image)
	var err error
	if plan.Trees, err = p.selectFiles(ctx, source, plan.Recipe); err != nil {
		return nil, err
	}
	if !source.Problems().Touch("base") && source.context != nil {
		p.resolveBase(ctx, plan, image.Base, known)
	}
	if err := source.Problems().Err(); err != nil {
		return nil, err
	}
	plan.SourceHash = sourcehash.Sum(plan.Recipe, plan.Base.Digest, plan.Trees)
	plan.Inputs = sourcehash.NewInputs(image, plan.Base.Digest, plan.Recipe.Selections(), plan.Trees)
	p.Hasher.Remember(ctx, plan.Trees)
	return plan, nil
}

// Mistakes adds to source's problems those that reading its files shows.
func (p *Pipeline) Mistakes(ctx context.Context, source *Source) error {
	if _, err := p.selectFiles(ctx, source, recipe.New(source.Image)); err != nil {
		return err
	}
	return source.Problems().Err()
}

func (p *Pipeline) selectFiles(ctx context.Context, source *Source, r *recipe.Recipe) (sourcehash.Trees, error) {
	if source.open(); source.context == nil {
		return nil, nil
	}
	known := source.Problems()
	selections := slices.DeleteFunc(r.Selections(), func(s *recipe.Selection) bool {
		return known.Touch(s.Origin) || known.Touch(s.Origin.Parent().Key("exclude"))
	})
	trees, err := p.Hasher.Select(ctx, source.context, selections)
	if err := source.absorb(err); err != nil {
		return nil, err
	}
	source.checkManifests(trees)
	return trees, nil
}

func (p *Pipeline) resolveBase(ctx context.Context, plan *Plan, name string, known ResolvedBase) {
	base, err := spec.ParseBase(name)
	if plan.Unpinned = base.Kind == spec.FromRegistry && base.Digest == ""; plan.Unpinned {
		if len(plan.source.Problems()) > 0 {
			return // the mistakes are reported without a wait for the network
		}
		if before, _ := spec.ParseBase(known.Name); before == base {
			base.Digest = known.Digest
		}
	}
	if err == nil {
		base, err = p.bases.Resolve(ctx, base, plan.source.context.Dir())
	}
	// A base that has been built on before is known to be good.
	if err == nil && base.Digest != known.Digest {
		err = baseimage.CheckApt(base)
	}
	if err != nil {
		plan.source.add(strict.Problem{Path: "base", Message: err.Error()})
	}
	plan.Base, plan.Resolved = base, ResolvedBase{Name: name, Digest: base.Digest}
}
