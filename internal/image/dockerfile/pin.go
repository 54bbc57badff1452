package dockerfile

import (
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	// imageName finds an image after FROM and its flags, or in the `from` of a COPY or of a mount.
	imageName = lexical.Pattern(`(?im)(^\x{feff}?[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*|(?:--|,|=)from=)(\w[\w./:-]*)(@sha256:[0-9a-f]{64})?([\s,]|$)`)
	stageName = lexical.Pattern(`(?im)^\x{feff}?[ \t]*FROM[ \t].*[ \t]AS[ \t]+(\S+)`)
)

// Pin gives each image of tags that text names in so many words its digest.
func Pin(text []byte, tags map[string]digest.Digest) []byte {
	return replaceImages(text, func(name, written string) string {
		named, err := reference.ParseNormalizedNamed(name)
		if err != nil || (written != "" && !spec.HasTag(name)) || tags[reference.TagNameOnly(named).String()] == "" {
			return name + written
		}
		return spec.Pinned(name, tags[reference.TagNameOnly(named).String()])
	})
}

// Unpin drops the digest of each image that has a tag too.
func Unpin(text []byte) []byte {
	return replaceImages(text, func(name, written string) string {
		if spec.HasTag(name) {
			return name
		}
		return name + written
	})
}

// replaceImages leaves the name of a stage alone: in a FROM an earlier stage's, elsewhere any.
func replaceImages(text []byte, replace func(name, digest string) string) []byte {
	stages := stageName().FindAllSubmatchIndex(text, -1)
	var edited []byte
	copied := 0
	for _, at := range imageName().FindAllSubmatchIndex(text, -1) {
		name, end := string(text[at[4]:at[5]]), max(at[5], at[7])
		isStage := slices.ContainsFunc(stages, func(stage []int) bool {
			return strings.EqualFold(string(text[stage[2]:stage[3]]), name) && (stage[1] <= at[0] || text[at[4]-1] == '=')
		})
		if !isStage {
			edited = append(append(edited, text[copied:at[4]]...), replace(name, string(text[at[5]:end]))...)
			copied = end
		}
	}
	return append(edited, text[copied:]...)
}
