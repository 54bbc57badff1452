package dockerfile

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

// imageName finds an image after FROM and its flags, or in the `from` of a COPY or of a mount.
var imageName = regexp.MustCompile(`(?im)(^\x{feff}?[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*|(?:--|,|=)from=)(\w[\w./:-]*)(@sha256:[0-9a-f]{64})?([\s,]|$)`)

// Pin gives each image of tags that text names in so many words its digest.
func Pin(text []byte, tags map[string]digest.Digest) []byte {
	return replaceDigests(text, func(name, written string) string {
		named, err := reference.ParseNormalizedNamed(name)
		if err != nil || (written != "" && reference.IsNameOnly(named)) || tags[reference.TagNameOnly(named).String()] == "" {
			return written
		}
		return "@" + tags[reference.TagNameOnly(named).String()].String()
	})
}

// Unpin drops the digest of each image that has a tag too.
func Unpin(text []byte) []byte {
	return replaceDigests(text, func(name, written string) string {
		if strings.Contains(name[strings.LastIndex(name, "/")+1:], ":") {
			return ""
		}
		return written
	})
}

func replaceDigests(text []byte, replace func(name, written string) string) []byte {
	return []byte(imageName.ReplaceAllStringFunc(string(text), func(match string) string {
		parts := imageName.FindStringSubmatch(match)
		return parts[1] + parts[2] + replace(parts[2], parts[3]) + parts[4]
	}))
}
