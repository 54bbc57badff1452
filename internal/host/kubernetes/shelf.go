package kubernetes

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// shelf is an OCI layout in this machine's cache, with one resource's image that is not pushed. Deleting it costs a build.
type shelf string

func (i images) shelfOf(held claim.Claim) shelf { return shelf(filepath.Join(i.Shelf, idOf(held))) }

func (s shelf) blobs() string { return filepath.Join(string(s), "blobs", "sha256") }

// namesOf are those of an image's files.
func namesOf(documents host.Documents) []string {
	manifest, _ := documents.Parse() // Without a manifest, the first name is missing.
	names := []string{digest.FromBytes(documents.Manifest).Encoded(), digest.FromBytes(documents.Config).Encoded()}
	for _, layer := range manifest.Layers {
		if layer.Digest.Validate() == nil {
			names = append(names, layer.Digest.Encoded())
		}
	}
	return names
}

func (s shelf) has(documents host.Documents) bool {
	return !slices.ContainsFunc(namesOf(documents), func(name string) bool {
		_, err := os.Stat(filepath.Join(s.blobs(), name))
		return err != nil
	})
}

// fill asks only for the layers that the resource's last image did not have.
func (s shelf) fill(ctx context.Context, documents host.Documents, ask func(host.ImageNeed, io.Writer) host.ImageAnswer) error {
	manifest, err := documents.Parse()
	if err != nil {
		return err
	}
	store, err := local.NewStore(string(s))
	if err != nil {
		return err
	}
	for _, layer := range manifest.Layers {
		if _, err := store.Info(ctx, layer.Digest); err == nil {
			continue
		}
		from, into := io.Pipe()
		go func() {
			if answer := ask(host.ImageNeed{Layer: &layer}, into); answer.Error != "" {
				into.CloseWithError(errors.New(answer.Error))
			}
			_ = into.Close()
		}()
		err := content.WriteBlob(ctx, store, claim.NewHolder(), from, layer)
		if _ = from.Close(); err != nil {
			return err
		}
	}
	return oci.WriteDocuments(ctx, string(s), documents.Manifest, documents.Config)
}

// tidy removes what the record does not need.
func (s shelf) tidy(r imageRecord) error {
	if r.From != "" {
		return s.remove()
	}
	entries, err := os.ReadDir(s.blobs())
	for _, entry := range entries {
		if !slices.Contains(namesOf(r.Documents), entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(s.blobs(), entry.Name())))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(string(s), "ingest")))
}

func (s shelf) remove() error { return os.RemoveAll(string(s)) }
