package lexical

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// ErrNotText completes a sentence that starts with the file's name.
var ErrNotText = errors.New("is binary, or text in an encoding such as Latin-1, UTF-32 or UTF-16 with no byte-order mark: save it as UTF-8")

// DecodeText reads UTF-8 or marked UTF-16. The text has no byte-order mark, and its lines end in \n.
// Its only error is ErrNotText.
func DecodeText(content []byte) (string, error) {
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), string(content))
	// The library refuses nothing, and a secret or a script must not be changed unnoticed.
	if err != nil || strings.ContainsRune(text, 0) || (strings.ContainsRune(text, utf8.RuneError) && !utf8.Valid(content)) {
		return "", ErrNotText
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), nil
}

// DecodeValue gives the value that a person meant to save in a file: its text, with no blank
// space around it.
func DecodeValue(content []byte) (string, error) {
	text, err := DecodeText(content)
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }), err
}

// DecodeSecret is DecodeValue for a build secret. What is not text, such as a key store, stays as it is.
func DecodeSecret(content []byte) string {
	value, err := DecodeValue(content)
	switch {
	case err != nil:
		return string(content)
	case strings.Contains(value, "\n"):
		return value + "\n" // OpenSSH refuses a key that lacks its last line break
	}
	return value
}

// IsPlain reports whether text stays as it is in Terraform, which normalises it, and on a terminal.
func IsPlain(text string) bool {
	return utf8.ValidString(text) && norm.NFC.IsNormalString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Printable quotes text that is not plain.
func Printable(text string) string {
	if IsPlain(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}
