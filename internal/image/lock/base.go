package lock

import (
	"errors"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// ErrOtherBase says that a lock was written for another base than the spec's.
var ErrOtherBase = errors.New("is behind its spec: it was written for another base")

// Base is the image that the rest of a platform's lock was resolved on.
type Base struct {
	// Name is empty for a base that is in no registry, because a path differs between hosts.
	Name   string        `json:"name,omitempty"`
	Digest digest.Digest `json:"digest"`
	// Images has the digest of each image that a Dockerfile names by a tag.
	Images map[string]digest.Digest `json:"images,omitempty"`
}

// NewBase takes the spec's key base as it is written, and the digests that were found for it.
func NewBase(written string, found digest.Digest, images map[string]digest.Digest) Base {
	base := Base{Name: baseName(written), Digest: found, Images: map[string]digest.Digest{}}
	for reference, pinned := range images {
		base.Images[WithoutHost(reference)] = pinned
	}
	return base
}

// IsFor reports whether the lock was written for a spec with this key base.
func (b Base) IsFor(written string) bool { return b.Name == baseName(written) }

func baseName(written string) string {
	if base, _ := spec.ParseBase(written); base.Kind == spec.FromRegistry {
		return strings.TrimSuffix(WithoutHost(base.Location)+":"+base.Tag, ":")
	}
	return ""
}

// WithoutHost is an image's reference as a lock has it.
func WithoutHost(reference string) string {
	_, rest, _ := strings.Cut(reference, "/")
	return strings.TrimPrefix(rest, "library/")
}
