package image

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/base"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// ResolvedBase is the digest that a base's name had when it was looked up.
type ResolvedBase struct {
	Name   string
	Digest digest.Digest
	// Images is the same for each tag that a Dockerfile names.
	Images map[string]digest.Digest
}

// Plan is an image whose hash is known.
type Plan struct {
	// Job is for the image's own platform, and Jobs has it beside the others that are pushed.
	*recipe2llb.Job
	Jobs     []*recipe2llb.Job
	Inputs   hash.Inputs
	Resolved ResolvedBase
	// Unpinned is set when the base is a tag that could move.
	Unpinned bool
	// Locked says that a lock has decided the base and the packages.
	Locked bool

	source *Source
}

// Plan hashes source. A tag that known has resolved is not looked up again, so a plan can do
// without the network. The user's mistakes come back together, as strict.Problems.
func (m *Manager) Plan(ctx context.Context, source *Source, known ResolvedBase) (*Plan, error) {
	own := source.Image.WithDefaults()
	plan := &Plan{source: source, Resolved: ResolvedBase{Name: own.Base, Images: map[string]digest.Digest{}}}
	if source.open(); source.context == nil || len(source.Image.Steps) > spec.MaxSteps {
		return nil, source.Problems()
	}
	locks, err := source.locks()
	if err != nil {
		return nil, cmp.Or(source.Problems().Err(), err)
	}
	for _, platform := range source.platforms() {
		image := own
		image.Platform = platform
		job, locked := &recipe2llb.Job{Recipe: recipe.New(image)}, locks[platform]
		if locked != nil {
			if known = lockedBase(own.Base, locked); known.Name == "" {
				return nil, source.lockProblem(recipe2llb.ErrOtherBase, "")
			}
		}
		if err := m.planJob(ctx, plan, job, known); err != nil {
			return nil, err
		}
		if locked != nil {
			if err := job.Lock(locked); err != nil {
				return nil, source.lockProblem(err, "")
			}
		}
		job.SourceHash = hash.Sum(job.Recipe, job.Base.Digest, job.Trees)
		if plan.Jobs = append(plan.Jobs, job); platform == own.Platform {
			plan.Job = job
		}
		// Every platform is built on what the first one found.
		known = ResolvedBase{Name: own.Base, Digest: job.Base.Digest, Images: known.Images}
	}
	plan.Resolved.Digest = plan.Base.Digest
	plan.Inputs = hash.NewInputs(own, plan.Base.Digest, plan.Recipe.Selections(), plan.Trees)
	if plan.Locked = locks != nil; plan.Locked {
		plan.Inputs.SetLock(plan.Recipe, locks[own.Platform])
	}
	if plan.Dockerfile != nil {
		plan.Inputs.SetImages(plan.Resolved.Images)
		plan.Inputs[hash.DockerfileInput] = plan.Dockerfile.Fingerprint()
	}
	m.Hasher.Remember(ctx, plan.Trees)
	return plan, nil
}

func (m *Manager) planJob(ctx context.Context, plan *Plan, job *recipe2llb.Job, known ResolvedBase) error {
	source := plan.source
	job.Trees = hash.Trees{}
	if err := m.selectFiles(ctx, source, job.Recipe.Selections(), job.Trees); err != nil {
		return err
	}
	source.checkManifests(job.Trees)
	if !source.Problems().Touch("base") {
		if err := m.resolveBase(ctx, plan, job, known); err != nil {
			source.add(strict.Problem{Path: "base", Message: err.Error()})
		}
	}
	if files := job.Recipe.BaseFiles; files != nil {
		if err := m.selectFiles(ctx, source, []*recipe.Selection{files}, job.Trees); err != nil {
			return err
		}
	}
	return source.Problems().Err()
}

