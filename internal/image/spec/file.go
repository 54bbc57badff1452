package spec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// MaxFileSize bounds a spec file.
const MaxFileSize = 1 << 20

var (
	yamlErrorLine   = lexical.Pattern(`^yaml: (?:line (\d+): )?`)
	dockerfileStart = lexical.Pattern(`^(\s*#.*)*\s*(FROM|ARG) `)
)

// Parse decodes a spec file, which name stands for in problems. It does not validate the values.
func Parse(name string, r io.Reader) (Image, *strict.Document) {
	var image Image
	node, line, err := parseYAML(r)
	doc := strict.Decode(name, node, &image)
	if err != nil {
		doc.Problems = strict.Problems{{File: name, Line: line, Message: err.Error()}}
	}
	for i, problem := range doc.Problems {
		if slices.Contains([]strict.Path{"name", "context", "aliases", "register", "push", "pull_from", "cache_from", "cache_to"}, problem.Path) {
			doc.Problems[i].Message = "says where the image goes or comes from, not what it is: set it on msb_image, or as a flag of build"
		}
	}
	return image, doc
}

func parseYAML(r io.Reader) (node *yaml.Node, line int, err error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return &yaml.Node{}, 0, err
	}
	if len(data) > MaxFileSize {
		return &yaml.Node{}, 0, errors.New("is larger than 1 MiB: move long scripts into files, and copy them")
	}
	text, err := lexical.DecodeText(data)
	if err != nil {
		return &yaml.Node{}, 0, err
	}
	if data = []byte(text); dockerfileStart().Match(data) {
		return &yaml.Node{}, 0, errors.New("is a Dockerfile: write a spec with the line `base: dockerfile://PATH`, and give that")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	node = &yaml.Node{}
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && node.IsZero():
			return node, 0, errors.New("is empty: for an image with every default, write {}")
		case errors.Is(err, io.EOF):
			return node, 0, nil
		case err != nil:
			line, err := explainSyntax(err, data)
			return &yaml.Node{}, line, err
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case !node.IsZero():
			return &yaml.Node{}, document.Line, errors.New("a second YAML document starts here: a spec file describes one image")
		default:
			node = &document
		}
	}
}

func explainSyntax(cause error, data []byte) (line int, err error) {
	text := cause.Error()
	if match := yamlErrorLine().FindStringSubmatch(text); match != nil {
		line, _ = strconv.Atoi(match[1])
		text = text[len(match[0]):]
	}
	// The parser gives no number for the first line.
	if line == 0 && strings.HasPrefix(text, "found ") {
		line = 1
	}
	// The parser names the line where the enclosing value began, so look for the tab from there on.
	for i, source := range strings.Split(string(data), "\n") {
		if i+1 >= line && strings.HasPrefix(strings.TrimLeft(source, " "), "\t") && (i+1 == line || strings.Contains(text, "tab")) {
			return i + 1, errors.New("this line is indented with a tab, which YAML forbids: use spaces")
		}
	}
	if strings.Contains(text, "alphabetic or numeric") || strings.Contains(text, "unknown anchor") {
		// The parser's own words would quote the value.
		return cmp.Or(line, lineOfAlias(text, data)), errors.New("not valid YAML, because it has an unknown anchor or a bad one: put a value that starts with * or & in quotes")
	}
	return line, fmt.Errorf("not valid YAML: %s", text)
}

// lineOfAlias finds the alias that the parser's complaint quotes. It is 0 when there is none.
func lineOfAlias(complaint string, data []byte) int {
	if parts := strings.Split(complaint, "'"); len(parts) == 3 {
		if before, _, found := bytes.Cut(data, []byte("*"+parts[1])); found {
			return 1 + bytes.Count(before, []byte("\n"))
		}
	}
	return 0
}
