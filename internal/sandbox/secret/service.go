package secret

import (
	"maps"
	"slices"
)

// service is what a well-known API's secret needs.
type service struct {
	name  string
	hosts []string
	// gitUser is the name that its git server wants beside the token.
	gitUser string
}

var services = map[string]service{
	"anthropic":  {name: "ANTHROPIC_API_KEY", hosts: []string{"api.anthropic.com"}},
	"gemini":     {name: "GEMINI_API_KEY", hosts: []string{"generativelanguage.googleapis.com"}},
	"github":     {name: "GITHUB_TOKEN", hosts: []string{"github.com", "api.github.com"}, gitUser: "x-access-token"},
	"gitlab":     {name: "GITLAB_TOKEN", hosts: []string{"gitlab.com"}, gitUser: "oauth2"},
	"openai":     {name: "OPENAI_API_KEY", hosts: []string{"api.openai.com"}},
	"openrouter": {name: "OPENROUTER_API_KEY", hosts: []string{"openrouter.ai"}},
}

// ServiceNames are sorted.
func ServiceNames() []string { return slices.Sorted(maps.Keys(services)) }
