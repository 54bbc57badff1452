// Package survival_test does to the real programs what real use does: kills, races, full disks,
// odd text and old state. `make soak` runs many more rounds of the seeded trials.
package survival_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// module is a root module on the shared buildkitd.
type module struct {
	*testenv.Workspace
	t     *testing.T
	store testenv.Msb
	cache string
}

func newModule(t *testing.T) *module {
	return newModuleOn(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
}

func newModuleOn(t *testing.T, store testenv.Msb) *module {
	m := &module{Workspace: testenv.NewWorkspace(t, store), t: t, store: store, cache: testenv.Dir(t)}
	m.Env = append(m.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "XDG_CACHE_HOME="+m.cache)
	return m
}

// imageOf is an image called "agent", with more attributes.
func imageOf(t *testing.T, attributes string) string {
	return fmt.Sprintf(`
resource "msb_image" "agent" {
  name = "agent"
  base = "rootfs://%s"
  sudo = false
  %s
}
output "reference" { value = msb_image.agent.reference }
`, testenv.SlimBase(t), attributes)
}

func (m *module) image(attributes string) { m.Write("main.tf", imageOf(m.t, attributes)) }

func (m *module) path(name string) string { return filepath.Join(m.Dir, name) }

func (m *module) references() []string { return slices.Sorted(maps.Keys(m.store.Images(m.t))) }

func (m *module) cli(args ...string) testenv.Result {
	m.t.Helper()
	return testenv.Run(m.t, m.Command(testenv.Provider(m.t), args...))
}

func (m *module) inImage(reference, script string) string {
	m.t.Helper()
	ended := testenv.RunInImage(m.t, testenv.BuildKit(m.t), m.store, reference, "set -eu\n"+script)
	require.Zero(m.t, ended.Status, "%s\n%s", ended.Stdout, ended.Stderr)
	return ended.Stdout
}

// filesIn maps the path of each file below dir, relative to it, to its content.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			files[strings.TrimPrefix(path, dir+"/")] = string(data)
		}
		return err
	})
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return files
}

func requireAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		require.Contains(t, text, part)
	}
}
