package model_test

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// sourceHashes has the label of each image that was ever built.
var sourceHashes = map[string]string{}

func (s *store) listImages() string {
	listed := []microvm.Image{}
	for reference, digest := range s.Images {
		listed = append(listed, microvm.Image{Reference: reference, Digest: digest})
	}
	return string(encode(listed))
}

func (s *store) inspectImage(reference string) string {
	image := microvm.Image{Reference: reference, Digest: s.Images[reference]}
	if sourceHash, built := sourceHashes[image.Digest]; built {
		image.Config.Labels = map[string]string{hash.SourceHashLabel: sourceHash}
	}
	return string(encode(image))
}

// load takes the archive by which an alias is moved.
func (s *store) load(call invocation) {
	for archive := tar.NewReader(call.stdin); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if check(err); header.Name == ocispec.ImageIndexFile {
			var index ocispec.Index
			check(json.NewDecoder(archive).Decode(&index))
			s.Images[strings.TrimPrefix(call.args[2], "--tag=")] = index.Manifests[0].Digest.String()
		}
	}
}

// build stands in for BuildKit. It leaves the planned image in the store with no new claim, as a sandbox would keep it.
func (w *world) build(planned instance) {
	reference, config := planned.text("reference"), fmt.Appendf(nil, `{"author": %q}`, planned.text("source_hash"))
	manifest := encode(ocispec.Manifest{Config: ocispec.Descriptor{Digest: digest.FromBytes(config)}})
	var stored struct {
		Version int `json:"version"`
		Record  struct {
			Reference, Digest string
			Claims            []claim.Claim
			Metadata          struct{ Manifest, Config []byte }
		} `json:"record"`
	}
	path := w.records("images", lexical.Key(reference)+".json")
	if content, err := os.ReadFile(path); err == nil {
		check(json.Unmarshal(content, &stored))
	}
	r := &stored.Record
	stored.Version, r.Reference, r.Digest, r.Metadata.Manifest, r.Metadata.Config = 1, reference, digest.FromBytes(manifest).String(), manifest, config
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, encode(stored), 0o600))
	w.msb.Images[reference], sourceHashes[r.Digest] = r.Digest, planned.text("source_hash")
}
