package imagestore

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Save gives an image as an OCI archive, which has no name, and so goes when it is closed. msb writes only to a file.
func (s *Store) Save(ctx context.Context, reference string) (*os.File, error) {
	dir, remove, err := hostfile.Scratch(ctx, filepath.Join(s.msb.RecordsDir(), "exports"))
	if err != nil {
		return nil, err
	}
	defer remove()
	archive := filepath.Join(dir, "image.tar")
	if err := s.msb.Images.Save(ctx, reference, archive); err != nil {
		return nil, err
	}
	return os.Open(archive)
}

// Pulled is the answer under which an image came from a registry. Its From is empty for any other image.
func (s *Store) Pulled(reference string) Answer {
	if r, _, _ := s.load(reference); r.From != "" && r.Metadata != nil {
		return Answer{Documents: *r.Metadata, From: r.From}
	}
	return Answer{}
}

// exports are the images that other stores may ask for layer by layer. msb writes the same bytes for a layer each time, so
// a store that has had one image needs only the changed layers of the next.
type exports struct {
	mu   sync.Mutex
	open map[string]*export
}

type export struct {
	archive *os.File
	// entries are the archive's files, by their last names.
	entries map[string]*io.SectionReader
}

func (s *Store) export(ctx context.Context, reference string) (*export, error) {
	s.exports.mu.Lock()
	defer s.exports.mu.Unlock()
	if e := s.exports.open[reference]; e != nil {
		return e, nil
	}
	archive, err := s.Save(ctx, reference)
	if err != nil {
		return nil, err
	}
	e := &export{archive, map[string]*io.SectionReader{}}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		offset, seekErr := archive.Seek(0, io.SeekCurrent)
		if err != nil || seekErr != nil {
			return nil, errors.Join(fmt.Errorf("cannot read what `msb save` wrote for %s", reference), err, seekErr, archive.Close())
		}
		e.entries[path.Base(header.Name)] = io.NewSectionReader(archive, offset, header.Size)
	}
	if s.exports.open == nil {
		s.exports.open = map[string]*export{}
	}
	s.exports.open[reference] = e
	return e, nil
}

func (e *export) entry(name string) (io.Reader, error) {
	found := e.entries[name]
	if found == nil {
		return nil, fmt.Errorf("what `msb save` wrote lacks %q", name)
	}
	return io.NewSectionReader(found, 0, found.Size()), nil
}

func (e *export) read(name string) ([]byte, error) {
	entry, err := e.entry(name)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(entry)
}

// Exported describes an image as WriteLayer gives it. The export lasts until CloseExports.
func (s *Store) Exported(ctx context.Context, reference string) (documents Documents, err error) {
	e, err := s.export(ctx, reference)
	if err != nil {
		return documents, err
	}
	var index ocispec.Index
	if listing, err := e.read(ocispec.ImageIndexFile); err != nil || json.Unmarshal(listing, &index) != nil || len(index.Manifests) != 1 {
		return documents, fmt.Errorf("what `msb save` wrote for %s is not one image", reference)
	}
	if documents.Manifest, err = e.read(index.Manifests[0].Digest.Encoded()); err != nil {
		return documents, err
	}
	manifest, err := documents.Parse()
	if err == nil {
		documents.Config, err = e.read(manifest.Config.Digest.Encoded())
	}
	return documents, err
}

// WriteLayer streams one layer of Exported.
func (s *Store) WriteLayer(ctx context.Context, reference string, layer digest.Digest, to io.Writer) error {
	e, err := s.export(ctx, reference)
	if err := errors.Join(err, layer.Validate()); err != nil {
		return err
	}
	entry, err := e.entry(layer.Encoded())
	if err == nil {
		_, err = io.CopyBuffer(to, entry, make([]byte, 1<<20))
	}
	return err
}

// CloseExports frees their space.
func (s *Store) CloseExports() {
	s.exports.mu.Lock()
	defer s.exports.mu.Unlock()
	for _, e := range s.exports.open {
		_ = e.archive.Close()
	}
	clear(s.exports.open)
}
