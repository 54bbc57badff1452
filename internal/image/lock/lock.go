// Package lock is the file that fixes what a build would otherwise look up: the base's digest, and
// each deb, tool and npm package. It names no registry's host, so that it holds behind any mirror.
package lock

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const formatVersion = 1

// ForTheBuild starts the key in Apt of debs that never reach the image.
const ForTheBuild = "for the build: "

// MaxFileSize is far above the largest lock.
const MaxFileSize = 32 << 20

// File is a whole lock.
type File struct {
	Version   int                  `json:"version"`
	Platforms map[string]*Platform `json:"platforms"`
}

// Platform is the lock of one platform's image.
type Platform struct {
	Base Base `json:"base"`
	// Choices are by the name of each tool whose version the spec leaves open.
	Choices map[string]Choice `json:"versions,omitempty"`
	// Apt gives the debs of each run of apt, as NAME=VERSION, by what has been asked for up to then.
	Apt map[string][]string `json:"apt,omitempty"`
	// Debs are by NAME=VERSION.
	Debs map[string]Deb `json:"debs,omitempty"`
	// Tools are by the archive or the package that the spec asks for.
	Tools map[string][]Download `json:"tools,omitempty"`
	// Trees are by their directory in the image.
	Trees map[string]Tree `json:"npm,omitempty"`
}

// Choice is the exact version of a tool.
type Choice struct {
	Version string `json:"version"`
	// Name is set when the version was chosen for a name such as latest, which no later plan can look up.
	Name string `json:"for,omitempty"`
	// Source is set for conda-forge, which has other versions than upstream.
	Source string `json:"source,omitempty"`
}

// Deb is one file of an apt archive.
type Deb struct {
	// Archive is the file of the image's apt sources that names the archive, and the suite.
	Archive string `json:"archive"`
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
	// Seen is a time at which the archive had the deb, and so names a snapshot that has the deb too.
	Seen string `json:"seen"`
	// Control is what apt needs to keep this version once the archive has dropped it.
	Control string `json:"control"`
}

// Download is one file of a tool.
type Download struct {
	// Address is relative to the tool's site or channel. In npm's registry it is NAME@VERSION.
	Address string `json:"address"`
	// Checksum is SHA-256 in hexadecimal, or for npm an integrity value.
	Checksum string `json:"checksum"`
}

// Tree is an npm install that has no lockfile of its own.
type Tree struct {
	// Manifest is a fingerprint of what was asked for.
	Manifest string `json:"manifest"`
	// Packages are npm's own entries, less their URLs. Only npm knows all of their keys.
	Packages map[string]map[string]json.RawMessage `json:"packages"`
}

// errNewer marks a lock that must not be replaced, because a later release wrote it.
var errNewer = errors.New("was written by a later release: upgrade the provider")

// errDamaged marks a lock that the user must mend or remove first.
var errDamaged = errors.New("is damaged")

var conflictMarker = lexical.Pattern(`(?m)^<{7} `)

// Parse reads a lock. Its error completes a sentence that starts with the file's name.
func Parse(content []byte) (*File, error) {
	text, err := lexical.DecodeText(content)
	if err != nil {
		return nil, err
	}
	file := &File{}
	// Each plan parses the lock. encoding/json is three times slower, and would accept a key that a merge has left twice.
	switch err = jsonv2.Unmarshal([]byte(text), file, jsonv2.RejectUnknownMembers(true)); {
	case file.Version > formatVersion:
		return nil, errNewer
	case err != nil && conflictMarker().MatchString(text):
		return nil, fmt.Errorf("%w by the conflict markers of a merge. Take either side of it, as with `git checkout --theirs`", errDamaged)
	case err == nil && file.Version < 1:
		err = errors.New("it is not a JSON object with a version")
	case err == nil:
		err = file.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%s). Restore it from version control, or remove it", errDamaged, strict.Redact(err.Error()))
	}
	return file, nil
}

// Encode gives equal text for equal locks.
func (f *File) Encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(File{formatVersion, f.Platforms}) // plain data always encodes
	return text.Bytes()
}

// The build's scripts split lines at spaces, so validate requires each value that they read to be one word.
func (f *File) validate() error {
	for name, platform := range f.Platforms {
		if platform == nil || platform.Base.Digest.Validate() != nil {
			return fmt.Errorf("%.30q has no base digest", name)
		}
		for _, image := range platform.Base.Images {
			if err := image.Validate(); err != nil {
				return err
			}
		}
		for tool, choice := range platform.Choices {
			if !version.IsExact(choice.Version) {
				return fmt.Errorf("the version of %.30q is not exact", tool)
			}
		}
		for _, ids := range platform.Apt {
			for _, id := range ids {
				deb := platform.Debs[id]
				file, suite, _ := strings.Cut(deb.Archive, " ")
				if !areWords(id, file, suite, deb.Path, deb.Seen) || !isSHA256(deb.SHA256) {
					return fmt.Errorf("the deb %.80q lacks its archive, path, checksum or time", id)
				}
			}
		}
		for tool, downloads := range platform.Tools {
			whole := len(downloads) > 0
			for _, download := range downloads {
				whole = whole && areWords(download.Address, download.Checksum)
			}
			if !whole {
				return fmt.Errorf("the tool %.80q lacks an address or a checksum", tool)
			}
		}
	}
	return nil
}

func isSHA256(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

func areWords(texts ...string) bool {
	for _, text := range texts {
		if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return false
		}
	}
	return true
}
