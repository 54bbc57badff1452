package secret

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	maxValueBytes = 64 << 10
	maxFileBytes  = 4 * maxValueBytes
)

// ErrUnavailable marks a value that this process has no access to, as opposed to a bad one.
var ErrUnavailable = errors.New("the value is not available")

// Source is where a value comes from. Exactly one field is set.
type Source struct {
	Env     string   `json:"env,omitempty"`
	File    string   `json:"file,omitempty"`
	Value   string   `json:"value,omitempty"`
	Command *Command `json:"command,omitempty"`
}

// Source is where c takes its value from. writeOnly is the value when c names no other place.
func (c Config) Source(writeOnly string) (Source, error) {
	switch {
	case c.FromEnv != nil:
		return Source{Env: *c.FromEnv}, nil
	case c.FromFile != nil:
		path, err := hostfile.Absolute("", *c.FromFile)
		return Source{File: path}, err
	case c.FromCommand != nil:
		dir, err := os.Getwd()
		return Source{Command: &Command{Args: c.FromCommand, Dir: dir, Timeout: c.commandTimeout()}}, err
	}
	return Source{Value: writeOnly}, nil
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

// Check reads the value and drops it.
func (s Source) Check(ctx context.Context) error {
	_, err := s.read(ctx)
	return err
}

func (s Source) read(ctx context.Context) (string, error) {
	value := s.Value
	switch {
	case s.Env != "":
		// CI systems set a variable to nothing when a job may not see it.
		if value = os.Getenv(s.Env); value == "" {
			return "", fmt.Errorf("%w: %s is not set, or is empty. Export it where Terraform runs", ErrUnavailable, s)
		}
	case s.File != "":
		content, err := hostfile.ReadAtMost(s.File, maxFileBytes)
		if errors.Is(err, hostfile.ErrTooLarge) {
			return "", s.tooLong()
		}
		if err != nil {
			return "", fmt.Errorf("%w: the file that from_file names cannot be read (%w). Create it, or give its path and not the value", ErrUnavailable, hostfile.WithoutPath(err))
		}
		if value, err = lexical.DecodeValue(content); err != nil {
			return "", fmt.Errorf("%s %w", s, err)
		}
	case s.Command != nil:
		output, err := s.Command.output(ctx)
		if err != nil {
			return "", err
		}
		value = strings.TrimSpace(string(output))
	}
	switch {
	case value == "":
		return "", fmt.Errorf("%s is empty: give the secret a value", s)
	case len(value) > maxValueBytes:
		return "", s.tooLong()
	case strings.HasPrefix(value, "\ufeff"):
		return "", fmt.Errorf("%s starts with a byte-order mark, from the file that it was copied from: save that as plain UTF-8, or use from_file", s)
	case !utf8.ValidString(value) || strings.ContainsAny(value, "\x00\r\n"):
		return "", fmt.Errorf("%s holds a line break or binary data, which would break the requests that it is put into: give one line of text, with no line end", s)
	}
	return value, nil
}

func (s Source) tooLong() error {
	return fmt.Errorf("%s holds more than %d bytes, which is too long for a token: check that it is the right one", s, maxValueBytes)
}
