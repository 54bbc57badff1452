package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// Real msb has no way to show an unknown status. This replays what it printed for a sandbox of
// the owner "me", with other statuses, and notes each call that would change that sandbox.
func TestNothingIsDestroyedInDoubt(t *testing.T) {
	m, dir := bootless(t, newest), testenv.Dir(t)
	recorded := testenv.ReadFile(t, filepath.Join(testenv.Root(), "internal", "msb", "testdata", "inspect-0.7.2.json"))
	report := func(status string) {
		testenv.WriteFiles(t, dir, map[string]string{"vm": strings.Replace(recorded, `"Running"`, `"`+status+`"`, 1)})
	}
	m.Env = append(m.Env, m.Store.Behind(t, fmt.Sprintf(`case $1 in
		inspect) [ -e '%[1]s/vm' ] && exec cat '%[1]s/vm' ;;
		ls) [ -e '%[1]s/vm' ] && exec echo '[{"name": "a"}]' ;;
		stop | modify | rm) echo "$1" >>'%[1]s/changes'; exec rm '%[1]s/vm' ;;
	esac`, dir)).Env()...)
	m.main("resource \"msb_sandbox\" \"a\" {\n name = \"a\"\n image = \"base:1\"\n enabled = false\n}")

	report("Stopped")
	assert.Contains(t, m.Fail("apply", "-auto-approve"), `belongs to the owner "me"`)
	m.Run("import", "msb_sandbox.a", "a")
	testenv.WriteFiles(t, m.Store.Home, map[string]string{"sandboxes/a/upper.ext4": strings.Repeat("x", 1<<20)})
	assert.Contains(t, m.Run("plan"), "1 to change")
	report("Hibernating")
	assert.Contains(t, m.Fail("apply", "-auto-approve"), `status "hibernating"`)
	assert.Contains(t, m.Fail("destroy", "-auto-approve"), `status "hibernating"`)
	require.NoFileExists(t, dir+"/changes")

	report("Stopped")
	m.Apply()
	assert.Equal(t, "rm\n", testenv.ReadFile(t, dir+"/changes"), "the import asked for that")
	require.NoError(t, os.Remove(dir+"/changes"))

	report("Running")
	// A plan goes by the store's listing unless the record is fresh.
	require.NoError(t, os.Chtimes(filepath.Join(m.Store.Home, "terraform", "sandboxes", "a.json"), time.Time{}, time.Now().Add(-time.Minute)))
	assertAll(t, m.Run("plan"), `"foreign"`, "left alone")
	assert.Contains(t, m.destroy(), "was left alone")
	assert.NoFileExists(t, dir+"/changes")
}
