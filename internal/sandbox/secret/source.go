package secret

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Source is where a value comes from. Exactly one of the first five fields is set.
type Source struct {
	Env       string     `json:"env,omitempty"`
	File      string     `json:"file,omitempty"`
	Value     string     `json:"value,omitempty"`
	Command   *Command   `json:"command,omitempty"`
	GitHubApp *GitHubApp `json:"github_app,omitempty"`
	// Refresh is how often a file or a command is read again between applies, and zero for never.
	Refresh time.Duration `json:"refresh_ns,omitempty"`
	// OnHost means that each sandbox's own machine reads it. Its paths are as the user wrote them.
	OnHost bool `json:"on_host,omitempty"`
	// Away means that it belongs to a caller on another machine than the store, which must not read it for itself.
	Away bool `json:"away,omitempty"`
}

// KeptOn is s for the record in a store. far says that the store is on another machine than the caller.
func (s Source) KeptOn(far bool) Source {
	s.Away = far && !s.OnHost && s.Value == ""
	return s
}

// Proof is what a store compares in place of a value. A store that only watches a source for changes never gets the value.
func (s Source) Proof(value string) string {
	if !s.Away || value == "" {
		return value
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(value)))
}

// seal names the place, and says nothing of the value.
func (s Source) seal() string {
	s.Value, s.Away = "", false
	text, _ := json.Marshal(s) // plain data cannot fail
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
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
	case s.Kubernetes() != "":
		name, key := s.Kubernetes().Parts()
		return "the key " + key + " of the Kubernetes Secret " + name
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
