package images_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/images"
)

func TestOnlyABuildScriptLosesItsComments(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(text)
	}
	const build, guest = "build/settle.sh", "guest/login-path.sh"
	assert.True(t, strings.HasPrefix(images.Script(build), "#!/bin/sh\n\n\nset -eu\n"), "the lines keep their numbers")
	assert.Contains(t, read(build), "\n# ")
	assert.NotContains(t, images.Script(build), "\n# ")
	assert.Equal(t, read(guest), images.Script(guest))
}
