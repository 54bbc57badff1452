package credential

import (
	"strings"
	"unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/textfile"
)

// DecodeFile gives the value that a person meant to save in a file: its text, with no blank
// space around it. Its only error is textfile.ErrNotText.
func DecodeFile(content []byte) (string, error) {
	text, err := textfile.Decode(content)
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), err
}
