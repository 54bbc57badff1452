package secret

import (
	"reflect"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Source is where a value comes from. Exactly one field is set, apart from Refresh.
type Source struct {
	Env       string     `json:"env,omitempty"`
	File      string     `json:"file,omitempty"`
	Value     string     `json:"value,omitempty"`
	Command   *Command   `json:"command,omitempty"`
	GitHubApp *GitHubApp `json:"github_app,omitempty"`
	// Refresh is how often a file or a command is read again between applies, and zero for never.
	Refresh time.Duration `json:"refresh_ns,omitempty"`
}

// Renews reports whether the value changes between applies, so that another value is no drift.
func (s Source) Renews() bool { return s.Refresh > 0 || s.GitHubApp != nil }

// Path is the file that neither a guest nor an image may see. It is empty for a source that has no file.
func (s Source) Path() string {
	if s.GitHubApp != nil {
		return s.GitHubApp.KeyFile
	}
	return s.File
}

// String names the source and never the value, however a Source comes to be printed.
func (s Source) String() string {
	switch {
	case s.Env != "" && strict.IsUsualName(s.Env):
		return "the variable " + s.Env
	case s.Env != "":
		// It may be the value itself, given by mistake.
		return "the variable that from_env names"
	case s.File != "":
		return "the file " + s.File
	case s.Command != nil:
		return "the output of from_command"
	case s.GitHubApp != nil:
		return "the token of github_app"
	}
	return "value_wo"
}

// Same reports whether two sources name the same place. The values in them do not count.
func (s Source) Same(other Source) bool {
	s.Value, other.Value = "", ""
	return reflect.DeepEqual(s, other)
}

// Command is a program that prints a value.
type Command struct {
	Args    []string      `json:"args"`
	Dir     string        `json:"dir"`
	Timeout time.Duration `json:"timeout_ns"`
}
