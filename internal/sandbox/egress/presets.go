package egress

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

//go:embed presets.txt
var presetsText string

var presets = sync.OnceValue(func() map[string][]Rule {
	all := map[string][]Rule{}
	for line := range strings.Lines(presetsText) {
		if fields := strings.Fields(line); fields[0] != "#" {
			for _, text := range fields[1:] {
				rule, err := ParseRule(text)
				if err != nil {
					panic(err) // the file is ours, and a test reads it
				}
				all[fields[0]] = append(all[fields[0]], rule)
			}
		}
	}
	return all
})

// askTheImage are the registries that have no preset, because each client knows its own.
var askTheImage = []string{"npm", "npmjs", "pnpm", "yarn", "bun", "go", "golang", "goproxy", "debian", "apt", "conda", "conda-forge"}

// PresetNames are sorted.
func PresetNames() []string { return slices.Sorted(maps.Keys(presets())) }

func presetRules(text string) ([]Rule, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	switch rules := presets()[name]; {
	case rules != nil:
		return rules, nil
	case name == "node":
		return nil, errors.New("node has no preset. For node's own releases and headers use nodejs. For npm's registry run `msbtf hosts REFERENCE`, and put the lines that it prints in allow")
	case slices.Contains(askTheImage, name):
		return nil, fmt.Errorf("%s has no preset, because your image knows which registry it uses, also behind a mirror. "+
			"Run `msbtf hosts REFERENCE` with the image's reference, and put the lines that it prints in allow", name)
	}
	return nil, fmt.Errorf("%.100q is not a preset. %s", text, strict.Suggest(name, PresetNames()))
}

// presetFor names the preset that has a rule which is accepted, if one does.
func presetFor(accepted func(Rule) bool) string {
	for _, name := range PresetNames() {
		if slices.ContainsFunc(presets()[name], accepted) {
			return name
		}
	}
	return ""
}
