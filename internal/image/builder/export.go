package builder

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/content/proxy"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/errdefs"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// Image is a built image. Its layers may still be in BuildKit, so it is usable until its Builder closes.
type Image struct {
	oci.Image
	builder *Builder
	request Request
}

// Build builds an image. A failed step comes back as *recipe2llb.StepError.
func (b *Builder) Build(ctx context.Context, request Request) (*Image, error) {
	image := &Image{builder: b, request: request}
	if b.docker != nil && b.docker.classic {
		return image, image.exportThroughDocker(ctx)
	}
	if request.TakeAhead != nil {
		image.request.ahead = b.startAhead(ctx, request.TakeAhead)
	}
	err := image.exportTo(ctx, fullStore{})
	if ahead := image.request.ahead; ahead != nil {
		ahead.finish(err != nil)
	}
	if err != nil {
		return nil, err
	}
	image.Store = proxy.NewContentStore(b.client.ContentClient())
	if b.docker != nil {
		// Not every engine lets its clients read single blobs.
		_, err := image.Recover(ctx)
		return image, err
	}
	return image, nil
}

// Recover fetches the whole image if BuildKit cannot give some blob of it, as after a garbage
// collection. That solves again, so the digest may change.
func (i *Image) Recover(ctx context.Context) (recovered bool, err error) {
	readable := images.HandlerFunc(func(ctx context.Context, blob ocispec.Descriptor) ([]ocispec.Descriptor, error) {
		data, err := i.Store.ReaderAt(ctx, ocispec.Descriptor{Digest: blob.Digest})
		if err != nil {
			return nil, err
		}
		_ = data.Close()
		return images.Children(ctx, i.Store, blob)
	})
	if images.Walk(ctx, readable, i.Root) == nil {
		return false, nil
	}
	dir, err := i.request.Scratch(ctx)
	if err != nil {
		return false, err
	}
	store, err := local.NewStore(dir)
	if err != nil {
		return false, err
	}
	i.Store, i.request.CacheTo = store, nil
	return true, i.exportTo(ctx, store)
}

func (i *Image) exportTo(ctx context.Context, store content.Store) error {
	response, err := i.builder.solve(ctx, i.request, exportEntry(store, i.request.Compression))
	if err == nil {
		i.Root, err = exported(response)
	}
	return err
}

// exportEntry has no name, because msb would register it too. Layers for msb have no compression, which it would only undo.
func exportEntry(store content.Store, compression string) client.ExportEntry {
	attributes := map[string]string{"tar": "false", "compression": "uncompressed"}
	if compression != "" {
		attributes["compression"], attributes["force-compression"] = compression, "true"
	}
	return client.ExportEntry{Type: client.ExporterOCI, Attrs: attributes, OutputStore: store}
}

func exported(response *client.SolveResponse) (root ocispec.Descriptor, err error) {
	descriptor, err := base64.StdEncoding.DecodeString(response.ExporterResponse[exptypes.ExporterImageDescriptorKey])
	if err == nil {
		err = json.Unmarshal(descriptor, &root)
	}
	if err != nil {
		return root, fmt.Errorf("BuildKit did not say which image it built (%w): use BuildKit 0.12 or later", err)
	}
	return root, nil
}

// exportThroughDocker builds into the classic image store, and takes the image out as `docker save` does.
func (i *Image) exportThroughDocker(ctx context.Context) error {
	docker := i.builder.docker
	for feature, asked := range map[string]bool{
		"build several platforms at once": len(i.request.Jobs) > 1,
		"attach provenance":               i.request.Provenance,
		"export a build cache":            len(i.request.CacheTo) > 0,
	} {
		if asked {
			return fmt.Errorf("%s cannot %s. Turn on Docker's containerd image store, or use another builder:\n\n"+
				"  docker run -d --name buildkitd --privileged moby/buildkit\n  export BUILDKIT_HOST=docker-container://buildkitd", docker, feature)
		}
	}
	dir, err := i.request.Scratch(ctx)
	if err != nil {
		return err
	}
	name, remove, err := docker.passingName(ctx)
	if err != nil {
		return err
	}
	defer remove()
	i.request.noLayouts = true
	if _, err := i.builder.solve(ctx, i.request, client.ExportEntry{Type: "moby", Attrs: map[string]string{"name": name}}); err != nil {
		return err
	}
	saved, err := docker.save(ctx, name)
	if err != nil {
		return fmt.Errorf("reading the image from Docker: %w", err)
	}
	defer saved.Close()
	if i.Image, err = oci.Unpack(ctx, dir, saved); err != nil {
		return fmt.Errorf("reading the image from Docker into %s: %w", dir, err)
	}
	i.Image, err = oci.Repack(ctx, dir, i.Image, i.request.Compression)
	return err
}

// fullStore claims to have every blob, so that an export makes the layers and sends none.
// The exporter calls no other method.
type fullStore struct{ content.Store }

func (fullStore) Writer(context.Context, ...content.WriterOpt) (content.Writer, error) {
	return nil, errdefs.ErrAlreadyExists
}
