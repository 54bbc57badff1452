package builder

import (
	"regexp"
	"strings"
)

const (
	tailBytes = 8 << 10
	tailLines = 20
)

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f]`)

// tail keeps the end of a stream of output.
type tail struct{ data []byte }

func (t *tail) write(p []byte) {
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-tailBytes, 0):]
}

// lines is the last lines, as text that Terraform can carry and a terminal will not act on.
func (t *tail) lines() []string {
	text := terminalCodes.ReplaceAllString(strings.ToValidUTF8(string(t.data), "?"), "")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-tailLines, 0):]
}
