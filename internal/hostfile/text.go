package hostfile

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText completes a sentence that starts with the file's name.
var ErrNotText = errors.New("is binary, or text in an encoding such as Latin-1, UTF-32 or UTF-16 with no byte-order mark: save it as UTF-8")

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeText reads UTF-8 or marked UTF-16. The text has no byte-order mark, and its lines end in \n.
// Its only error is ErrNotText.
func DecodeText(content []byte) (string, error) {
	decoded, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), content)
	// After a mark, the decoder replaces what it cannot read.
	replaced := !utf8.Valid(content) && bytes.ContainsRune(decoded, utf8.RuneError)
	if err != nil || replaced || !utf8.Valid(decoded) || bytes.IndexByte(decoded, 0) >= 0 {
		return "", ErrNotText
	}
	return lineEnds.Replace(string(decoded)), nil
}

// DecodeValue gives the value that a person meant to save in a file: its text, with no blank
// space around it.
func DecodeValue(content []byte) (string, error) {
	text, err := DecodeText(content)
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), err
}
