package strict

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxMergeDepth = 8

type entry struct {
	key   string
	value *yaml.Node
}

// entries lists a mapping's own pairs, then those that `<<` merges in.
func (d *Document) entries(node *yaml.Node, path Path) []entry {
	var all []entry
	taken := map[string]bool{}
	level := []*yaml.Node{node}
	for depth := 0; len(level) > 0; depth++ {
		if d.values += len(level); depth > maxMergeDepth || d.values > maxValues {
			d.reject(path, "merges too many maps with <<: write the keys out")
			return nil
		}
		var next []*yaml.Node
		for _, mapping := range level {
			own, merged := d.ownEntries(resolve(mapping), path)
			next = append(next, merged...)
			all = append(all, slices.DeleteFunc(own, func(e entry) bool { return taken[e.key] })...)
			for _, e := range all {
				taken[e.key] = true
			}
		}
		level = next
	}
	return all
}

func (d *Document) ownEntries(node *yaml.Node, path Path) (own []entry, merged []*yaml.Node) {
	if node.Kind != yaml.MappingNode {
		d.reject(path, "must be a map of keys to values, not %s", describe(node))
		return nil, nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.reject(path, "has a key that is %s: keys must be text", describe(key))
		case key.Tag == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolve(value).Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value]:
			d.lines[path.Key(key.Value)] = key.Line
			d.Problems.Addf(path.Key(key.Value), "is given twice: keep one")
		default:
			seen[key.Value] = true
			if _, located := d.lines[path.Key(key.Value)]; !located {
				d.lines[path.Key(key.Value)] = key.Line
			}
			own = append(own, entry{key.Value, value})
		}
	}
	return own, merged
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.DocumentNode && len(node.Content) == 1 {
		node = node.Content[0]
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.IsZero() || node.ShortTag() == "!!null" }

// describe gives a value's kind and never the value: a secret in the wrong place has the wrong type too.
func describe(node *yaml.Node) string {
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Kind == yaml.MappingNode:
		return "a map"
	case tag == "!!bool":
		return "true or false"
	case tag == "!!float" && strings.Contains(node.Value, "."):
		return "a number with a point"
	case tag == "!!int" || tag == "!!float":
		return "a number"
	case node.Value == "":
		return "empty text"
	default:
		return "text"
	}
}
