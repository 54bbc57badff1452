// Package sandbox_test drives the real terraform and msb. Tests named TestVM boot real microVMs
// on a VM host. The others get an msb that refuses to boot one.
package sandbox_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// module is a root module with helpers for sandboxes.
type module struct {
	*testenv.Workspace
	t *testing.T
}

func newModule(t *testing.T, store testenv.Msb) *module {
	return &module{Workspace: testenv.NewWorkspace(t, store), t: t}
}

// bootless is a module whose msb is real but cannot boot a VM, whatever the provider asks of it.
func bootless(t *testing.T, version string) *module {
	return newModule(t, testenv.NewMsb(t, version).Bootless(t))
}

func (m *module) main(format string, args ...any) {
	m.t.Helper()
	m.Write("main.tf", fmt.Sprintf(format, args...))
}

// edit replaces text that main.tf must hold, in pairs of old and new.
func (m *module) edit(pairs ...string) {
	m.t.Helper()
	text := m.Read("main.tf")
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(m.t, text, pairs[i])
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	m.Write("main.tf", text)
}

func (m *module) destroy() string {
	m.t.Helper()
	return m.Run("destroy", "-auto-approve")
}

// attributes are those of any of our resources that the tests look at.
type attributes struct {
	Status, Problem, Shell, Owner, Policy, Revision, Placeholder, Path, Kind string

	Active          bool
	DesiredRevision string `json:"desired_revision"`
	AppliedRevision string `json:"applied_revision"`
	EffectivePolicy string `json:"effective_policy"`
	CurrentImage    string `json:"current_image"`
	LastChange      string `json:"last_change"`
}

// stateFile is read directly, because each run of terraform costs seconds on the emulated host.
type stateFile struct {
	Outputs   map[string]struct{ Value json.RawMessage }
	Resources []struct {
		Mode, Type, Name string
		Instances        []struct{ Attributes attributes }
	}
}

func (m *module) stateFile() stateFile {
	m.t.Helper()
	var state stateFile
	if data, err := os.ReadFile(filepath.Join(m.Dir, "terraform.tfstate")); len(data) > 0 {
		require.NoError(m.t, err)
		require.NoError(m.t, json.Unmarshal(data, &state))
	}
	return state
}

// state gives the attributes at an address such as msb_sandbox.dev or data.msb_sandbox.dev.
func (m *module) state(address string) attributes {
	m.t.Helper()
	for _, r := range m.stateFile().Resources {
		if strings.TrimPrefix(r.Mode+"."+r.Type+"."+r.Name, "managed.") == address {
			return r.Instances[0].Attributes
		}
	}
	require.FailNow(m.t, address+" is not in the state")
	return attributes{}
}

// shell runs a script as an agent would, from dir.
func (m *module) shell(path, dir, script string) testenv.Result {
	m.t.Helper()
	cmd := m.Command(path, "-c", script)
	cmd.Dir = dir
	return testenv.Run(m.t, cmd)
}

// requireRefusal shows that a shell runs a command neither in a guest nor on the host.
func (m *module) requireRefusal(shell, why string) {
	m.t.Helper()
	result := m.shell(shell, m.Dir, "echo it ran")
	require.Equal(m.t, 125, result.Status, result.Text())
	require.Empty(m.t, result.Stdout)
	require.Contains(m.t, result.Text(), why)
}

// listed gives the names that `msb ls` or `msb volume ls` prints.
func (m *module) listed(command ...string) []string {
	m.t.Helper()
	return strings.Fields(m.Store.Run(m.t, append(command, "--quiet")...))
}

// filesHolding lists the files below dir that contain text, apart from disks and programs.
func filesHolding(t *testing.T, dir, text string) []string {
	t.Helper()
	var found []string
	disks := []string{".ext4", ".erofs", ".raw", ".qcow2", ".img"}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "terraform-provider-msb" && !slices.Contains(disks, filepath.Ext(path)) {
			var content []byte
			if content, err = os.ReadFile(path); strings.Contains(string(content), text) {
				found = append(found, path)
			}
		}
		// A running VM renames its heartbeat file all the time.
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		return err
	}))
	return found
}

func assertAll(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		assert.Contains(t, text, part)
	}
}

// planContent is everything in a saved plan, unpacked.
func planContent(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	var all []byte
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		require.NoError(t, err)
		all = append(all, content...)
	}
	require.Contains(t, string(all), "msb_secret")
	return string(all)
}
