package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

func (i images) openPushed(ctx context.Context, pushed string) (image oci.Image, documents host.Documents, err error) {
	if image, err = i.Registry.Open(ctx, pushed); err == nil {
		image, err = image.Platform(ctx, "linux/"+i.Settings.architecture())
	}
	if err == nil {
		documents.Manifest, documents.Config, err = image.Documents(ctx)
	}
	return image, documents, err
}

// open reads with this machine's logins and files, from where the cluster says. So it gives only an image whose
// own label has the hash in the reference, and the cluster cannot ask for any other.
func (i images) open(ctx context.Context, reference string) (image oci.Image, documents host.Documents, err error) {
	r, err := i.find(ctx, reference)
	if err != nil {
		return image, documents, err
	}
	if r.From != "" {
		image, documents, err = i.openPushed(ctx, r.From)
	} else if image, err = oci.OpenLayout(ctx, string(i.shelfOf(r.Claim)), digest.FromBytes(r.Documents.Manifest)); err == nil {
		documents.Manifest, documents.Config, err = image.Documents(ctx)
	}
	if err != nil {
		return image, documents, err
	}
	var config ocispec.Image
	tag := spec.HashTag(reference)
	if json.Unmarshal(documents.Config, &config) != nil || tag == "" || !strings.HasPrefix(config.Config.Labels[hash.SourceHashLabel], tag) {
		err = fmt.Errorf("the record of %s in %s leads to another image, so nothing was sent. Replace its msb_image with terraform apply -replace", reference, i.Near.Address)
	}
	return image, documents, err
}

func (i images) Export(ctx context.Context, reference string, to io.Writer) error {
	image, _, err := i.open(ctx, reference)
	if err != nil {
		return err
	}
	return image.WriteArchive(ctx, to)
}

func (i images) Exported(ctx context.Context, reference string) (host.Documents, error) {
	_, documents, err := i.open(ctx, reference)
	if err != nil {
		return host.Documents{}, err
	}
	return documents, nil
}

func (i images) ExportLayer(ctx context.Context, reference string, wanted digest.Digest, to io.Writer) error {
	image, documents, err := i.open(ctx, reference)
	if err != nil {
		return err
	}
	layer, err := documents.Layer(wanted)
	if err != nil {
		return err
	}
	return oci.Copy(ctx, to, image.Store, layer)
}
