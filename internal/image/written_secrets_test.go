package image

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAValueIsFoundWhereverAReadEnds(t *testing.T) {
	const token = "0123456789abcdef"
	search := newSecretSearch(map[string]string{"npm": token + "\n", "user": "deploy-bot", "key": "a first line\nand a second\n"})
	find := func(content string) string {
		name, err := search.find(iotest.HalfReader(strings.NewReader(content)))
		require.NoError(t, err)
		return name
	}
	for before := len(search.buffer) - len(token) - 1; before <= len(search.buffer)+1; before++ {
		assert.Equal(t, "npm", find(strings.Repeat("x", before)+token), before)
		assert.Empty(t, find(strings.Repeat("x", before)+token[1:]), before)
	}
	assert.Equal(t, "key", find("a first line\nand a second"))
	assert.Empty(t, find("deploy-bot\na first line\n"))
}
