package versionfile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// WorkflowDir holds the files that say with which versions a project's tests run.
const WorkflowDir = ".github/workflows"

// series finds the series of a released version.
var series = map[string]func() *regexp.Regexp{"node": lexical.Pattern(`^v?(\d\d)(?:\.[\dx]+)*$`), "python": lexical.Pattern(`^(3\.\d+)(?:\.[\dx]+)?$`)}

func isWorkflow(tool, name string) bool {
	return series[tool] != nil && strings.HasSuffix("/"+path.Dir(name), "/"+WorkflowDir) && slices.Contains([]string{".yml", ".yaml"}, path.Ext(name))
}

// workflow gives the newest series that a step or a matrix names.
func workflow(tool, text string) (Stated, error) {
	var top yaml.Node
	if yaml.Unmarshal([]byte(text), &top) != nil {
		return Stated{}, malformed(0, "YAML")
	}
	var newest string
	var visit func(node *yaml.Node, isVersion bool)
	visit = func(node *yaml.Node, isVersion bool) {
		if match := series[tool]().FindStringSubmatch(node.Value); isVersion && match != nil && semver.Compare("v"+match[1], "v"+newest) > 0 {
			newest = match[1]
		}
		for n, child := range node.Content {
			if node.Kind == yaml.MappingNode {
				isVersion = n%2 == 1 && slices.Contains([]string{tool, tool + "-version", tool + "_version"}, strings.ToLower(node.Content[n-1].Value))
			}
			visit(child, isVersion)
		}
	}
	visit(&top, false)
	return Stated{Range: newest}, nil
}
