package msb

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ErrUnknownShape marks data of msb's that this release cannot interpret. Nothing may be decided on it.
var ErrUnknownShape = errors.New("this release of the provider does not know that shape, and acts on none of it. Upgrade the provider, which knows msb up to " + NewestKnown)

// shape is one place in a report. encoding/json reads a missing key as a zero, which would pass for
// drift, so each report is first held against the keys that we read. A check of a place that is
// absent or null passes, since its parent's check says whether it may be.
type shape struct {
	path  string
	value any
	// problem is the first that any check of the report has found.
	problem *error
}

// parseReport is parseJSON for a report that a decision depends on.
func parseReport[T any](command string, out []byte, check func(shape)) (report T, err error) {
	tree, err := parseJSON[any](command, out)
	if err != nil {
		return report, err
	}
	if check(shape{value: tree, problem: &err}); err == nil {
		err = json.Unmarshal(out, &report)
	}
	if err != nil {
		err = fmt.Errorf("cannot read the output of `msb %s`: %w: %w", command, err, ErrUnknownShape)
	}
	return report, err
}

func (s shape) fail(format string, args ...any) {
	if *s.problem == nil {
		*s.problem = errors.New(s.path + fmt.Sprintf(format, args...))
	}
}

func (s shape) members() map[string]any {
	members, _ := s.value.(map[string]any)
	return members
}

func (s shape) at(key string) shape { return shape{s.path + "." + key, s.members()[key], s.problem} }

// lists requires keys, whose values may be null.
func (s shape) lists(keys ...string) shape {
	for _, key := range keys {
		if _, listed := s.members()[key]; !listed && s.value != nil {
			s.at(key).fail(" is missing")
		}
	}
	return s
}

// has requires keys with values.
func (s shape) has(keys ...string) shape {
	for _, key := range keys {
		if s.members()[key] == nil && s.value != nil {
			s.at(key).fail(" is missing")
		}
	}
	return s
}

// optional is a part that msb leaves out while it is unused. The part has only been renamed or
// moved if marker, a key that it alone has, is still somewhere in within.
func (s shape) optional(key, marker string, within shape) shape {
	part := s.at(key)
	if part.value == nil && s.value != nil && holdsKey(within.value, marker) {
		part.fail(" is missing, and its %s is elsewhere", marker)
	}
	return part
}

func holdsKey(value any, key string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsKey(item, key) })
	case map[string]any:
		for name, member := range value {
			// The keys of these two are the user's.
			if name == key || (name != "labels" && name != "scripts" && holdsKey(member, key)) {
				return true
			}
		}
	}
	return false
}

func (s shape) each(check func(shape)) {
	items, _ := s.value.([]any) // Decoding the report refuses any other type.
	for i, value := range items {
		item := shape{fmt.Sprintf("%s[%d]", s.path, i), value, s.problem}
		if check(item); value == nil {
			item.fail(" is null")
		}
	}
}

// oneOf requires a variant of one of msb's enums, and names it. A variant is a word, or an object whose only key is that word.
func (s shape) oneOf(variants ...string) string {
	word, _ := s.value.(string)
	if members := s.members(); len(members) == 1 {
		word = slices.Collect(maps.Keys(members))[0]
		s.has(word)
	}
	if s.value != nil && !slices.Contains(variants, word) {
		s.fail(" is of the unknown kind %.40q", word)
	}
	return word
}

// textOf is oneOf for variants that each hold a text, or nothing.
func (s shape) textOf(variants ...string) {
	held := s.at(s.oneOf(variants...))
	if _, isText := held.value.(string); held.value != nil && !isText {
		held.fail(" is no text")
	}
}

// without is s less one key.
func (s shape) without(key string) shape {
	members := maps.Clone(s.members())
	delete(members, key)
	return shape{s.path, members, s.problem}
}

// only is for an object whose keys are all optional, where a new key is the one sign of a renamed key.
func (s shape) only(keys ...string) {
	if other := s.otherKey(keys...); other != "" {
		s.fail(" has the unknown key %.40q", other)
	}
}

func (s shape) otherKey(known ...string) string {
	for key := range s.members() {
		if !slices.Contains(known, key) {
			return key
		}
	}
	return ""
}
