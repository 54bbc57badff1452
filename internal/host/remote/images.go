package remote

import (
	"context"
	"io"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

type images struct{ *Client }

var imageDigests = define("Images.Digests", func(ctx context.Context, f far, _ none) (map[string]string, error) { return f.Images.Digests(ctx) })

func (i images) Digests(ctx context.Context) (map[string]string, error) {
	return imageDigests.call(ctx, i.Client, none{})
}

var lookUpImage = define("Images.Lookup", func(ctx context.Context, f far, reference string) (host.Image, error) {
	return f.Images.Lookup(ctx, reference)
})

func (i images) Lookup(ctx context.Context, reference string) (host.Image, error) {
	return lookUpImage.call(ctx, i.Client, reference)
}

var observeImage = define("Images.Observe", func(ctx context.Context, f far, ref host.Ref) (claim.Claim, error) { return f.Images.Observe(ctx, ref) })

func (i images) Observe(ctx context.Context, ref host.Ref) (claim.Claim, error) {
	return observeImage.call(ctx, i.Client, ref)
}

var importImage = define("Images.Import", func(ctx context.Context, f far, a importArguments) (r imported[host.Image], err error) {
	r.Ref, r.Object, err = f.Images.Import(ctx, a.Name, a.Owner)
	return r, err
})

func (i images) Import(ctx context.Context, reference, owner string) (host.Ref, host.Image, error) {
	r, err := importImage.call(ctx, i.Client, importArguments{reference, owner})
	return r.Ref, r.Object, err
}

type aliasArguments struct {
	Ref     host.Ref
	Aliases []string
}

var adoptImage = defineAction("Images.Adopt", func(ctx context.Context, f far, a aliasArguments) error { return f.Images.Adopt(ctx, a.Ref, a.Aliases) })

func (i images) Adopt(ctx context.Context, ref host.Ref, aliases []string) error {
	return adoptImage.run(ctx, i.Client, aliasArguments{ref, aliases}, wire.Side{})
}

var checkAliases = defineAction("Images.CheckAliases", func(ctx context.Context, f far, a aliasArguments) error {
	return f.Images.CheckAliases(ctx, a.Ref, a.Aliases)
})

func (i images) CheckAliases(ctx context.Context, ref host.Ref, aliases []string) error {
	if len(aliases) == 0 {
		return nil
	}
	return checkAliases.run(ctx, i.Client, aliasArguments{ref, aliases}, wire.Side{})
}

func (f far) askForImage(need host.ImageNeed, w io.Writer) host.ImageAnswer {
	answer, err := ask[host.ImageAnswer](f.Call, need, w)
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

// An image that is in a registry comes from there, with this machine's own logins, and from the caller only if that fails.
var publishImage = define("Images.Publish", func(ctx context.Context, f far, request host.PublishRequest) (host.Published, error) {
	var pulled *oci.Image
	return host.Serve(f.Images.Publish(ctx, request), func(need host.ImageNeed, w io.Writer) host.ImageAnswer {
		if need.Layer != nil && pulled != nil {
			if begun, err := copyLayer(ctx, *pulled, *need.Layer, w); err == nil {
				return host.ImageAnswer{}
			} else if begun {
				return host.ImageAnswer{Error: err.Error()}
			}
		}
		answer := f.askForImage(need, w)
		if need.Image && answer.From != "" {
			ctx, cancel := context.WithCancel(ctx)
			giveUp := time.AfterFunc(registryTimeout, cancel)
			defer giveUp.Stop()
			if image, err := (oci.Client{}).Open(ctx, answer.From); err == nil {
				pulled = &image
			} else {
				f.askForImage(host.ImageNeed{Note: "the host cannot pull the image itself, so it is sent: " + err.Error()}, nil)
			}
		}
		return answer
	})
})

// registryTimeout is for a host whose firewall drops what goes to the registry.
const registryTimeout = 30 * time.Second

func copyLayer(ctx context.Context, image oci.Image, layer ocispec.Descriptor, to io.Writer) (begun bool, err error) {
	blob, err := oci.Open(ctx, image.Store, layer)
	if err != nil {
		return false, err
	}
	defer blob.Close()
	written, err := io.Copy(to, blob)
	return written > 0, err
}

func (i images) Publish(ctx context.Context, request host.PublishRequest) *host.Exchange[host.ImageNeed, host.ImageAnswer, host.Published] {
	i.creates.Store(true)
	return exchange[host.ImageNeed, host.ImageAnswer](ctx, i.Client, publishImage, request, nil)
}

var stageLayers = define("Images.Stage", func(ctx context.Context, f far, layers host.Documents) (host.Traffic, error) {
	return host.Serve(f.Images.Stage(ctx, layers), f.askForImage)
})

func (i images) Stage(ctx context.Context, layers host.Documents) *host.Exchange[host.ImageNeed, host.ImageAnswer, host.Traffic] {
	return exchange[host.ImageNeed, host.ImageAnswer](ctx, i.Client, stageLayers, layers, nil)
}

type removeImageArguments struct {
	Ref  host.Ref
	Keep bool
}

var removeImage = define("Images.Remove", func(ctx context.Context, f far, a removeImageArguments) (host.Removal, error) {
	return f.Images.Remove(ctx, a.Ref, a.Keep)
})

func (i images) Remove(ctx context.Context, ref host.Ref, keep bool) (host.Removal, error) {
	return removeImage.call(ctx, i.Client, removeImageArguments{ref, keep})
}

type pruneArguments struct{ All, DryRun bool }

var pruneImages = define("Images.Prune", func(ctx context.Context, f far, a pruneArguments) ([]string, error) {
	return f.Images.Prune(ctx, a.All, a.DryRun)
})

func (i images) Prune(ctx context.Context, all, dryRun bool) ([]string, error) {
	return pruneImages.call(ctx, i.Client, pruneArguments{all, dryRun})
}

var exportImage = defineAction("Images.Export", func(ctx context.Context, f far, reference string) error {
	return f.Images.Export(ctx, reference, f.Output())
})

func (i images) Export(ctx context.Context, reference string, to io.Writer) error {
	return exportImage.run(ctx, i.Client, reference, wire.Side{Output: to})
}

var describeExport = define("Images.Exported", func(ctx context.Context, f far, reference string) (host.Documents, error) {
	return f.Images.Exported(ctx, reference)
})

func (i images) Exported(ctx context.Context, reference string) (host.Documents, error) {
	return describeExport.call(ctx, i.Client, reference)
}

type layerArguments struct {
	Reference string
	Layer     digest.Digest
}

var exportLayer = defineAction("Images.ExportLayer", func(ctx context.Context, f far, a layerArguments) error {
	return f.Images.ExportLayer(ctx, a.Reference, a.Layer, f.Output())
})

func (i images) ExportLayer(ctx context.Context, reference string, layer digest.Digest, to io.Writer) error {
	return exportLayer.run(ctx, i.Client, layerArguments{reference, layer}, wire.Side{Output: to})
}
