package base

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// outline is what `msb save` last gave for an image's name, less the layers.
type outline struct {
	// Digest is the image's in msb, whose Version made the layers anew from its own format.
	Digest   string `json:"digest"`
	Version  string `json:"msb"`
	Manifest []byte `json:"manifest"`
	Config   []byte `json:"config"`
}

func (outline) FormatVersion() int { return 1 }

func (outline) Validate() error { return nil }

// Outline is Save for a builder, which may have the layers from an earlier build. If fill is not
// nil, the layout has them only after a call of it.
func (r Resolver) Outline(ctx context.Context, base spec.Base, dir string) (layout spec.Base, fill func() error, err error) {
	image, err := r.require(ctx, base)
	if err != nil {
		return base, nil, err
	}
	version := image.ExportVersion
	name := strings.TrimSuffix(base.Location, spec.HashTag(base.Location))
	path := filepath.Join(r.CacheDir, "outlines", lexical.Key(name)+".json")
	// An outline that cannot be read is made again.
	known, _, _ := hostfile.Load[outline](path)
	if known.Digest != image.Digest || known.Version != version {
		if layout, err = r.Save(ctx, base, dir); err != nil {
			return base, nil, err
		}
		saved, err := oci.OpenLayout(ctx, layout.Location, layout.Digest)
		if err != nil {
			return base, nil, err
		}
		if known.Manifest, known.Config, err = saved.Documents(ctx); err == nil {
			known.Digest, known.Version = image.Digest, version
			_ = hostfile.Save(hostfile.OS{}, path, known) // without it, the next build is only slower
		}
		return layout, nil, err
	}

	layout = spec.Base{Kind: spec.FromOCILayout, Location: dir, Digest: digest.FromBytes(known.Manifest)}
	return layout, sync.OnceValue(func() error {
		saved, err := r.Save(ctx, base, dir)
		if err == nil && saved.Digest != layout.Digest {
			_ = os.Remove(path)
			err = fmt.Errorf("msb gives other layers for %s than it did before, so nothing was registered. Run this again", base.Location)
		}
		return err
	}), oci.WriteDocuments(ctx, dir, known.Manifest, known.Config)
}
