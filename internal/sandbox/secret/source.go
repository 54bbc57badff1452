package secret

import (
	"reflect"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Source is where a value comes from. Exactly one field is set.
type Source struct {
	Env     string   `json:"env,omitempty"`
	File    string   `json:"file,omitempty"`
	Value   string   `json:"value,omitempty"`
	Command *Command `json:"command,omitempty"`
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
	}
	return "value_wo"
}

// Same reports whether two sources name the same place. The values in them do not count.
func (s Source) Same(other Source) bool {
	return s.Env == other.Env && s.File == other.File && reflect.DeepEqual(s.Command, other.Command)
}

// Command is a program that prints a value.
type Command struct {
	Args    []string      `json:"args"`
	Dir     string        `json:"dir"`
	Timeout time.Duration `json:"timeout_ns"`
}
