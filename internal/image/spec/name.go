package spec

import (
	"fmt"
	"path"
	"strings"

	"github.com/distribution/reference"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// TagDigits is how much of the source hash an image's tag holds.
const TagDigits = 12

var hashTag = lexical.Pattern(fmt.Sprintf(`^[0-9a-f]{%d}$`, TagDigits))

// Reference is what msb calls the image with this name and source hash.
func Reference(name, sourceHash string) string { return name + ":" + sourceHash[:TagDigits] }

// HashTag is the start of the source hash that a reference of ours ends in. It is empty for any other.
func HashTag(reference string) string {
	if _, tag, ok := strings.Cut(path.Base(reference), ":"); ok && hashTag().MatchString(tag) {
		return tag
	}
	return ""
}

// CheckName tells why name cannot name an image.
func CheckName(name string) error {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return fmt.Errorf("%q is not an image name: use lower-case letters and digits, joined by . _ - or /, such as \"agent\" or \"team/agent\"", name)
	}
	if !reference.IsNameOnly(named) {
		return fmt.Errorf("%q has a tag, and the tag is always the source hash: use %q, and put stable tags in aliases", name, reference.FamiliarName(named))
	}
	return nil
}

// CheckAlias tells why alias cannot be a stable tag.
func CheckAlias(alias string) error {
	named, err := reference.ParseNormalizedNamed(alias)
	tagged, hasTag := named.(reference.Tagged)
	if _, pinned := named.(reference.Digested); err != nil || !hasTag || pinned {
		return fmt.Errorf("%q is not NAME:TAG: write it like \"agent:latest\"", alias)
	}
	if hashTag().MatchString(tagged.Tag()) {
		return fmt.Errorf("the tag of %q looks like a source hash, which only a build may give: choose another", alias)
	}
	return nil
}
