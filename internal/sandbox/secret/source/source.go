// Package source reads a secret's value from a variable, a file or a command of the caller's machine.
package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

const (
	maxValueBytes = 64 << 10
	maxFileBytes  = 4 * maxValueBytes
)

// ErrUnavailable marks a value that this process has no access to, as opposed to a value that is unfit.
var ErrUnavailable = errors.New("the value is not available")

// Of is where c takes its value from. writeOnly is the value when c names no other place.
func Of(c secret.Config, writeOnly string) (secret.Source, error) {
	switch {
	case c.FromEnv != nil:
		return secret.Source{Env: *c.FromEnv}, nil
	case c.FromFile != nil:
		path, err := hostfile.Absolute("", *c.FromFile)
		return secret.Source{File: path}, err
	case c.FromCommand != nil:
		dir, err := os.Getwd()
		return secret.Source{Command: &secret.Command{Args: c.FromCommand, Dir: dir, Timeout: c.Timeout()}}, err
	}
	return secret.Source{Value: writeOnly}, nil
}

// Read gives the value. Its error never holds the value.
func Read(ctx context.Context, s secret.Source) (string, error) {
	value := s.Value
	switch {
	case s.Env != "":
		// CI systems set a variable to nothing when a job may not see it.
		if value = os.Getenv(s.Env); value == "" {
			return "", fmt.Errorf("%w: %s is not set, or is empty. Export it where you run Terraform or msbtf", ErrUnavailable, s)
		}
	case s.File != "":
		content, err := hostfile.ReadAtMost(s.File, maxFileBytes)
		if errors.Is(err, hostfile.ErrTooLarge) {
			return "", tooLong(s)
		}
		if err != nil {
			return "", fmt.Errorf("%w: the file that from_file names cannot be read (%w). Create it, or give its path and not the value", ErrUnavailable, hostfile.WithoutPath(err))
		}
		if value, err = lexical.DecodeValue(content); err != nil {
			return "", fmt.Errorf("%s %w", s, err)
		}
	case s.Command != nil:
		output, err := outputOf(ctx, s.Command)
		if err != nil {
			return "", err
		}
		value = strings.TrimSpace(string(output))
	}
	switch {
	case value == "":
		return "", fmt.Errorf("%s is empty: give the secret a value", s)
	case len(value) > maxValueBytes:
		return "", tooLong(s)
	case strings.HasPrefix(value, "\ufeff"):
		return "", fmt.Errorf("%s starts with a byte-order mark, from the file that it was copied from: save that as plain UTF-8, or use from_file", s)
	case !utf8.ValidString(value) || strings.ContainsAny(value, "\x00\r\n"):
		return "", fmt.Errorf("%s holds a line break or binary data, which would break the requests that it is put into: give one line of text, with no line end", s)
	}
	return value, nil
}

func tooLong(s secret.Source) error {
	return fmt.Errorf("%s holds more than %d bytes, which is too long for a token: check that it is the right one", s, maxValueBytes)
}
