//go:build ruleguard

// Package lint has the project's own rules, which golangci-lint runs through gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// eagerErrors finds a step that looks as if a failure before it would skip it.
func eagerErrors(m dsl.Matcher) {
	m.Match(`cmp.Or($_, $step, $*_)`, `cmp.Or($_, $_, $step, $*_)`, `cmp.Or($_, $_, $_, $step, $*_)`).
		Where(m["step"].Node.Is("CallExpr") && m["step"].Type.Implements("error") &&
			!m["step"].Text.Matches(`^(errors\.New\(|fmt\.Errorf\(|context\.Cause\(|\w+\.Err\(\)$)`)).
		Report(`cmp.Or runs $step even after a failure: return at the first error, or use errors.Join to run every step`)
}
