package hash

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Inputs names what went into a hash, so that a later plan can say what changed. It is kept in
// Terraform's state, and stays small whatever the number of files:
//
//	"packages"               "git jq"
//	"steps[0]"               a fingerprint of the step's keys
//	"env.TZ"                 a fingerprint of the value
//	"files steps[0].copy"    "TREE-DIGEST PATH", and " (listed)" after the digest when its files follow
//	"file runtime/main.py"   a fingerprint of the content and the mode
//	"from REFERENCE"         the digest of an image that a Dockerfile names
//	"deb curl"               a locked version
//	"lock PIECE"             a fingerprint of any other piece of the lock
type Inputs map[string]string

const (
	treePrefix = "files "
	filePrefix = "file "
	fromPrefix = "from "
	listedMark = "(listed) "
	// maxListedFiles is how many files Inputs names. The lists of larger trees stay on the host.
	maxListedFiles = 100
)

// DockerfileInput is the key of the fingerprint of a base's Dockerfile.
const DockerfileInput = "Dockerfile"

// plainKeys are shown as they are. Any other value is the user's own text, and is fingerprinted.
var plainKeys = []string{"base", "platform", "packages", "npm_global", "workdir", "sudo"}

// NewInputs lists the inputs of one image.
func NewInputs(image spec.Image, base digest.Digest, selections []*recipe.Selection, trees Trees) Inputs {
	image = image.WithDefaults().WithUnixLineEnds()
	inputs := Inputs{"base": base.String(), "platform": image.Platform, "workdir": image.Workdir, "sudo": strconv.FormatBool(*image.Sudo)}
	if len(image.Packages) > 0 {
		inputs["packages"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(image.Packages))), " ")
	}
	if len(image.NPMGlobal) > 0 {
		inputs["npm_global"] = strings.Join(slices.Sorted(slices.Values(image.NPMGlobal)), " ")
	}
	parts := map[string][]string{}
	// Leave out the keys that are no part of the hash.
	image.BuildSecrets, image.Contexts, image.LockFile, image.Steps = nil, nil, "", slices.Clone(image.Steps)
	for i := range image.Steps {
		image.Steps[i].Name, image.Steps[i].From, image.Steps[i].Exclude = "", "", nil
	}
	image.Prebake, image.Dockerfile.From = maps.Clone(image.Prebake), ""
	for name, set := range image.Prebake {
		set.From = ""
		image.Prebake[name] = set
	}
	leaves("", reflect.ValueOf(image), func(at strict.Path, text string) {
		if part := partOf(at); !slices.Contains(plainKeys, at.Root()) {
			parts[lexical.Printable(string(part))] = append(parts[lexical.Printable(string(part))], string(at[len(part):]), text)
		}
	})
	for part, texts := range parts {
		inputs[part] = digest.FromString(fmt.Sprintf("%q", texts)).Encoded()[:spec.TagDigits]
	}

	room := maxListedFiles
	for _, selection := range selections {
		tree, mark := trees[selection], ""
		if len(tree.Entries) <= room {
			room, mark = room-len(tree.Entries), listedMark
			for path, fingerprint := range tree.fingerprints() {
				inputs[filePrefix+path] = fingerprint
			}
		}
		inputs[treePrefix+string(selection.Origin)] = treeID(tree, selection) + " " + mark + lexical.Printable(selection.Path)
	}
	return inputs
}

// SetImages records the digests of the images that a Dockerfile names.
func (in Inputs) SetImages(digests map[string]digest.Digest) {
	for reference, pinned := range digests {
		in[fromPrefix+reference] = pinned.String()
	}
}

// Images is what SetImages recorded.
func (in Inputs) Images() map[string]digest.Digest {
	digests := map[string]digest.Digest{}
	for reference, pinned := range in.withPrefix(fromPrefix) {
		digests[reference] = digest.Digest(pinned)
	}
	return digests
}

// partOf cuts a path after its second element, as in "steps[0]" and "env.TZ".
func partOf(at strict.Path) strict.Path {
	if at.Root() == "labels" || at.Root() == "triggers" {
		return at // their keys may hold dots
	}
	for at.Parent().Parent() != "" {
		at = at.Parent()
	}
	return at
}

// leaves yields each value that is set, in a fixed order. A key that a later release adds
// therefore leaves the fingerprints of older specs as they are.
func leaves(at strict.Path, value reflect.Value, yield func(strict.Path, string)) {
	switch value.Kind() {
	case reflect.Pointer:
		yield(at, "")
		leaves(at, value.Elem(), yield)
	case reflect.Struct:
		for _, field := range strict.Fields(value.Type()) {
			if inner := value.FieldByIndex(field.Index); !inner.IsZero() {
				leaves(at.Key(field.Tag.Get("yaml")), inner, yield)
			}
		}
	case reflect.Slice:
		for i := range value.Len() {
			leaves(at.Index(i), value.Index(i), yield)
		}
	case reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			yield(at.Key(key.String()), "")
			leaves(at.Key(key.String()), value.MapIndex(key), yield)
		}
	default:
		yield(at, fmt.Sprint(value))
	}
}

// treeID also covers where the tree lies, because its list of files names them by their place in the context.
func treeID(tree *Tree, selection *recipe.Selection) string {
	return digest.FromString(tree.Digest + selection.Path).Encoded()[:20]
}

// fingerprints gives each file, link and empty directory a short text that changes when it does.
func (t *Tree) fingerprints() iter.Seq2[string, string] {
	return func(yield func(path, fingerprint string) bool) {
		for i, entry := range t.Entries {
			path, fingerprint := lexical.Printable(entry.Source), ""
			switch {
			case entry.Mode&fs.ModeSymlink != 0:
				fingerprint = digest.FromString(entry.Link).Encoded()[:spec.TagDigits] + " link"
			case !entry.Mode.IsDir():
				fingerprint = fmt.Sprintf("%s %04o", hex.EncodeToString(entry.Sum[:spec.TagDigits/2]), entry.Mode.Perm())
			case i+1 == len(t.Entries) || !strings.HasPrefix(t.Entries[i+1].Path, entry.Path+"/"):
				path, fingerprint = path+"/", "directory"
			}
			if fingerprint != "" && !yield(path, fingerprint) {
				return
			}
		}
	}
}

func (in Inputs) withPrefix(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range in {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = value
		}
	}
	return found
}

func keysOfBoth(a, b map[string]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}
