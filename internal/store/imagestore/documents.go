package imagestore

import (
	"context"
	"encoding/json"
	"fmt"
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

// Parse reads the manifest.
func (m *Documents) Parse() (manifest ocispec.Manifest, err error) {
	err = json.Unmarshal(m.Manifest, &manifest)
	return manifest, err
}

// Layer finds one of the image's own layers. Only those may be sent to a store that asks.
func (m *Documents) Layer(wanted digest.Digest) (ocispec.Descriptor, error) {
	manifest, _ := m.Parse() // Without a manifest there is no layer.
	for _, layer := range manifest.Layers {
		if layer.Digest == wanted {
			return layer, nil
		}
	}
	return ocispec.Descriptor{}, fmt.Errorf("%.80q is no layer of the image", wanted)
}

func (m *Documents) descriptor() ocispec.Descriptor {
	return ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromBytes(m.Manifest), Size: int64(len(m.Manifest))}
}

func (m *Documents) writeStub(_ context.Context, w io.Writer) error {
	return msb.WriteStub(w, m.Manifest, m.Config)
}
