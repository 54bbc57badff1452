package builder

import (
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	tailBytes = 8 << 10
	tailLines = 20
)

// tail keeps the end of a stream of output.
type tail struct{ data []byte }

func (t *tail) write(p []byte) {
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-tailBytes, 0):]
}

// lines is the last lines, as plain text.
func (t *tail) lines() []string {
	text := lexical.PlainText(string(t.data))
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-tailLines, 0):]
}
