package base

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

func resolveLayout(base spec.Base) (digest.Digest, error) {
	index, err := layout.ImageIndexFromPath(base.Location)
	var listed *v1.IndexManifest
	if err == nil {
		listed, err = index.IndexManifest()
	}
	if err != nil {
		return "", fmt.Errorf("%s is not an OCI layout (%w): give a directory with index.json in it, absolute or relative to the context", base.Location, err)
	}
	if base.Digest != "" {
		return base.Digest, nil
	}
	var matches, tags []string
	for _, entry := range listed.Manifests {
		// Some tools write the whole reference where the tag belongs.
		tag := entry.Annotations[ocispec.AnnotationRefName]
		if tag = tag[strings.LastIndex(tag, ":")+1:]; tag != "" {
			tags = append(tags, tag)
		}
		if (base.Tag == "" || base.Tag == tag) && !slices.Contains(matches, entry.Digest.String()) {
			matches = append(matches, entry.Digest.String())
		}
	}
	if len(matches) != 1 {
		return "", fmt.Errorf("%d images of the layout %s match: choose one with :TAG or @sha256:DIGEST. Its tags: %q", len(matches), base.Location, tags)
	}
	return digest.Parse(matches[0])
}
