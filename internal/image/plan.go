package image

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/base"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// ResolvedBase is the digest that a base's name had when it was looked up.
type ResolvedBase struct {
	Name   string
	Digest digest.Digest
	// Images has the digest of each tag that a Dockerfile names.
	Images map[string]digest.Digest
}

// Plan is an image whose hash is known.
type Plan struct {
	// Job is for the image's own platform, and Jobs has a job for every platform that is pushed too.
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
// without the network. The user's mistakes come back together, as strict.Problems. For a source
// that already has a mistake, Plan reads only this host's files, to find the other mistakes.
func (m *Manager) Plan(ctx context.Context, source *Source, known ResolvedBase) (*Plan, error) {
	if source.open(); source.context == nil || len(source.Image.Steps) > spec.MaxSteps {
		return nil, source.Problems()
	}
	var locks map[string]*lock.Platform
	if source.Image.LockFile != "" && len(source.Problems()) == 0 {
		var err error
		if locks, err = source.lockRef().Platforms(source.Platforms()); err != nil {
			return nil, err
		}
	}
	own := source.Image.WithDefaults()
	plan := &Plan{source: source, Resolved: ResolvedBase{Name: own.Base, Images: map[string]digest.Digest{}}, Locked: locks != nil}
	// The files that name versions are the same for every platform.
	readWanted := sync.OnceValues(source.Wanted)
	for _, platform := range source.Platforms() {
		if plan.Locked {
			var fits bool
			if known, fits = source.LockedBase(locks[platform]); !fits {
				return nil, source.lockRef().Problem(lock.ErrOtherBase)
			}
		}
		// A tag can move during the plan, so each later platform takes the digests found so far.
		images := maps.Clone(plan.Resolved.Images)
		maps.Copy(images, known.Images)
		exact, err := source.exactOrAsWritten(readWanted, locks[platform])
		if err != nil {
			return nil, err
		}
		job, found, err := m.PlanPlatform(ctx, source, exact, platform, ResolvedBase{Name: known.Name, Digest: known.Digest, Images: images})
		if err != nil {
			return nil, err
		}
		if plan.Locked {
			if err := job.Lock(locks[platform]); err != nil {
				return nil, source.lockRef().Problem(err)
			}
		}
		job.SourceHash = hash.Sum(job.Recipe, job.Base.Digest, job.Trees)
		if plan.Jobs = append(plan.Jobs, job); platform == own.Platform {
			plan.Job, own.Tools, own.OpenCode = job, exact.Tools, exact.OpenCode
		}
		maps.Copy(plan.Resolved.Images, found.Images)
		known.Name, known.Digest = found.Name, found.Digest
	}
	plan.Resolved.Digest = plan.Base.Digest
	from, _ := spec.ParseBase(own.Base) // PlanPlatform has read the base.
	plan.Unpinned = isTag(from)
	plan.Inputs = hash.NewInputs(own, plan.Base.Digest, plan.Recipe.Selections(), plan.Trees)
	if plan.Locked {
		plan.Inputs.SetLock(plan.Recipe, locks[own.Platform])
	}
	if plan.Dockerfile != nil {
		plan.Inputs.SetImages(plan.Resolved.Images)
		plan.Inputs[hash.DockerfileInput] = plan.Dockerfile.Fingerprint()
	}
	m.Hasher.SaveFileLists(ctx, plan.Trees)
	return plan, nil
}

// PlanPlatform reads the files and finds the base for one platform of an opened source, whose spec
// with exact versions is image. The job has no lock and no hash yet.
func (m *Manager) PlanPlatform(ctx context.Context, source *Source, image spec.Image, platform string, known ResolvedBase) (*recipe2llb.Job, ResolvedBase, error) {
	image.Platform = platform
	job := &recipe2llb.Job{Recipe: recipe.New(image), Trees: hash.Trees{}}
	if err := m.selectFiles(ctx, source, job.Recipe.Selections(), job.Trees); err != nil {
		return nil, ResolvedBase{}, err
	}
	source.checkManifests(image, job.Trees)
	if !source.Problems().Touch("base") {
		if err := m.resolveBase(ctx, source, job, known); err != nil {
			source.add(strict.Problem{Path: "base", Message: err.Error()})
		}
	}
	if files := job.Recipe.BaseFiles; files != nil {
		if err := m.selectFiles(ctx, source, []*recipe.Selection{files}, job.Trees); err != nil {
			return nil, ResolvedBase{}, err
		}
	}
	found := ResolvedBase{Name: image.Base, Digest: job.Base.Digest}
	if job.Dockerfile != nil {
		found.Images = job.Dockerfile.Tags
	}
	return job, found, source.Problems().Err()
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
		if err := source.keepProblems(err); err != nil {
			return err
		}
		maps.Copy(trees, selected)
	}
	return nil
}

