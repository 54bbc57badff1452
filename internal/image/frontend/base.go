package frontend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

const passTheBase = "pass it as an image, with --build-context base=docker-image://REFERENCE or base=oci-layout://DIR"

func (s *supply) resolveBase(ctx context.Context, job *recipe2llb.Job, image spec.Image) (err error) {
	if job.Base, err = spec.ParseBase(image.Base); err != nil {
		return err
	}
	if replaced, err := s.namedBase(ctx, job, image); replaced || err != nil {
		return err
	}
	switch kind := job.Base.Kind; {
	case kind == spec.FromRegistry:
		return s.registryBase(ctx, job, image)
	case kind == spec.FromMsb || kind == spec.FromOCILayout:
		return fmt.Errorf("BuildKit cannot reach %s by itself: %s", image.Base, passTheBase)
	case !filepath.IsLocal(job.Base.Location):
		return fmt.Errorf("%s is outside the context, which is all that BuildKit sees: move it inside, or %s", job.Base.Location, passTheBase)
	case kind == spec.FromRootfs:
		return s.rootfsBase(ctx, job)
	}
	return s.dockerfileBase(ctx, job, image)
}

// namedBase lets a context called "base", or called as the base is, take its place.
func (s *supply) namedBase(ctx context.Context, job *recipe2llb.Job, image spec.Image) (replaced bool, err error) {
	var found digest.Digest
	options := dockerui.ContextOpt{Platform: new(platforms.MustParse(image.Platform)), ResolveMode: s.ui.ImageResolveMode.String(), CaptureDigest: &found}
	named, err := s.ui.NamedContext("base", options)
	if named == nil && err == nil && job.Base.Kind == spec.FromRegistry {
		named, err = s.ui.NamedContext(image.Base, options)
	}
	if named == nil || err != nil {
		return false, err
	}
	state, config, err := named.Load(ctx)
	if err != nil {
		return true, err
	}
	if found == "" || config == nil {
		return true, errors.New("the context that replaces it has no digest to hash: " + passTheBase)
	}
	job.Base.Digest, s.base, s.baseImage = found, llb.NewState(state.Output()), config
	return true, nil
}

func (s *supply) registryBase(ctx context.Context, job *recipe2llb.Job, image spec.Image) (err error) {
	if job.Base.Digest == "" && s.locked != nil {
		job.Base.Digest = s.locked.Base.Digest
	}
	if job.Base.Digest == "" {
		if job.Base.Digest, _, err = s.resolveImage(ctx, job.Base.Location+":"+job.Base.Tag, image.Platform); err != nil {
			return err
		}
		s.file.Warn(ctx, "the source hash changes when the base's tag moves: pin it as "+image.Base+"@"+job.Base.Digest.String(),
			gateway.WarnOpts{Range: lineRange(s.doc.Line("base"))})
	}
	s.base, s.baseImage, err = recipe2llb.RegistryBase(ctx, s.client, job.Base, platforms.MustParse(image.Platform))
	return err
}

// resolveImage asks the registry, because an image in Docker's own store may have no digest.
func (in *invocation) resolveImage(ctx context.Context, reference, platform string) (digest.Digest, []byte, error) {
	_, found, config, err := in.client.ResolveImageConfig(ctx, reference, sourceresolver.Opt{
		LogName:  "base: look up " + reference,
		ImageOpt: &sourceresolver.ResolveImageOpt{Platform: new(platforms.MustParse(platform)), ResolveMode: llb.ResolveModeForcePull.String()},
	})
	if err == nil && found == "" {
		err = fmt.Errorf("%s is in no registry, so it has no digest to hash: push it first", reference)
	}
	return found, config, err
}

func (s *supply) rootfsBase(ctx context.Context, job *recipe2llb.Job) error {
	archive, err := s.stage(ctx, s.mainContext, nil, &recipe.Selection{Origin: "base", Path: path.Clean(job.Base.Location), OneFile: true})
	if err != nil {
		return err
	}
	file := archive.tree.Entries[0]
	found := digest.NewDigestFromBytes(digest.SHA256, file.Sum[:])
	if cmp.Or(job.Base.Digest, found) != found {
		return fmt.Errorf("%s has the digest %s, not the pinned one: restore the file or change the pin", job.Base.Location, found)
	}
	job.Base.Digest, s.base, s.baseImage = found, recipe2llb.Unpack(archive.state, file.Path), &dockerspec.DockerOCIImage{}
	return nil
}

// dockerfileBase lets the client's --build-arg and --target replace the spec's.
func (s *supply) dockerfileBase(ctx context.Context, job *recipe2llb.Job, image spec.Image) (err error) {
	file := dockerfile.File{Name: job.Base.Location, Platform: image.Platform}
	file.Options = spec.Dockerfile{From: image.Dockerfile.From, Target: cmp.Or(s.ui.Target, image.Dockerfile.Target), Args: map[string]string{}}
	maps.Copy(file.Options.Args, image.Dockerfile.Args)
	for name, value := range s.ui.BuildArgs {
		if !recipe2llb.IsProxy(name) {
			file.Options.Args[name] = value
		}
	}
	if file.Text, err = s.readContext(ctx, s.contextNamed(file.Options.From), file.Name); err != nil {
		return err
	}
	if file.Text == nil {
		return fmt.Errorf("%s does not exist in the context: correct its path", file.Name)
	}
	if job.Dockerfile, err = dockerfile.Read(ctx, file, s.resolveLocked); err != nil {
		return err
	}
	job.Base.Digest, job.Recipe.BaseFiles = job.Dockerfile.Digest, job.Dockerfile.Files
	return nil
}
