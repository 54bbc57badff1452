package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// The starts of the predicate types that we attach.
const (
	Provenance = "https://slsa.dev/provenance/"
	SPDX       = "https://spdx.dev/Document"
)

const (
	referenceType   = "vnd.docker.reference.type"
	referenceDigest = "vnd.docker.reference.digest"
	predicateType   = "in-toto.io/predicate-type"
	attestation     = "attestation-manifest"
	inToto          = "application/vnd.in-toto+json"
)

// Attested reports whether the root is an index that lists an attestation with that predicate.
func (i Image) Attested(ctx context.Context, predicate string) (bool, error) {
	if !images.IsIndexType(i.Root.MediaType) {
		return false, nil
	}
	index, err := decode[ocispec.Index](ctx, i.Store, i.Root)
	for _, entry := range index.Manifests {
		if entry.Annotations[referenceType] != attestation {
			continue
		}
		manifest, err := decode[ocispec.Manifest](ctx, i.Store, entry)
		if err != nil || slices.ContainsFunc(manifest.Layers, func(l ocispec.Descriptor) bool { return strings.HasPrefix(l.Annotations[predicateType], predicate) }) {
			return err == nil, err
		}
	}
	return false, err
}

// Attach gives an index of the same images, in which each has its SBOM as BuildKit would attach it.
// tagged has the same statements as cosign looks for them, by tag. They are not signed.
func (i Image) Attach(ctx context.Context, name string, sbomOf func(Image) ([]byte, error)) (attached Image, tagged map[string]Image, err error) {
	index, err := i.asIndex(ctx)
	if err != nil {
		return i, nil, err
	}
	store, envelopes := &overlay{Provider: i.Store, blobs: map[digest.Digest][]byte{}}, map[digest.Digest]ocispec.Descriptor{}
	for _, entry := range slices.Clone(index.Manifests) {
		if entry.Annotations[referenceType] != "" {
			continue
		}
		sbom, err := sbomOf(Image{entry, i.Store})
		if err != nil {
			return i, nil, err
		}
		layer := addJSON(store, inToto, statement{"https://in-toto.io/Statement/v0.1", SPDX, []subject{{name, subjectDigest{entry.Digest.Encoded()}}}, sbom})
		layer.Annotations = map[string]string{predicateType: SPDX}
		envelope := addJSON(store, "application/vnd.dsse.envelope.v1+json", envelope{inToto, store.blobs[layer.Digest], []struct{}{}})
		envelope.Annotations = map[string]string{"predicateType": SPDX, "dev.cosignproject.cosign/signature": ""}
		envelopes[entry.Digest] = envelope

		// Readers take one manifest for each image, so the provenance moves into the new one.
		layers := []ocispec.Descriptor{layer}
		if at := slices.IndexFunc(index.Manifests, func(d ocispec.Descriptor) bool { return d.Annotations[referenceDigest] == entry.Digest.String() }); at >= 0 {
			earlier, err := decode[ocispec.Manifest](ctx, i.Store, index.Manifests[at])
			if err != nil {
				return i, nil, err
			}
			layers, index.Manifests = slices.Concat(earlier.Layers, layers), slices.Delete(index.Manifests, at, at+1)
		}
		manifest := store.addManifest(layers)
		manifest.Platform, manifest.Annotations = &unknownPlatform, map[string]string{referenceType: attestation, referenceDigest: entry.Digest.String()}
		index.Manifests = append(index.Manifests, manifest)
	}
	attached, tagged = Image{addJSON(store, index.MediaType, index), store}, map[string]Image{}
	var all []ocispec.Descriptor
	for _, entry := range index.Manifests {
		if envelope, found := envelopes[entry.Digest]; found {
			all, tagged[cosignTag(entry.Digest)] = append(all, envelope), Image{store.addManifest([]ocispec.Descriptor{envelope}), store}
		}
	}
	tagged[cosignTag(attached.Root.Digest)] = Image{store.addManifest(all), store}
	return attached, tagged, nil
}

func cosignTag(of digest.Digest) string { return "sha256-" + of.Encoded() + ".att" }

func (i Image) asIndex(ctx context.Context) (ocispec.Index, error) {
	if images.IsIndexType(i.Root.MediaType) {
		index, err := decode[ocispec.Index](ctx, i.Store, i.Root)
		index.MediaType = ocispec.MediaTypeImageIndex
		return index, err
	}
	contents, err := i.Contents(ctx)
	var platform ocispec.Platform
	if err == nil {
		err = json.Unmarshal(contents.Config, &platform)
	}
	entry := ocispec.Descriptor{MediaType: i.Root.MediaType, Digest: i.Root.Digest, Size: i.Root.Size, Platform: &platform}
	return ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex, Manifests: []ocispec.Descriptor{entry}}, err
}

var unknownPlatform = ocispec.Platform{Architecture: "unknown", OS: "unknown"}

type statement struct {
	Type          string          `json:"_type"`
	PredicateType string          `json:"predicateType"`
	Subject       []subject       `json:"subject"`
	Predicate     json.RawMessage `json:"predicate"`
}

type subject struct {
	Name   string        `json:"name"`
	Digest subjectDigest `json:"digest"`
}

type subjectDigest struct {
	SHA256 string `json:"sha256"`
}

type envelope struct {
	PayloadType string     `json:"payloadType"`
	Payload     []byte     `json:"payload"`
	Signatures  []struct{} `json:"signatures"`
}

// overlay is a store with a few more blobs, in memory.
type overlay struct {
	content.Provider
	blobs map[digest.Digest][]byte
}

func addJSON[T statement | envelope | ocispec.Index | ocispec.Manifest | ocispec.Image](o *overlay, mediaType string, value T) ocispec.Descriptor {
	data, _ := json.Marshal(value) // plain data always encodes
	blob := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	o.blobs[blob.Digest] = data
	return blob
}

func (o *overlay) addManifest(layers []ocispec.Descriptor) ocispec.Descriptor {
	config := ocispec.Image{Platform: unknownPlatform, RootFS: ocispec.RootFS{Type: "layers"}}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	return addJSON(o, ocispec.MediaTypeImageManifest, ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: addJSON(o, ocispec.MediaTypeImageConfig, config), Layers: layers,
	})
}

func (o *overlay) ReaderAt(ctx context.Context, blob ocispec.Descriptor) (content.ReaderAt, error) {
	if data, found := o.blobs[blob.Digest]; found {
		return memoryBlob{bytes.NewReader(data)}, nil
	}
	return o.Provider.ReaderAt(ctx, blob)
}

type memoryBlob struct{ *bytes.Reader }

func (memoryBlob) Close() error { return nil }
