package store

import (
	"context"
	"encoding/json"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// metadata is all of an image but its layers, byte for byte.
type metadata struct {
	Manifest []byte `json:"manifest"`
	Config   []byte `json:"config"`
}

func readMetadata(ctx context.Context, image oci.Image) (*metadata, error) {
	manifest, config, err := image.Documents(ctx)
	if err != nil {
		return nil, err
	}
	return &metadata{Manifest: manifest, Config: config}, nil
}

func (m *metadata) parse() (manifest ocispec.Manifest, err error) {
	err = json.Unmarshal(m.Manifest, &manifest)
	return manifest, err
}

func (m *metadata) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromBytes(m.Manifest), Size: int64(len(m.Manifest))}
}

func (m *metadata) writeStub(_ context.Context, w io.Writer) error {
	return msb.WriteStub(w, m.Manifest, m.Config)
}
