package hash

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// omission is why a name is left out although no pattern of the user's says so.
type omission int

const (
	notOmitted omission = iota
	// gitDir differs in every clone, and may hold a token.
	gitDir
	// litter is what a desktop writes unasked, so one checkout has it and another does not.
	litter
	// terraformInput is left out unless an exception asks for it, and terraformOutput always.
	terraformInput
	terraformOutput
)

var litterNames = []string{".DS_Store", ".AppleDouble", ".Spotlight-V100", ".Trashes", ".fseventsd", ".TemporaryItems", "Thumbs.db", "desktop.ini", "Desktop.ini"}

// omissionOf takes a name, or the last part of a pattern.
func omissionOf(name string) omission {
	switch {
	case name == ".git":
		return gitDir
	case strings.HasPrefix(name, "._") || slices.Contains(litterNames, name) || strings.HasSuffix(name, ":Zone.Identifier"):
		// A secret's twin, as ._a.tfvars is, must not come back with `!**/._*`.
		return max(litter, terraformOmission(name))
	}
	return terraformOmission(name)
}

// asksFor reports whether an exception names the file at name. One that only covers it, as `!src`
// or `!**` does, is about other files.
func (f *filter) asksFor(name string, why omission) bool {
	return f != nil && slices.ContainsFunc(f.exceptions, func(exception []string) bool {
		if why == gitDir {
			return slices.Contains(exception, ".git")
		}
		if why == terraformOutput || omissionOf(exception[len(exception)-1]) != why {
			return false
		}
		matched, _ := patternmatcher.MatchesOrParentMatches(name, []string{path.Join(exception...)}) // newFilter tried it
		return matched
	})
}

// omits reports whether our defaults leave out what is at source in the context, and at name in the tree.
func (w *walker) omits(source, name string) bool {
	why := omissionOf(source[strings.LastIndexByte(source, '/')+1:])
	return why != notOmitted && !w.from.ignore.asksFor(source, why) && !w.exclude.asksFor(name, why) &&
		(why == terraformInput || !w.include.asksFor(name, why))
}

// omitsMatch is omits for a name that a part of a pattern has matched, which may itself ask for it.
func (w *walker) omitsMatch(source, written string) bool {
	name := path.Base(source)
	if why := omissionOf(name); why == notOmitted || (why <= litter && why == omissionOf(written)) || !w.omits(source, name) {
		return false
	}
	if !w.from.ignore.matchFromTop(source).excluded {
		w.noteOmitted(source)
	}
	return true
}

func (w *walker) noteOmitted(source string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.omitted = append(w.omitted, source)
}

// Omissions says what our defaults left out of the tree. It is empty if they left out nothing.
func (t *Tree) Omissions() string {
	const named = 20
	var names []string
	for _, source := range t.omitted[:min(len(t.omitted), named)] {
		names = append(names, lexical.Printable(source))
	}
	if len(t.omitted) > named {
		names = append(names, fmt.Sprintf("and %d more", len(t.omitted)-named))
	}
	if names == nil {
		return ""
	}
	return "left out by default: " + strings.Join(names, ", ")
}

// Unsent is an ignore file's patterns with more that keep Terraform's files from a builder, but for
// those that the patterns ask for. Each of exclude is relative to dir.
func Unsent(ignore []string, dir string, exclude []string) []string {
	unsent := slices.Concat(ignore, terraformPatterns())
	aboutInputs := func(pattern string) bool {
		return omissionOf(path.Base(strings.TrimPrefix(pattern, "!"))) == terraformInput
	}
	for _, pattern := range exclude {
		if name, exception := strings.CutPrefix(strings.TrimSpace(pattern), "!"); exception && aboutInputs(name) {
			// The second is for a step that copies one file, or the matches of a pattern.
			unsent = append(unsent, "!"+path.Join(dir, name), "!"+path.Join(path.Dir(dir), name))
		}
	}
	return append(unsent, slices.DeleteFunc(slices.Clone(ignore), func(pattern string) bool { return !aboutInputs(pattern) })...)
}