func isTag(base spec.Base) bool { return base.Kind == spec.FromRegistry && base.Digest == "" }

func (m *Manager) resolveBase(ctx context.Context, source *Source, job *recipe2llb.Job, known ResolvedBase) error {
	from, err := spec.ParseBase(source.Image.WithDefaults().Base)
	switch {
	case err != nil:
		return err
	case len(source.Problems()) > 0 && from.Kind != spec.FromRootfs && from.Kind != spec.FromOCILayout:
		return nil // A validation has no provider settings, so it must ask neither a registry nor msb.
	case from.Kind == spec.FromDockerfile:
		return m.resolveDockerfile(ctx, source, job, from, known)
	case isTag(from):
		if before, _ := spec.ParseBase(known.Name); before == from {
			from.Digest = known.Digest
		}
	}
	job.Base, err = m.bases.Resolve(ctx, from, source.context.Dir())
	// A base that has been built on before is known to be good.
	if err == nil && job.Base.Digest != known.Digest {
		err = base.CheckApt(ctx, job.Base)
	}
	return err
}

func (m *Manager) resolveDockerfile(ctx context.Context, source *Source, job *recipe2llb.Job, from spec.Base, known ResolvedBase) error {
	file, path, err := source.readDockerfile(from, job.Recipe.Platform)
	if err != nil {
		return err
	}
	if job.Dockerfile, err = m.bases.Dockerfile(ctx, file, known.Images); err != nil {
		return err
	}
	job.Base = spec.Base{Kind: from.Kind, Location: path, Digest: job.Dockerfile.Digest}
	job.Recipe.BaseFiles = job.Dockerfile.Files
	return nil
}

func (s *Source) readDockerfile(from spec.Base, platform string) (file dockerfile.File, path string, err error) {
	file = dockerfile.File{Name: from.Location, Options: s.Image.Dockerfile, Platform: platform}
	dir := s.context.Dir()
	if named := s.others[file.Options.From]; named != nil {
		dir = named.Dir()
	}
	if path, err = hostfile.Absolute(dir, from.Location); err == nil && file.Options.From != "" {
		err = s.confine(file.Options.From, from.Location)
	}
	if err == nil {
		file.Text, err = base.ReadDockerfile(path)
	}
	return file, path, err
}

// confine refuses a Dockerfile or its context that a link takes out of another context which seems to hold it.
// That other is a repository, and whoever can edit it could else copy any file of the host into the image.
func (s *Source) confine(from, dockerfile string) error {
	inner, _ := hostfile.Absolute(s.context.Dir(), s.Image.Contexts[from]) // open has reported a bad path.
	for name, other := range s.others {
		outer, _ := hostfile.Absolute(s.context.Dir(), s.Image.Contexts[name])
		for _, path := range []string{inner, filepath.Join(inner, dockerfile)} {
			if resolved, err := hostfile.RealPath(path); err == nil && lexical.Within(path, outer) && !lexical.Within(resolved, other.Dir()) {
				return fmt.Errorf("a link takes %s out of the context %s: remove the link, or give contexts the place that it leads to", path, name)
			}
		}
	}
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

// RepoTag is where the image is pushed, and is empty without push.
func (p *Plan) RepoTag() string {
	if push := p.source.Delivery.Push; push != nil {
		return spec.Reference(push.Repository, hashOf(p.Jobs))
	}
	return ""
}

// hashOf is the source hash of a single platform, and for several platforms a hash of their source hashes.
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
