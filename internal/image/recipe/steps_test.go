package recipe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func lastCopy(t *testing.T, steps string) *Copy {
	all := recipeOf(t, "steps: ["+steps+"]").Steps
	return all[len(all)-1].Copy
}

func TestWhichCopiesAreBuiltSideBySide(t *testing.T) {
	for steps, apart := range map[string]bool{
		"{copy: a, to: /app/a}, {copy: b, to: /app/ab}":                 true,
		"{copy: a, to: /app/a}, {copy: b, to: /srv/b, owner: agent}":    true,
		"{copy: a, to: /app/a}, {copy: b, to: /app/b, owner: agent}":    false,
		"{copy: a, to: /app}, {copy: b, to: /b}, {copy: c, to: /app/c}": false,
		"{copy: a, to: /app/a}, {copy: b, to: /app/}":                   false,
		"{copy: a, to: /a}, {run: x}, {copy: b, to: /b}":                false,
	} {
		assert.Equal(t, apart, lastCopy(t, steps).Apart, steps)
	}
}

func TestWhoOwnsACopy(t *testing.T) {
	for keys, owner := range map[string]string{
		"to: src": "1000:1000", "to: ~/a": "1000:1000", "to: /workspace2": "0:0", "to: src, owner: root": "0:0", "to: /a, owner: 'agent:adm'": "1000:adm",
	} {
		assert.Equal(t, owner, lastCopy(t, "{copy: a, "+keys+"}").Owner, keys)
	}
}
