package scaffold

import (
	"fmt"
	"maps"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	sandbox "github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Config is a configuration that has not been written yet.
type Config struct {
	// Choices and Omitted are for the user to read. They may hold a repository's text.
	Choices []Choice
	Omitted []string

	options  Options
	project  detect.Project
	dir, top string

	image spec.Image
	// held are the sets that wait for the user, by name.
	held    map[string]detect.Set
	sandbox sandbox.Config
	// asked is nil until the image's package managers have named their registries.
	asked []image.Registry
	lock  []byte
}

// Choice is one thing that was chosen, and the file or the rule that it follows from.
type Choice struct{ What, Why string }

func (c *Config) chose(why, format string, args ...any) {
	c.Choices = append(c.Choices, Choice{fmt.Sprintf(format, args...), why})
}

// Agent is a coding agent, with the key that it needs.
type Agent struct{ Service, Variable string }

// Agents are by name.
var Agents = map[string]Agent{
	"claude":   {"anthropic", "ANTHROPIC_API_KEY"},
	"codex":    {"openai", "OPENAI_API_KEY"},
	"gemini":   {"gemini", "GEMINI_API_KEY"},
	"opencode": {"anthropic", "ANTHROPIC_API_KEY"},
}

// AgentNames are sorted.
func AgentNames() []string { return slices.Sorted(maps.Keys(Agents)) }
