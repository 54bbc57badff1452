package mount

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

func TestAMountThatIsTooLargeToSearchCountsAsARepository(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.MkdirAll(home+"/plain/a/b/c", 0o700))
	require.NoError(t, os.MkdirAll(home+"/deep/a/b/c/.git", 0o700))
	search := func(dir string, limit int) []hazard {
		return repositoriesIn(microvm.Mount{Host: home + "/" + dir}, limit)
	}
	assert.Empty(t, search("plain", 4))
	assert.Contains(t, describeHazards(search("deep", 4)), "write ~/deep/a/b/c/.git,")
	assert.Contains(t, describeHazards(search("deep", 3)), "~/deep has too many directories")
}
