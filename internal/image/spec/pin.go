package spec

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	byteOrderMark = []byte("\ufeff")
	// A reference holds no space, quote, comma or brace.
	writtenReference = lexical.Pattern(`^(["']?)[^\s"',}]+`)
)

// WithBase is the text of a spec file with another base. Nothing else in it changes: not a
// comment, not a line end.
func WithBase(text []byte, base string) ([]byte, error) {
	before, doc := Parse("the spec", bytes.NewReader(text))
	if err := doc.Problems.Err(); err != nil {
		return nil, err
	}
	document, _, _ := parseYAML(bytes.NewReader(text))
	edited := spliceBase(text, document.Content[0], base)
	// Anchors, block scalars and UTF-16 defeat the splice, and this notices.
	after, doc := Parse("the spec", bytes.NewReader(edited))
	if before.Base = base; len(doc.Problems) > 0 || !reflect.DeepEqual(before, after) {
		return nil, errors.New("it is written in a form that cannot be edited safely")
	}
	return edited, nil
}

func spliceBase(text []byte, mapping *yaml.Node, base string) []byte {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == "base" && len(pair) == 2 {
			at := offsetOf(text, pair[1])
			return slices.Concat(text[:at], writtenReference().ReplaceAll(text[at:], []byte("${1}"+base)))
		}
	}
	at := offsetOf(text, mapping)
	if mapping.Style&yaml.FlowStyle != 0 && at < len(text) {
		entry := `base: "` + base + `"`
		if len(mapping.Content) > 0 {
			entry += ", "
		}
		return slices.Concat(text[:at+1], []byte(entry), text[at+1:])
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	return slices.Concat(text[:at], []byte("base: "+base+newline), bytes.Repeat([]byte(" "), mapping.Column-1), text[at:])
}

// offsetOf turns a node's line and column, which count characters, into a count of bytes.
func offsetOf(text []byte, node *yaml.Node) int {
	start := len(text) - len(bytes.TrimPrefix(text, byteOrderMark))
	line, column := 1, 1
	for i, r := range string(text[start:]) {
		if line == node.Line && column == node.Column {
			return start + i
		}
		if column++; r == '\n' {
			line, column = line+1, 1
		}
	}
	return len(text)
}

// HasTag reports whether an image's name, with no digest, ends in a tag.
func HasTag(name string) bool { return strings.Contains(name[strings.LastIndex(name, "/")+1:], ":") }

// Pinned is a name at a digest. It always has a tag, by which the digest can be renewed.
func Pinned(name string, at digest.Digest) string {
	if !HasTag(name) {
		name += ":latest"
	}
	return name + "@" + at.String()
}
