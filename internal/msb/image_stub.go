package msb

import (
	"archive/tar"
	"encoding/json"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// WriteStub writes an OCI archive whose layers are empty files. msb accepts it when it has every
// layer already, and otherwise refuses it and registers nothing. containerd's exporter cannot write
// one: it checks each blob's digest, or leaves the entry out.
func WriteStub(w io.Writer, manifest, config []byte) error {
	var parsed ocispec.Manifest
	if err := json.Unmarshal(manifest, &parsed); err != nil {
		return err
	}
	root := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromBytes(manifest), Size: int64(len(manifest))}
	index, err := json.Marshal(ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: []ocispec.Descriptor{root}})
	if err != nil {
		return err
	}
	blob := func(d digest.Digest) string {
		return path.Join(ocispec.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
	}
	files := map[string][]byte{
		ocispec.ImageLayoutFile:    []byte(`{"imageLayoutVersion":"` + ocispec.ImageLayoutVersion + `"}`),
		ocispec.ImageIndexFile:     index,
		blob(root.Digest):          manifest,
		blob(parsed.Config.Digest): config,
	}
	for _, layer := range parsed.Layers {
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
