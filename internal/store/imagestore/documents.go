package imagestore

import (
	"context"
	"encoding/json"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Documents are all of an image but its layers, byte for byte.
type Documents struct {
	Manifest []byte `json:"manifest"`
	Config   []byte `json:"config"`
}

func (m *Documents) parse() (manifest ocispec.Manifest, err error) {
	err = json.Unmarshal(m.Manifest, &manifest)
	return manifest, err
}

func (m *Documents) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromBytes(m.Manifest), Size: int64(len(m.Manifest))}
}

func (m *Documents) writeStub(_ context.Context, w io.Writer) error {
	return msb.WriteStub(w, m.Manifest, m.Config)
}
