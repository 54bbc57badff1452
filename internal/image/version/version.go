// Package version reads a tool's version as people write it: exact, as a range, or by a name such as latest.
package version

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"deps.dev/util/semver"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Rules are an ecosystem's way to write a range.
type Rules int

// Node has npm's ranges, and the names of its own releases.
const (
	NPM Rules = iota
	Node
	Python
	Cargo
)

const (
	latest = "latest"
	stable = "stable"
	lts    = "lts/*"
)

var (
	exactForm   = lexical.Pattern(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)
	releaseForm = lexical.Pattern(`^\d{1,9}\.\d{1,9}\.\d{1,9}$`)
	seriesForm  = lexical.Pattern(`^(\d+(?:\.\d+)?)(?:\.[xX*])*$`)
	decoration  = lexical.Pattern(`^(?:={1,3} *)?(?:v|go|c?python[-@]?)?(\d[\w.+*-]*)$`)
	// The library takes any word for a range that nothing meets, and an error may repeat what passes here.
	rangeForm = lexical.Pattern(`^[<>=!~^ ]*v?\d[\d.xX*vabrc<>=!~^|, -]{0,100}$`)

	names = map[string]string{"latest": latest, "current": latest, "*": latest, "x": latest, "stable": stable}
	// nodeLines are the names of node's long-term lines, of which the first is version 4 and each next is two higher.
	nodeLines = strings.Fields("argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton lithium")
)

// ErrUnknown is for text that is no version. It does not repeat the text, which may be from any file.
var ErrUnknown = errors.New(`is not a version: write one such as "22.1.0", "22", "^22.3", ">=3.11" or "latest"`)

// Range is the versions that a user will take.
type Range struct {
	// Text is as it was written, less the blank space around it.
	Text string
	// Exact is set when there is one version to take.
	Exact string
	// Name is set when the version depends on the day, as that of latest does.
	Name string

	constraint *semver.Constraint
}

// IsExact reports whether text has all three numbers, and nothing before them.
func IsExact(text string) bool { return exactForm().MatchString(text) }

// Parse reads text by an ecosystem's rules.
func Parse(rules Rules, text string) (Range, error) {
	r := Range{Text: strings.TrimSpace(text)}
	bare, system := strings.ToLower(r.Text), semver.NPM
	if rules == Node {
		bare = nodeName(bare)
	}
	if r.Name = names[bare]; rules == Node && bare == lts {
		r.Name = lts
	}
	if match := decoration().FindStringSubmatch(r.Text); match != nil {
		bare = match[1]
	}
	switch series := seriesForm().FindStringSubmatch(bare); {
	case r.Name != "":
		return r, nil
	case IsExact(bare):
		r.Exact = bare
		return r, nil
	case series != nil:
		bare = series[1] + ".x"
	case !rangeForm().MatchString(bare):
		return Range{}, ErrUnknown
	case rules == Cargo:
		system = semver.Cargo
	case rules == Python:
		system = semver.PyPI
	}
	var err error
	if r.constraint, err = system.ParseConstraint(bare); err != nil && rules == Python {
		// Poetry also takes npm's operators.
		r.constraint, err = semver.NPM.ParseConstraint(strings.ReplaceAll(bare, ",", " "))
	}
	if err != nil {
		return Range{}, ErrUnknown
	}
	return r, nil
}

// nodeName turns the names that nvm knows into ours.
func nodeName(name string) string {
	switch line := slices.Index(nodeLines, strings.TrimPrefix(name, "lts/")); {
	case line >= 0:
		return strconv.Itoa(4 + 2*line)
	case name == "node":
		return latest
	case name == "lts" || name == "lts/latest":
		return lts
	}
	return name
}

// Allows reports whether an exact version is in the range. A name allows any.
func (r Range) Allows(exact string) bool {
	exact, _, _ = strings.Cut(exact, "+")
	if own, _, _ := strings.Cut(r.Exact, "+"); own != "" {
		return own == exact
	}
	return r.constraint == nil || r.constraint.Match(exact)
}

// Offer is what a tool's source has.
type Offer struct {
	Versions []string `json:"versions"`
	// Tags are npm's names for some of them.
	Tags map[string]string `json:"dist-tags"`
}

// Newest chooses among the offer's releases. As npm does, it prefers the one that is tagged latest.
func (r Range) Newest(offer Offer, now time.Time) (newest string, found bool) {
	releases := slices.DeleteFunc(slices.Clone(offer.Versions), func(v string) bool {
		return !releaseForm().MatchString(v) || !r.Allows(v) || (r.Name == lts && !isLongTerm(Major(v), now))
	})
	for _, tag := range []string{r.Name, latest} {
		if slices.Contains(releases, offer.Tags[tag]) {
			return offer.Tags[tag], true
		}
	}
	if len(releases) == 0 {
		return "", false
	}
	return slices.MaxFunc(releases, semver.NPM.Compare), true
}

// isLongTerm goes by node's calendar, because conda-forge does not mark such versions. A line's support
// starts by the end of October. Up to 26 only the even lines got it, and from 27 each line is named for its year.
func isLongTerm(major int, now time.Time) bool {
	year := 2000 + major
	if major < 27 {
		year = 2013 + major/2
	}
	return (major%2 == 0 || major >= 27) && !now.Before(time.Date(year, time.November, 1, 0, 0, 0, 0, time.UTC))
}

// Major is the first number of an exact version.
func Major(exact string) int {
	first, _, _ := strings.Cut(exact, ".")
	major, _ := strconv.Atoi(first)
	return major
}
