package versionfile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// malformed has no words of the parser's, which may quote the file.
func malformed(line int, kind string) error {
	if line == 0 {
		return fmt.Errorf("is not valid as %s: correct it", kind)
	}
	return fmt.Errorf("is not valid as %s, at line %d: correct it", kind, line)
}

func decodeTOML[T any](text string) (file T, err error) {
	if err = toml.Unmarshal([]byte(text), &file); err == nil {
		return file, nil
	}
	line := 0
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = located.Position()
	}
	return file, malformed(line, "TOML")
}

// tomlString is the first string at or below one of the dotted keys, in a file where a key may hold
// a string, a list or a table. Of a table it takes the key version.
func tomlString(text string, keys ...string) (string, error) {
	if _, err := decodeTOML[struct{}](text); err != nil {
		return "", err
	}
	found := map[string]string{}
	var visit func(key string, node *unstable.Node)
	visit = func(key string, node *unstable.Node) {
		switch node.Kind {
		case unstable.String, unstable.Integer, unstable.Float:
			found[key] = cmp.Or(found[key], string(node.Data))
		case unstable.KeyValue:
			visit(key+dottedKey(node), node.Value())
		default:
			for children := node.Children(); children.Next(); {
				visit(key, children.Node())
			}
		}
	}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := ""; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(table, node)
		} else {
			table = dottedKey(node)
		}
	}
	for _, key := range keys {
		if value := cmp.Or(found["."+key], found["."+key+".version"]); value != "" {
			return value, nil
		}
	}
	return "", nil
}

func dottedKey(node *unstable.Node) (key string) {
	for parts := node.Key(); parts.Next(); {
		key += "." + string(parts.Node().Data)
	}
	return key
}

func mise(tool, text string) (Stated, error) {
	var keys []string
	for _, name := range namesOf(tool) {
		keys = append(keys, "tools."+name, "tools.core:"+name, "tools.npm:"+name)
	}
	wanted, err := tomlString(text, keys...)
	return Stated{Range: strings.TrimPrefix(wanted, "prefix:")}, err
}

func pyproject(tool, text string) (Stated, error) {
	wanted, err := tomlString(text, map[string][]string{
		"python": {"project.requires-python", "tool.poetry.dependencies.python"},
		"uv":     {"tool.uv.required-version"},
		"poetry": {"tool.poetry.requires-poetry"},
	}[tool]...)
	return Stated{Range: wanted}, err
}

func rustToolchain(tool, text string) (Stated, error) {
	if !strings.ContainsAny(text, "[=") {
		return firstLine(tool, text)
	}
	wanted, err := tomlString(text, "toolchain.channel")
	return Stated{Range: wanted}, err
}

func cargoManifest(_, text string) (Stated, error) {
	oldest, err := tomlString(text, "workspace.package.rust-version", "package.rust-version")
	if oldest == "" {
		return Stated{}, err
	}
	return Stated{Range: ">=" + oldest}, nil
}
