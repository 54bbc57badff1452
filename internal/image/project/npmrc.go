package project

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	// treeSettings decide what node_modules holds. No other is taken, so no token can be.
	treeSettings = []string{
		"also", "before", "bin-links", "cpu", "dev", "force", "global-style", "include", "include-workspace-root", "install-links", "install-strategy",
		"legacy-bundling", "legacy-peer-deps", "libc", "omit", "only", "optional", "os", "prefer-dedupe", "production", "strict-peer-deps",
	}
	registryLine = lexical.Pattern(`(?m)^\s*((?:@[\w.-]+:)?registry)\s*=\s*["']?(https?://[\w.:/-]+)["']?\s*$`)
	npmrcLine    = lexical.Pattern(`^\s*([a-z-]+)(\[\])?\s*(?:=\s*["']?([\w:.+ -]*?)["']?)?\s*(?:[;#].*)?\s*$`)
)

// npmrc is the values of each setting.
type npmrc map[string][]string

func readNpmrc(data []byte) (npmrc, error) {
	text, err := lexical.DecodeText(data)
	if err != nil {
		return nil, err
	}
	settings := npmrc{}
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		switch found := npmrcLine().FindStringSubmatch(line); {
		case found == nil || !slices.Contains(treeSettings, found[1]):
		case found[2] != "":
			settings[found[1]] = append(settings[found[1]], found[3])
		case !strings.Contains(line, "="):
			settings[found[1]] = []string{"true"}
		default:
			settings[found[1]] = []string{found[3]}
		}
	}
	return settings, nil
}

func (n npmrc) encode() (text []byte) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		format := "%s=%s\n"
		if len(n[key]) > 1 {
			format = "%s[]=%s\n"
		}
		for _, value := range n[key] {
			text = fmt.Appendf(text, format, key, value)
		}
	}
	return text
}

// keepRegistries keeps the lines of the project's .npmrc that name a registry with no login. Only the offline check reads them.
func (r *reader) keepRegistries() error {
	name := path.Join(r.dir, ".npmrc")
	data, _ := r.Read(name) // most projects have none
	text, err := lexical.DecodeText(data)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	for _, line := range registryLine().FindAllStringSubmatch(text, -1) {
		kept := path.Join(r.dir, ".msb-registries")
		r.Texts[kept] = fmt.Appendf(r.Texts[kept], "%s=%s\n", line[1], line[2])
	}
	return nil
}
