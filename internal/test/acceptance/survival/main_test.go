// Package survival_test does to the real programs what real use does: kills, races, full disks,
// odd text and old state. `make soak` runs many more rounds of the seeded trials.
package survival_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// module is a root module on the shared buildkitd.
type module struct {
	*testenv.Workspace
	t     *testing.T
	cache string
}

func newModule(t *testing.T) *module {
	return newModuleOn(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
}

func newModuleOn(t *testing.T, store testenv.Msb) *module {
	m := &module{Workspace: testenv.NewWorkspace(t, store), t: t, cache: testenv.Dir(t)}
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

// filesIn maps the path of each file below dir, relative to it, to its content. A kept disk
// is listed with none, because it is larger than the emulated host's memory.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			if filepath.Ext(path) != ".img" {
				data, err = os.ReadFile(path)
			}
			files[strings.TrimPrefix(path, dir+"/")] = string(data)
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
	require.NoError(t, err)
	return files
}
