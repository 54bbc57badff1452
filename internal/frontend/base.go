package frontend

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/baseimage"
	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

// layoutStore is the name under which the client offers a base's OCI layout.
const layoutStore = "msb-base"

// loadBase asks for the base by its digest alone, so that a tag that has moved changes nothing.
func (j *Job) loadBase(ctx context.Context, c gateway.Client, platform ocispec.Platform) (llb.State, *dockerspec.DockerOCIImage, error) {
	named := vertexName(recipe.Label{Name: "load " + j.Base.Location, Origin: "base"})
	image := &dockerspec.DockerOCIImage{}
	var state llb.State
	var ref string
	resolve := sourceresolver.Opt{LogName: "base: read its configuration"}
	switch j.Base.Kind {
	case spec.FromRootfs:
		archive := llb.HTTP(uploadURL(j.Base.Digest, ""), llb.Checksum(j.Base.Digest), llb.Filename("rootfs"), named)
		unpack := llb.Copy(archive, "rootfs", "/", &llb.CopyInfo{AttemptUnpack: true})
		return llb.Scratch().File(unpack, vertexName(recipe.Label{Name: "unpack", Origin: "base"})), image, nil
	case spec.FromOCILayout:
		session := c.BuildOpts().SessionID
		ref = "localhost/" + layoutStore + "@" + j.Base.Digest.String()
		state = llb.OCILayout(ref, llb.OCIStore(session, layoutStore), llb.Platform(platform), named)
		resolve.OCILayoutOpt = &sourceresolver.ResolveOCILayoutOpt{
			Platform: &platform,
			Store:    sourceresolver.ResolveImageConfigOptStore{SessionID: session, StoreID: layoutStore},
		}
	default:
		ref = j.Base.Location + "@" + j.Base.Digest.String()
		state = llb.Image(ref, llb.Platform(platform), named)
		resolve.ImageOpt = &sourceresolver.ResolveImageOpt{Platform: &platform}
	}
	_, _, config, err := c.ResolveImageConfig(ctx, ref, resolve)
	if err != nil {
		return state, nil, err
	}
	if err := json.Unmarshal(config, image); err != nil {
		return state, nil, fmt.Errorf("its configuration cannot be read: %w", err)
	}
	if image.Architecture != "" && !platforms.OnlyStrict(platform).Match(image.Platform) {
		return state, nil, fmt.Errorf("it is for %s, and the image is for %s: use another base, or set platform",
			platforms.Format(image.Platform), platforms.Format(platform))
	}
	return state, image, nil
}

func checkApt(ctx context.Context, base gateway.Reference) error {
	if base == nil {
		return baseimage.ErrNoApt
	}
	if _, err := base.StatFile(ctx, gateway.StatRequest{Path: baseimage.AptGet}); err != nil {
		if isMissing(err) {
			return baseimage.ErrNoApt
		}
		return err
	}
	return nil
}
