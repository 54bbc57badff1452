package project

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// keepYAML keeps the given keys of a file of settings, which may be missing. No other is taken, so no token or program can be.
func (r *reader) keepYAML(name string, keys []string) error {
	text, _ := r.Read(name)
	var settings map[string]yaml.Node
	if err := yaml.Unmarshal(text, &settings); err != nil {
		return fmt.Errorf("%s cannot be read (%w): correct it", name, err)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(keys, key) {
			continue
		}
		entry, err := yaml.Marshal(map[string]*yaml.Node{key: withoutComments(new(settings[key]))})
		// A manager puts variables into its settings, and a registry's token is in one.
		if err == nil && !bytes.Contains(entry, []byte("${")) {
			r.Texts[name] = append(r.Texts[name], entry...)
		}
	}
	return nil
}

func withoutComments(node *yaml.Node) *yaml.Node {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	for _, child := range node.Content {
		withoutComments(child)
	}
	return node
}

func decodeTOML[T any](name string, text []byte, into *T) error {
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("%s cannot be read (%w): correct it, and save it as UTF-8", name, err)
	}
	return nil
}

func keepTOML[T any](r *reader, name string, into *T) error {
	text, err := r.keep(name)
	if err != nil {
		return err
	}
	return decodeTOML(name, text, into)
}
