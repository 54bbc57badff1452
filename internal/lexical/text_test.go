package lexical

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecodeText(t *testing.T) {
	for content, want := range map[string]string{
		"": "", "é\r\nb\rc\n": "é\nb\nc\n", "\ufeffé": "é", "\ufffd": "\ufffd", "\xff\xfe\xe9\x00\r\x00\n\x00": "é\n", "\xfe\xff\x00\xe9": "é",
	} {
		text, err := DecodeText([]byte(content))
		assert.NoError(t, err, "%q", content)
		assert.Equal(t, want, text)
	}
	for name, content := range map[string]string{
		"Latin-1": "caf\xe9", "Latin-1 after a mark": "\ufeffcaf\xe9", "UTF-16 with no mark": "a\x00b\x00",
		"UTF-16 cut short": "\xff\xfea\x00b", "half a surrogate pair": "\xff\xfe\x00\xd8a\x00", "UTF-32": "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		_, err := DecodeText([]byte(content))
		assert.ErrorIs(t, err, ErrNotText, name)
	}
}
