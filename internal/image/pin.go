package image

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Pinned is what Pin wrote, and where.
type Pinned struct {
	File       string   `json:"file"`
	References []string `json:"pinned"`
}

// Pin writes the digest of each tag that a spec file builds on. With update it also renews the tags that have a digest.
func (m *Manager) Pin(ctx context.Context, source *Source, update bool) (Pinned, error) {
	unchanged := Pinned{File: source.specFile, References: []string{}}
	if source.open(); len(source.Problems()) > 0 {
		return unchanged, source.Problems()
	}
	written := source.Image.WithDefaults().Base
	base, _ := spec.ParseBase(written) // Validate has read the base.
	if base.Kind == spec.FromDockerfile {
		return m.pinDockerfile(ctx, source, base, update)
	}
	if base.Kind != spec.FromRegistry || (base.Digest != "" && (!update || base.Tag == "")) {
		return unchanged, nil
	}
	now, err := m.registry.Resolve(ctx, base.Location+":"+base.Tag)
	if err != nil {
		return unchanged, source.at("base", err.Error())
	}
	if now == base.Digest {
		return unchanged, nil
	}
	tag, _, _ := strings.Cut(written, "@")
	pinned := spec.Pinned(tag, now)
	text, err := os.ReadFile(source.specFile)
	if err == nil {
		text, err = spec.WithBase(text, pinned)
	}
	if err == nil {
		err = hostfile.WriteUserFile(source.specFile, text, 0o644)
	}
	if err != nil {
		return unchanged, fmt.Errorf("cannot edit %s (%w). Write this into it yourself:\n  base: %s", source.specFile, err, pinned)
	}
	return Pinned{File: source.specFile, References: []string{pinned}}, nil
}

func (m *Manager) pinDockerfile(ctx context.Context, source *Source, from spec.Base, update bool) (Pinned, error) {
	file, path, err := source.readDockerfile(from, source.Image.WithDefaults().Platform)
	if err != nil {
		return Pinned{}, source.at("base", err.Error())
	}
	original := file.Text
	if update {
		file.Text = dockerfile.Unpin(original)
	}
	read, err := m.bases.Dockerfile(ctx, file, nil)
	if err != nil {
		return Pinned{}, source.at("base", err.Error())
	}
	file.Text = dockerfile.Pin(original, read.Tags)
	after, err := m.bases.Dockerfile(ctx, file, read.Tags)
	if err != nil {
		return Pinned{}, source.at("base", err.Error())
	}
	if len(after.Tags) > 0 {
		return Pinned{}, fmt.Errorf("%s names an image through a variable, or in a form that cannot be edited, so nothing was changed. Write these where their names are set:\n  %s",
			path, strings.Join(WithDigests(after.Tags), "\n  "))
	}
	edited := file.Text
	pinned := Pinned{File: path, References: slices.DeleteFunc(WithDigests(read.Tags), func(reference string) bool {
		_, digest, _ := bytes.Cut([]byte(reference), []byte("@"))
		return bytes.Count(edited, digest) == bytes.Count(original, digest)
	})}
	if bytes.Equal(edited, original) {
		return pinned, nil
	}
	return pinned, hostfile.WriteUserFile(path, edited, 0o644)
}

// WithDigests lists each tag as TAG@DIGEST.
func WithDigests(tags map[string]digest.Digest) []string {
	references := []string{}
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		references = append(references, tag+"@"+tags[tag].String())
	}
	return references
}