// Mistakes adds to source's problems those that reading its files shows.
func (m *Manager) Mistakes(ctx context.Context, source *Source) error {
	if source.open(); source.context != nil && len(source.Image.Steps) <= spec.MaxSteps {
		trees := hash.Trees{}
		if err := m.selectFiles(ctx, source, recipe.New(source.Image).Selections(), trees); err != nil {
			return err
		}
		source.checkManifests(trees)
	}
	return source.Problems().Err()
}

// selectFiles adds to trees each selection that has no mistake in it.
func (m *Manager) selectFiles(ctx context.Context, source *Source, selections []*recipe.Selection, trees hash.Trees) error {
	known := source.Problems()
	byContext := map[*hash.Context][]*recipe.Selection{}
	for _, selection := range selections {
		if from := source.contextOf(selection); from != nil && !known.Touch(selection.Origin) && !known.Touch(selection.Origin.Parent().Key("exclude")) {
			byContext[from] = append(byContext[from], selection)
		}
	}
	for from, selections := range byContext {
		selected, err := m.Hasher.Select(ctx, from, selections)
		if err := source.absorb(err); err != nil {
			return err
		}
		maps.Copy(trees, selected)
	}
	return nil
}

func (m *Manager) resolveBase(ctx context.Context, plan *Plan, job *recipe2llb.Job, known ResolvedBase) error {
	from, err := spec.ParseBase(plan.Resolved.Name)
	if err != nil {
		return err
	}
	plan.Unpinned = from.Kind == spec.FromRegistry && from.Digest == ""
	switch {
	case (plan.Unpinned || from.Kind == spec.FromDockerfile) && len(plan.source.Problems()) > 0:
		return nil // the mistakes are reported without a wait for the network
	case from.Kind == spec.FromDockerfile:
		return m.resolveDockerfile(ctx, plan, job, from, known)
	case plan.Unpinned:
		if before, _ := spec.ParseBase(known.Name); before == from {
			from.Digest = known.Digest
		}
	}
	job.Base, err = m.bases.Resolve(ctx, from, plan.source.context.Dir())
	// A base that has been built on before is known to be good.
	if err == nil && job.Base.Digest != known.Digest {
		err = base.CheckApt(ctx, job.Base)
	}
	return err
}

func (m *Manager) resolveDockerfile(ctx context.Context, plan *Plan, job *recipe2llb.Job, from spec.Base, known ResolvedBase) error {
	path, err := hostfile.Absolute(plan.source.context.Dir(), from.Location)
	if err != nil {
		return err
	}
	resolved := maps.Clone(plan.Resolved.Images)
	maps.Copy(resolved, known.Images)
	file := dockerfile.File{Name: from.Location, Options: plan.source.Image.Dockerfile, Platform: job.Recipe.Platform}
	if file.Text, err = base.ReadDockerfile(path); err != nil {
		return err
	}
	if job.Dockerfile, err = m.bases.Dockerfile(ctx, file, resolved); err != nil {
		return err
	}
	maps.Copy(plan.Resolved.Images, job.Dockerfile.Tags)
	job.Base = spec.Base{Kind: from.Kind, Location: path, Digest: job.Dockerfile.Digest}
	job.Recipe.BaseFiles = job.Dockerfile.Files
	return nil
}

// Reads reports whether a step copies the file at path.
func (p *Plan) Reads(path string) bool {
	for _, tree := range p.Trees {
		if tree.Holds(path) {
			return true
		}
	}
	return false
}

// RepoTag is where the image is pushed. It is empty when it is not.
func (p *Plan) RepoTag() string {
	if push := p.source.Delivery.Push; push != nil {
		return spec.Reference(push.Repository, hashOf(p.Jobs))
	}
	return ""
}

// hashOf is the source hash of a single platform, and a hash of those of several.
func hashOf(jobs []*recipe2llb.Job) string {
	var hashes []string
	for _, job := range jobs {
		hashes = append(hashes, job.SourceHash)
	}
	if len(hashes) == 1 {
		return hashes[0]
	}
	return digest.FromString(strings.Join(slices.Sorted(slices.Values(hashes)), " ")).Encoded()
}
