// Package source reads a secret's value from a variable, a file or a command of the caller's machine.
package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"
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
	locate := func(path string) (string, error) {
		if c.OnHost {
			return path, nil
		}
		return hostfile.Absolute("", path)
	}
	switch {
	case c.FromEnv != nil:
		return secret.Source{Env: *c.FromEnv}, nil
	case c.FromFile != nil:
		path, err := locate(*c.FromFile)
		return secret.Source{File: path, Refresh: c.Interval(), OnHost: c.OnHost}, err
	case c.FromKubernetes != nil:
		return secret.Source{File: secret.KubernetesDir + string(c.FromKubernetes.Reference()), Refresh: c.Interval(), OnHost: true}, nil
	case c.FromCommand != nil:
		dir, err := os.Getwd()
		if c.OnHost {
			dir, err = "/", nil
		}
		return secret.Source{Command: &secret.Command{Args: c.FromCommand, Dir: dir, Timeout: c.Timeout()}, Refresh: c.Interval(), OnHost: c.OnHost}, err
	case c.GitHubApp != nil:
		path, err := locate(c.GitHubApp.PrivateKeyFile)
		return secret.Source{GitHubApp: c.GitHubApp.App(path), OnHost: c.OnHost}, err
	}
	return secret.Source{Value: writeOnly}, nil
}

// Value is what a source had at one time.
type Value struct {
	Text string
	// At is when it was read, and Due when it is to be read again. Due is zero for a source that does not renew.
	At, Due time.Time
}

// String keeps the text out of anything that prints a Value.
func (Value) String() string { return "a secret's value" }

// Read gives the value, as this process finds it. Its error never holds the value.
func Read(ctx context.Context, s secret.Source) (Value, error) {
	if s.Command == nil && s.GitHubApp == nil {
		return ReadIn(ctx, s, os.Environ())
	}
	return readShared(ctx, s)
}

// ReadIn reads the source anew, with env as the variables.
func ReadIn(ctx context.Context, s secret.Source, env []string) (value Value, err error) {
	// Only the wall clock goes on while a laptop sleeps.
	value = Value{Text: s.Value, At: time.Now().Round(0)}
	renewAfter := s.Refresh
	switch {
	case s.Env != "":
		// CI systems set a variable to nothing when a job may not see it.
		if value.Text = lookUp(env, s.Env); value.Text == "" {
			err = fmt.Errorf("%w: %s is not set, or is empty. Export it where you run Terraform or msbtf", ErrUnavailable, s)
		}
	case s.File != "":
		value.Text, err = readFile(s, "from_file")
	case s.Command != nil:
		value.Text, err = outputOf(ctx, s.Command, env)
	case s.GitHubApp != nil:
		var life time.Duration
		value.Text, life, err = mint(ctx, s)
		renewAfter = life / 2
	}
	if err == nil {
		err = check(s, value.Text)
	}
	if err != nil {
		return Value{}, err
	}
	if s.Renews() {
		value.Due = value.At.Add(renewAfter)
	}
	return value, nil
}

// readFile does not repeat the path of a missing file, because that path may be the value, given by mistake.
func readFile(s secret.Source, attribute string) (string, error) {
	path, err := hostfile.Absolute("", s.Path())
	if err != nil {
		return "", err
	}
	content, err := hostfile.ReadAtMost(path, maxFileBytes)
	if errors.Is(err, hostfile.ErrTooLarge) {
		return "", tooLong(s)
	}
	if err != nil && s.Kubernetes() != "" {
		return "", fmt.Errorf("%w: the pod has not been given %s. Create it in the sandbox's namespace", ErrUnavailable, s)
	}
	if err != nil {
		return "", fmt.Errorf("%w: the file that %s names cannot be read (%w). Create it, or give its path and not the value", ErrUnavailable, attribute, hostfile.WithoutPath(err))
	}
	text, err := lexical.DecodeValue(content)
	if err != nil {
		return "", fmt.Errorf("the file %s %w", s.Path(), err)
	}
	return text, nil
}

func check(s secret.Source, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("%s is empty: give the secret a value", s)
	case len(value) > maxValueBytes:
		return tooLong(s)
	case strings.HasPrefix(value, "\ufeff"):
		return fmt.Errorf("%s starts with a byte-order mark, from the file that it was copied from: save that as plain UTF-8, or use from_file", s)
	case !utf8.ValidString(value) || strings.ContainsAny(value, "\x00\r\n"):
		return fmt.Errorf("%s holds a line break or binary data, which would break the requests that it is put into: give one line of text, with no line end", s)
	case strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return fmt.Errorf("%s holds a control character, as coloured output does: have the program print the value alone, such as with NO_COLOR=1", s)
	}
	for _, standIn := range standIns {
		if standIn.form().MatchString(value) {
			return fmt.Errorf("%s is %s", s, standIn.advice)
		}
	}
	return nil
}

// standIns are what programs print with a status of success when they withhold a value, or have none.
var standIns = []struct {
	form   func() *regexp.Regexp
	advice string
}{
	{lexical.Pattern(`^\[use .*--reveal.*\]$`), "the text that 1Password prints in place of a hidden field: add --reveal, or use `op read`"},
	{lexical.Pattern(`^(op|bws?|keeper|pass|ref\+[a-z]+)://`), "a reference to a secret, and not its value: have the password manager resolve it, such as with `op read`"},
	{lexical.Pattern(`(?i)^([<\[(](concealed|redacted|hidden|masked|sensitive|protected)[\w ]*[>\])]|[\w-]{0,12}[*•]{6,}\w{0,4})$`), "masked: use the program's option that shows the value"},
	{lexical.Pattern(`^(null|None|undefined|<nil>|<no value>)$`), "what a query prints for a field that is not there: correct the field's name"},
}

func tooLong(s secret.Source) error {
	return fmt.Errorf("%s holds more than %d bytes, which is too long for a token: check that it is the right one", s, maxValueBytes)
}
