package kubeapi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Address{
		"kubernetes://prod/agents":                          {"prod", "agents"},
		"kubernetes://prod/agents/":                         {"prod", "agents"},
		"kubernetes:///agents":                              {"", "agents"},
		"kubernetes://admin@kubernetes/agents":              {"admin@kubernetes", "agents"},
		"kubernetes://arn:aws:eks:eu:1:cluster/prod/agents": {"arn:aws:eks:eu:1:cluster/prod", "agents"},
	} {
		got, err := Parse(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, problem := range map[string]string{
		"kubernetes://": "lacks a namespace", "kubernetes://prod": "lacks a namespace", "kubernetes://prod/": "lacks a namespace",
		"kubernetes://prod/Agents": "name of a namespace", "kubernetes://prod/agents?x=1": "name of a namespace", "kubernetes://prod/..": "name of a namespace",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, problem, text)
	}
}
