package credential

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
)

// ErrNotText completes a sentence that starts with the file's name.
var ErrNotText = errors.New("is binary, or text in an encoding such as Latin-1, UTF-32 or UTF-16 with no byte-order mark: save it as UTF-8")

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// DecodeFile gives the text that a person meant to save in a file: from UTF-8 or marked UTF-16,
// with \n between lines, and with no byte-order mark or blank space around it. Its only error is ErrNotText.
func DecodeFile(content []byte) (string, error) {
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		var err error
		content, err = textunicode.UTF16(textunicode.LittleEndian, textunicode.ExpectBOM).NewDecoder().Bytes(content)
		// The decoder replaces what it cannot read.
		if err != nil || bytes.ContainsRune(content, utf8.RuneError) {
			return "", ErrNotText
		}
	}
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return "", ErrNotText
	}
	return strings.TrimFunc(lineEnds.Replace(string(content)), func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), nil
}
