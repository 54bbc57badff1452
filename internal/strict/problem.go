package strict

import (
	"fmt"
	"slices"
	"strings"
)

// Path locates a value in a document, as in `steps[1].copy`.
type Path string

// Key is the path of a field or map entry below p.
func (p Path) Key(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Index is the path of a list element below p.
func (p Path) Index(i int) Path { return Path(fmt.Sprintf("%s[%d]", p, i)) }

// Root is the top-level key that p starts with.
func (p Path) Root() string {
	if end := strings.IndexAny(string(p), ".["); end >= 0 {
		return string(p[:end])
	}
	return string(p)
}

// Parent is p without its last key or index.
func (p Path) Parent() Path { return p[:max(strings.LastIndexAny(string(p), ".["), 0)] }

// Within reports whether p is other or lies below it.
func (p Path) Within(other Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(other))
	return ok && (other == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Problem is one mistake in what a user wrote. Message gives the cause and the fix.
type Problem struct {
	Path    Path
	Message string
	File    string // empty unless the document is a file
	Line    int
}

func (p Problem) Error() string {
	text := p.Message
	if p.Path != "" {
		text = fmt.Sprintf("%s: %s", p.Path, text)
	}
	switch text = Redact(text); {
	case p.File != "" && p.Line > 0:
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	case p.File != "":
		return fmt.Sprintf("%s: %s", p.File, text)
	}
	return text
}

// Problems collects mistakes, so that the user sees all of them at once.
type Problems []Problem

// maxProblems is more than anyone reads, and keeps a large bad input from costing its square.
const maxProblems = 100

// Addf records a problem at path.
func (ps *Problems) Addf(path Path, format string, args ...any) {
	switch {
	case len(*ps) < maxProblems:
		*ps = append(*ps, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
	case len(*ps) == maxProblems:
		*ps = append(*ps, Problem{Path: path, Message: "there are more mistakes from here on: correct the others first"})
	}
}

// Touch reports whether some problem is at path or below it.
func (ps Problems) Touch(path Path) bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return p.Path.Within(path) })
}

// Err is ps as an error, or nil when there is no problem.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}
