// Package frontend is the frontend as BuildKit runs it for `# syntax=`. There the spec, the
// files and the base are in BuildKit and not on a host, so it finds the same job by other means.
package frontend

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/errdefs"
	"github.com/moby/buildkit/solver/pb"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// invocation is one run of the frontend.
type invocation struct {
	client gateway.Client
	ui     *dockerui.Client
	file   *dockerui.Source
	image  spec.Image
	doc    *strict.Document
}

// Build is the function that BuildKit calls.
func Build(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
	ui, err := dockerui.NewClient(c)
	if err != nil {
		return nil, err
	}
	if result, handled, err := ui.HandleSubrequest(ctx, dockerui.RequestHandler{}); handled || err != nil {
		return result, err
	}
	in := &invocation{client: c, ui: ui}
	if in.file, err = ui.ReadEntrypoint(ctx, "YAML"); err != nil {
		return nil, err
	}
	in.image, in.doc = spec.Parse(in.file.Filename, bytes.NewReader(in.file.Data))
	// Which secrets the client has shows only when a step asks for one.
	if in.doc.Add(in.image.Validate(nil)); len(in.doc.Problems) > 0 {
		return nil, in.locate(in.doc.Problems)
	}
	if len(ui.TargetPlatforms) == 0 {
		ui.TargetPlatforms = []ocispec.Platform{platforms.MustParse(in.image.WithDefaults().Platform)}
	}
	result, err := recipe2llb.Build(ctx, ui, nil, in.plan)
	return result, in.locate(err)
}

// locate has the client show the lines of the spec that err is about.
func (in *invocation) locate(err error) error {
	problems, ok := errors.AsType[strict.Problems](err)
	if step, failed := errors.AsType[*recipe2llb.StepError](err); failed {
		problems, ok = strict.Problems{{Path: step.Origin, Message: step.Error()}}, true
	}
	if !ok {
		return err
	}
	source := &errdefs.Source{Info: &pb.SourceInfo{
		Data: in.file.Data, Filename: in.file.Filename, Language: in.file.Language, Definition: in.file.Definition.ToPB(),
	}}
	for i := range problems {
		if problems[i].File = in.file.Filename; problems[i].Line == 0 {
			problems[i].Line = in.doc.Line(problems[i].Path)
		}
		source.Ranges = append(source.Ranges, lineRange(problems[i].Line)...)
	}
	return errdefs.WithSource(problems, source)
}

func lineRange(line int) []*pb.Range {
	if line == 0 {
		return nil
	}
	at := &pb.Position{Line: int32(line)}
	return []*pb.Range{{Start: at, End: at}}
}

// supply is what was found for one platform.
type supply struct {
	*invocation
	base      llb.State
	baseImage *dockerspec.DockerOCIImage
	files     map[*recipe.Selection]*staged
	// locked is nil for a spec with no lock.
	locked *lock.Platform
}

func (in *invocation) plan(ctx context.Context, platform string) (*recipe2llb.Job, recipe2llb.Supply, error) {
	image := in.image.WithDefaults()
	if image.Platform = spec.PlatformName(platform); image.Platform == "" {
		return nil, nil, fmt.Errorf("msb cannot run %s: pass --platform linux/amd64, linux/arm64 or both", platform)
	}
	s := &supply{invocation: in}
	err := s.readLock(ctx, image)
	if err != nil {
		return nil, nil, lockProblem(image, err)
	}
	if image, err = s.exactVersions(ctx, image); err != nil {
		return nil, nil, err
	}
	job := &recipe2llb.Job{Recipe: recipe.New(image), Trees: hash.Trees{}}
	if err := s.resolveBase(ctx, job, image); err != nil {
		return nil, nil, strict.Problems{{Path: "base", Message: err.Error()}}
	}
	if s.files, err = in.stageAll(ctx, job.Recipe.Selections()); err != nil {
		return nil, nil, err
	}
	for selection, files := range s.files {
		job.Trees[selection] = files.tree
	}
	if problems := image.ValidateManifests(func(origin strict.Path) []byte { return s.read(ctx, origin) }); len(problems) > 0 {
		return nil, nil, problems
	}
	if s.locked != nil {
		if err := job.Lock(s.locked); err != nil {
			return nil, nil, lockProblem(image, err)
		}
	}
	if job.Runner, err = in.secretsRunner(image.Platform); err != nil {
		return nil, nil, err
	}
	job.SourceHash = hash.Sum(job.Recipe, job.Base.Digest, job.Trees)
	return job, s, nil
}

// read is nil for a file that is not selected. One that is too large for the gateway is left to npm.
func (s *supply) read(ctx context.Context, origin strict.Path) []byte {
	for selection, files := range s.files {
		if selection.Origin == origin {
			data, _ := s.readFile(ctx, files.state, files.tree.Entries[0].Path)
			return data
		}
	}
	return nil
}

func (s *supply) Base(context.Context, ocispec.Platform) (llb.State, *dockerspec.DockerOCIImage, error) {
	return s.base, s.baseImage, nil
}

func (s *supply) Files(selection *recipe.Selection) llb.State { return s.files[selection].state }

// URL leaves the download to BuildKit, because no client of ours is there to send it.
func (s *supply) URL(file *recipe.Download) string { return file.URL }

func (s *supply) PublicRoots(target string) llb.RunOption {
	roots := llb.Scratch().File(llb.Mkfile("roots", 0o444, outbound.PublicRoots()), llb.WithCustomName("write the public authorities"))
	return llb.AddMount(target, roots, llb.SourcePath("roots"), llb.Readonly)
}

func (s *supply) Locate(origin strict.Path) llb.ConstraintsOpt {
	return s.file.Location(lineRange(s.doc.Line(origin)))
}
