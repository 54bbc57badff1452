package recipe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func lastCopy(t *testing.T, steps string) *Copy {
	all := recipeOf(t, "steps: ["+steps+"]").Steps
	return all[len(all)-1].Copy
}

func TestWhoOwnsACopy(t *testing.T) {
	for keys, owner := range map[string]string{
		"to: src": "1000:1000", "to: ~/a": "1000:1000", "to: /workspace2": "0:0", "to: src, owner: root": "0:0", "to: /a, owner: 'agent:adm'": "1000:adm",
	} {
		assert.Equal(t, owner, lastCopy(t, "{copy: a, "+keys+"}").Owner, keys)
	}
}
