package strict

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecodeVersioned(t *testing.T) {
	var got struct{ Version, Size int }
	assert.NoError(t, DecodeVersioned(`{"version": 1, "size": 2}`, 1, &got))
	assert.Equal(t, 2, got.Size)
	for text, wanted := range map[string]string{
		`{"size": 2}`: "not a JSON object with a version", `{"version": 1} {}`: "not a JSON object with a version",
		`{"version": 2, "new": 1}`: "upgrade the provider", `{"version": 1, "new": 1}`: `unknown field "new"`,
	} {
		assert.ErrorContains(t, DecodeVersioned(text, 1, &got), wanted, text)
	}
}
