package image

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// worthStaging is the size below which a layer costs less than a run of msb.
const worthStaging = 1 << 20

// publish offers the image to the host, which asks for a build and for layers only if it lacks them.
func (a *applier) publish(ctx context.Context) error {
	request := host.PublishRequest{Ref: a.target.Holder, ImageName: a.target.Name, Aliases: a.target.Aliases, NoBuild: a.target.AlreadyRegistered}
	request.Name, request.Pushed = spec.Reference(a.target.Name, a.plan.SourceHash), cmp.Or(a.result.RepoDigest, a.target.PushedAs)
	a.staged = &host.Traffic{}
	var turn sync.Mutex
	var own oci.Image
	var offered host.ImageAnswer
	var buildErr error
	// A host on another machine may ask in any order, and gets this image and nothing else of the builder's.
	published, err := host.Serve(a.host.Images.Publish(ctx, request), func(need host.ImageNeed, stream io.Writer) (answer host.ImageAnswer) {
		turn.Lock()
		if need.Layer != nil {
			blobs, documents := own.Store, offered.Documents
			turn.Unlock()
			return sendLayer(ctx, blobs, documents, need, stream)
		}
		defer turn.Unlock()
		switch {
		case need.Image:
			own, offered.Documents, buildErr = a.obtainForMsb(ctx)
			if offered.Staged, offered.Error = *a.staged, textOf(buildErr); a.result.Pulled {
				offered.From = a.plan.source.Delivery.PullFrom + "@" + own.Root.Digest.String()
			} else if a.result.RepoDigest != "" && buildErr == nil && !a.host.Far() {
				// A sandbox on another host can pull it from there.
				offered.From = a.plan.source.Delivery.Push.Repository + "@" + own.Root.Digest.String()
			}
			return offered
		case need.Archive && own.Store != nil:
			answer.Error = textOf(a.writeArchive(ctx, stream, a.plan.Recipe.Platform))
		default:
			a.notef("%s", lexical.PlainText(need.Note))
		}
		return answer
	})
	a.result.Reference, a.result.Digest, a.result.Claim, a.result.Leftover = request.Name, published.Digest, published.Claim, published.Leftover
	// The host knows only the words of a failed build, and the caller wants its step and its line.
	return cmp.Or(buildErr, err)
}

// obtainForMsb gives one platform's manifest, so that no index or attestation can upset msb.
func (a *applier) obtainForMsb(ctx context.Context) (own oci.Image, documents host.Documents, err error) {
	if err := a.obtain(ctx, []*recipe2llb.Job{a.plan.Job}, spec.Push{}); err != nil {
		return own, documents, err
	}
	if own, err = a.image.Platform(ctx, a.plan.Recipe.Platform); err == nil {
		documents.Manifest, documents.Config, err = own.Documents(ctx)
	}
	return own, documents, err
}

// stage has msb convert finished layers while the build goes on.
func (a *applier) stage(ctx context.Context, layers oci.Layers) error {
	if layers.Size() < worthStaging {
		return nil
	}
	var documents host.Documents
	documents.Manifest, documents.Config = layers.Documents()
	sent, err := host.Serve(a.host.Images.Stage(ctx, documents), func(need host.ImageNeed, stream io.Writer) host.ImageAnswer {
		return sendLayer(ctx, layers.Store, documents, need, stream)
	})
	*a.staged = a.staged.Plus(sent)
	return err
}

func sendLayer(ctx context.Context, blobs content.Provider, image host.Documents, need host.ImageNeed, to io.Writer) host.ImageAnswer {
	layer, err := image.Layer(cmp.Or(need.Layer, &ocispec.Descriptor{}).Digest)
	if err != nil {
		return host.ImageAnswer{Error: err.Error()}
	}
	return host.ImageAnswer{Error: textOf(oci.Copy(ctx, to, blobs, layer))}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
