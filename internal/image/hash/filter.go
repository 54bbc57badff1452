package hash

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var plainText = lexical.Pattern(`[\w.-]+`)

// filter is a list of .dockerignore patterns. The nil filter excludes nothing.
type filter struct {
	patterns []string
	// A matcher compiles its patterns on first use, so goroutines cannot share one.
	matchers   sync.Pool
	exceptions [][]string
	// literals has, for each pattern, texts that are in every path that it matches.
	literals [][]string
	// emptied matches the directories d of the patterns `d/**`.
	emptied *filter
}

// verdict is how a path matched. A directory's verdict is needed to match what it holds.
type verdict struct {
	excluded bool
	info     patternmatcher.MatchInfo
}

func newFilter(patterns []string) (*filter, error) {
	f := &filter{patterns: patterns}
	var all, emptied []string
	for _, pattern := range patterns {
		text, exception := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		if text == "" {
			continue
		}
		text = strings.TrimPrefix(path.Clean(text), "/")
		if _, err := patternmatcher.MatchesOrParentMatches("x", []string{text}); err != nil {
			return nil, fmt.Errorf("the pattern %q is malformed (%w): close its brackets, or escape them with \\", pattern, err)
		}
		f.literals = append(f.literals, literalsOf(text))
		if exception {
			all, f.exceptions = append(all, "!"+text), append(f.exceptions, strings.Split(text, "/"))
			continue
		}
		all = append(all, text)
		if dir, ok := strings.CutSuffix(text, "/**"); ok {
			emptied = append(emptied, dir)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	if _, err := patternmatcher.New(all); err != nil {
		return nil, err
	}
	var err error
	if f.emptied, err = newFilter(emptied); err != nil {
		return nil, err
	}
	f.matchers.New = func() any {
		matcher, _ := patternmatcher.New(all)
		return matcher
	}
	return f, nil
}

func (f *filter) String() string {
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%q", f.patterns)
}

func literalsOf(pattern string) []string {
	// The matcher lets some of these through to its regular expression, where they make text optional.
	if strings.ContainsAny(pattern, "|{}()") {
		return nil
	}
	if end := strings.IndexAny(pattern, `[\`); end >= 0 {
		pattern = pattern[:end]
	}
	return plainText().FindAllString(pattern, -1)
}

// mayMatch spares most paths the patterns' regular expressions, which cost more than a stat.
func (f *filter) mayMatch(name string) bool {
	return slices.ContainsFunc(f.literals, func(literals []string) bool {
		return !slices.ContainsFunc(literals, func(literal string) bool { return !strings.Contains(name, literal) })
	})
}

func (f *filter) match(name string, parent verdict) verdict {
	if f == nil {
		return verdict{}
	}
	if !f.mayMatch(name) {
		return parent
	}
	matcher := f.matchers.Get().(*patternmatcher.PatternMatcher)
	defer f.matchers.Put(matcher)
	excluded, info, _ := matcher.MatchesUsingParentResults(name, parent.info) // newFilter tried each pattern
	return verdict{excluded: excluded, info: info}
}

// matchFromTop is match for a path whose parents have not been matched.
func (f *filter) matchFromTop(name string) verdict {
	// A leading slash means the context's top, and path.Dir would never get past it.
	if name = strings.TrimLeft(name, "/"); name == "" || name == "." {
		return verdict{}
	}
	return f.match(name, f.matchFromTop(path.Dir(name)))
}

// hides reports that nothing in the directory dir can be selected, so that it need not be read.
func (f *filter) hides(dir string, v verdict) bool {
	return v.excluded && !slices.ContainsFunc(f.exceptions, func(exception []string) bool {
		for i, name := range strings.Split(dir, "/") {
			if i >= len(exception) || strings.Contains(exception[i], "**") {
				return true
			}
			if matched, err := path.Match(exception[i], name); err == nil && !matched {
				return false
			}
		}
		return true
	})
}

// empties reports whether a pattern `d/**` excludes all that dir holds. Docker keeps such a
// directory, but for `**/__pycache__/**` the hash would then change when Python first runs.
func (f *filter) empties(dir string) bool {
	return f != nil && f.emptied != nil && f.emptied.matchFromTop(dir).excluded && f.matchFromTop(dir+"/\x00").excluded
}
