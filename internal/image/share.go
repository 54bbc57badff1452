package image

import (
	"cmp"
	"context"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/inventory"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// push sets every tag after the upload, so none ever points at part of an image.
func (a *applier) push(ctx context.Context, push spec.Push) error {
	push.Compression = cmp.Or(push.Compression, spec.Gzip)
	failed := func(err error) error { return a.plan.source.at("push", err.Error()) }
	image, err := a.find(ctx, push.Repository, a.plan.Jobs, push)
	if err != nil && !oci.Denied(err) {
		return failed(err)
	}
	if image != nil {
		a.notef("%s is already in the registry", a.plan.RepoTag())
		if image, err = a.addSBOM(ctx, push, image); err != nil {
			return failed(err)
		}
	} else {
		if err := a.registry.CheckPush(ctx, a.plan.RepoTag()); err != nil {
			return failed(err)
		}
		if err := a.obtain(ctx, a.plan.Jobs, push); err != nil {
			return err
		}
		if image, err = a.upload(ctx, push); err != nil {
			return failed(err)
		}
	}
	for _, tag := range push.Tags {
		if err := a.registry.Tag(ctx, push.Repository+":"+tag, *image); err != nil {
			return failed(err)
		}
	}
	a.result.RepoDigest = push.Repository + "@" + image.Root.Digest.String()
	return nil
}

func (a *applier) upload(ctx context.Context, push spec.Push) (*oci.Image, error) {
	a.notef("pushing %s", a.plan.RepoTag())
	repository := push.Repository
	err := a.registry.Push(ctx, repository, *a.image)
	if err != nil && ctx.Err() == nil {
		if recovered, recoverErr := a.recover(ctx); recovered && recoverErr == nil {
			err = a.registry.Push(ctx, repository, *a.image)
		}
	}
	if err == nil && len(a.plan.Jobs) > 1 {
		err = a.tagPlatforms(ctx, repository)
	}
	if err != nil {
		return nil, err
	}
	image, err := a.addSBOM(ctx, push, a.image)
	if err == nil && image == a.image {
		err = a.registry.Tag(ctx, a.plan.RepoTag(), *image)
	}
	return image, err
}

// addSBOM pushes an index with the SBOMs under the hash's tag, if they are wanted and image lacks them.
func (a *applier) addSBOM(ctx context.Context, push spec.Push, image *oci.Image) (*oci.Image, error) {
	if !push.SBOM {
		return image, nil
	}
	if attested, err := image.Attested(ctx, oci.SPDX); attested || err != nil {
		return image, err
	}
	a.notef("attaching the SBOM")
	dir, err := a.scratch(ctx)
	if err != nil {
		return nil, err
	}
	attached, tagged, err := image.Attach(ctx, push.Repository, func(own oci.Image) ([]byte, error) {
		contents, err := inventory.Read(ctx, own, dir)
		if err != nil {
			return nil, err
		}
		return contents.SBOM()
	})
	if err != nil {
		return nil, err
	}
	for tag, statements := range tagged {
		// One that is there may hold someone's signatures.
		if _, err := a.registry.Resolve(ctx, push.Repository+":"+tag); err == nil {
			continue
		}
		if err := a.registry.Push(ctx, push.Repository, statements); err != nil {
			return nil, err
		}
		if err := a.registry.Tag(ctx, push.Repository+":"+tag, statements); err != nil {
			return nil, err
		}
	}
	if err := a.registry.Push(ctx, push.Repository, attached); err != nil {
		return nil, err
	}
	return &attached, a.registry.Tag(ctx, a.plan.RepoTag(), attached)
}

// tagPlatforms lets a host find its platform by its own source hash. A tag that is there stays,
// because a registry may forbid moving it.
func (a *applier) tagPlatforms(ctx context.Context, repository string) error {
	for _, job := range a.plan.Jobs {
		tag := spec.Reference(repository, job.SourceHash)
		if _, err := a.registry.Resolve(ctx, tag); err == nil {
			continue
		}
		own, err := a.image.Platform(ctx, job.Recipe.Platform)
		if err == nil {
			err = a.registry.Tag(ctx, tag, own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pull leaves a.image nil when pull_from is not set, or lacks the image.
func (a *applier) pull(ctx context.Context, jobs []*recipe2llb.Job, form spec.Push) (err error) {
	repository := a.plan.source.Delivery.PullFrom
	if repository == "" {
		return nil
	}
	if a.image, err = a.find(ctx, repository, jobs, form); err != nil {
		return a.plan.source.at("pull_from", err.Error()+". To build here, leave this out")
	}
	tag := spec.Reference(repository, hashOf(jobs))
	if a.result.Pulled = a.image != nil; a.result.Pulled {
		a.notef("pulling %s", tag)
	} else {
		a.notef("%s is not in the registry", tag)
	}
	return nil
}

// find is nil when the repository lacks the jobs' image in the given form.
func (a *applier) find(ctx context.Context, repository string, jobs []*recipe2llb.Job, form spec.Push) (*oci.Image, error) {
	tag := spec.Reference(repository, hashOf(jobs))
	image, err := a.registry.Open(ctx, tag)
	if oci.Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	attested, err := image.Attested(ctx, oci.Provenance)
	if err != nil {
		return nil, err
	}
	fits := attested || !form.Provenance
	for _, job := range jobs {
		own, err := image.Platform(ctx, job.Recipe.Platform)
		if err != nil {
			return nil, fmt.Errorf("%s: %w: delete that tag", tag, err)
		}
		contents, err := own.Contents(ctx)
		if err != nil {
			return nil, err
		}
		if found := contents.Labels[hash.SourceHashLabel]; found != job.SourceHash {
			return nil, fmt.Errorf("%s was not built from this source: its source hash is %.64q. Delete that tag, or use another repository", tag, found)
		}
		fits = fits && contents.CompressedWith(form.Compression)
	}
	if !fits {
		return nil, nil
	}
	return &image, nil
}
