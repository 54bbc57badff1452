package recipe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheImagesEnvironment(t *testing.T) {
	config := recipeOf(t, "env: {PATH: '/first:${PATH}::/last', OWN: spec}").Config
	assert.Equal(t, []string{
		"LANG=de_DE.UTF-8", "OWN=spec",
		"PATH=/first:/base:/usr/bin:/last:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/bin:/home/agent/.local/bin:/home/agent/bin",
	}, config.Environ([]string{"PATH=/base:/usr/bin", "LANG=de_DE.UTF-8", "OWN=base", "HOME=/root", "USER=root"}))
	assert.Contains(t, config.Environ(nil), "LANG=C.UTF-8")
}
