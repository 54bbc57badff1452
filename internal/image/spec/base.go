package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// BaseKind says where a base comes from.
type BaseKind string

// The kinds of base.
const (
	FromRegistry   BaseKind = "registry"
	FromOCILayout  BaseKind = "oci-layout"
	FromRootfs     BaseKind = "rootfs"
	FromDockerfile BaseKind = "dockerfile"
	FromMsb        BaseKind = "msb"
)

// Base is the key `base`, taken apart.
type Base struct {
	Kind BaseKind
	// Location is a repository with its registry, a directory, a file, or a reference in msb.
	Location string
	Tag      string
	// Digest is set when the user pinned the base.
	Digest digest.Digest
}

var layoutTag = lexical.Pattern(`:(\w[\w.-]*)$`)

// ParseBase reads the key `base`.
func ParseBase(text string) (Base, error) {
	scheme, location, local := strings.Cut(text, "://")
	switch {
	// Docker's official images, the only ones without a slash, have no tags like ours.
	case !local && !strings.Contains(text, "/") && HashTag(text) != "":
		return parseMsbBase(text)
	case !local:
		return parseRegistryBase(text)
	}
	base := Base{Kind: BaseKind(scheme), Location: location}
	switch base.Kind {
	case FromMsb:
		return parseMsbBase(location)
	case FromDockerfile:
		base.Location = cmp.Or(location, "Dockerfile")
		return base, nil
	case FromOCILayout, FromRootfs:
	default:
		return Base{}, fmt.Errorf("%s:// is no kind of base: use an image reference such as ubuntu:24.04, "+
			"dockerfile://FILE, msb://REFERENCE, oci-layout://DIR or rootfs://FILE.tar", scheme)
	}
	if rest, hex, pinned := strings.Cut(location, "@sha256:"); pinned {
		base.Location, base.Digest = rest, digest.NewDigestFromEncoded(digest.SHA256, hex)
		if base.Digest.Validate() != nil {
			return Base{}, errors.New("the digest after @sha256: must be 64 hexadecimal digits")
		}
	}
	if match := layoutTag().FindStringSubmatch(base.Location); match != nil && base.Kind == FromOCILayout {
		base.Location, base.Tag = strings.TrimSuffix(base.Location, match[0]), match[1]
	}
	if base.Location == "" {
		return Base{}, fmt.Errorf("give a path after %s://", scheme)
	}
	return base, nil
}

func parseMsbBase(text string) (Base, error) {
	if _, err := reference.ParseNormalizedNamed(text); err != nil {
		return Base{}, fmt.Errorf("%q is not a reference in msb: give another image's reference, or one that `msb images` lists", text)
	}
	return Base{Kind: FromMsb, Location: text}, nil
}

func parseRegistryBase(text string) (Base, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return Base{}, fmt.Errorf("%q is not an image reference (%w): write it like ubuntu:24.04, or start a local path with oci-layout:// or rootfs://", text, err)
	}
	base := Base{Kind: FromRegistry, Location: named.Name()}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		base.Tag = tagged.Tag()
	}
	if pinned, ok := named.(reference.Digested); ok {
		base.Digest = pinned.Digest()
	}
	return base, nil
}
