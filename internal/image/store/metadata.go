package store

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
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

// writeStub writes an OCI archive whose layers are empty files. msb accepts it when it has every
// layer already, and otherwise refuses it and registers nothing. containerd's exporter cannot write
// one: it checks each blob's digest, or leaves the entry out.
func (m *metadata) writeStub(_ context.Context, w io.Writer) error {
	manifest, err := m.parse()
	if err != nil {
		return err
	}
	index, err := json.Marshal(ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: []ocispec.Descriptor{m.descriptor()}})
	if err != nil {
		return err
	}
	blob := func(d digest.Digest) string {
		return path.Join(ocispec.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
	}
	files := map[string][]byte{
		ocispec.ImageLayoutFile:      []byte(`{"imageLayoutVersion":"` + ocispec.ImageLayoutVersion + `"}`),
		ocispec.ImageIndexFile:       index,
		blob(m.descriptor().Digest):  m.Manifest,
		blob(manifest.Config.Digest): m.Config,
	}
	for _, layer := range manifest.Layers {
		files[blob(layer.Digest)] = nil
	}
	archive := tar.NewWriter(w)
	for name, data := range files {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	return archive.Close()
}
