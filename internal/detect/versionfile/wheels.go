package versionfile

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	// A wheel's name has its package, its Python and its ABI.
	linuxWheel     = lexical.Pattern(`[/"]([\w.]+)-[\w.!+%]+-(?:\d\w*-)?(?:cp3(\d+)|py[\w.]+)-(\w+)-(?:any|(?:many)?linux[\w.]+)\.whl`)
	requiresPython = lexical.Pattern(`(?m)^(?:requires-python|\[metadata\]\n(?:.+\n)*?python-versions) = "(.+)"`)
)

// oldestMinor is that of the oldest Python to choose. A package whose wheels end before it is a backport, which later Pythons do not install.
const oldestMinor = 10

// wheels gives the newest Python for which a lockfile has every package's wheel. A project's own range
// seldom has an end, and a Python that came out after the lockfile would have to compile those packages.
func wheels(_, text string) (Stated, error) {
	newest := map[string]int{"": math.MaxInt}
	for _, wheel := range linuxWheel().FindAllStringSubmatch(text, -1) {
		minor, _ := strconv.Atoi(wheel[2])
		if abi := wheel[3]; abi == "none" || abi == "abi3" {
			minor = math.MaxInt
		}
		newest[wheel[1]] = max(newest[wheel[1]], minor)
	}
	allowed := version.Range{}
	if match := requiresPython().FindStringSubmatch(text); match != nil {
		allowed, _ = version.Parse(version.Python, match[1])
	}
	for _, minor := range slices.Sorted(maps.Values(newest)) {
		if series := "3." + strconv.Itoa(minor); minor >= oldestMinor && minor < math.MaxInt && allowed.Allows(series+".999") {
			return Stated{Range: series}, nil
		}
	}
	return Stated{}, nil
}
