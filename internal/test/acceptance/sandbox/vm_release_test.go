package sandbox_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// runningRelease is an active sandbox as a release left it. A running VM cannot be kept, so the
// fixture has the calls that made it, and the real msb makes it again. Words such as @STORE@ stand
// for what differs in each run.
type runningRelease struct {
	Module, Records map[string]string
	Calls           [][]string
}

// releaseTrial is a store that has the image base:1, with a fixture to open or a program to record.
type releaseTrial struct {
	Store   testenv.Msb
	Fixture runningRelease
	Program string
}

const (
	programName  = "terraform-provider-msb"
	fixtureToken = "not a real token"
)

func TestVMWhatEarlierReleasesLeftRunning(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Glob(filepath.Join(testenv.Root(), "internal/test/acceptance/sandbox/testdata/releases/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			testenv.OnVMHost(t, func() releaseTrial {
				trial := releaseTrial{Store: storeWithTheBase(t)}
				require.NoError(t, json.Unmarshal([]byte(testenv.ReadFile(t, fixture)), &trial.Fixture))
				return trial
			}, openRunningRelease)
		})
	}
}

func openRunningRelease(t *testing.T, trial releaseTrial) {
	m := newVMModule(t, built{Store: trial.Store}, newest)
	for _, args := range trial.Fixture.Calls {
		cmd := m.Command(m.Store.Binary, args...)
		cmd.Env = append(cmd.Env, "STORED="+fixtureToken, "FILE="+fixtureToken)
		result := testenv.Run(t, cmd)
		require.Zero(t, result.Status, result.Text())
	}
	places := m.places()
	boot := places["@BOOT@"]
	restore := func(dir string, files map[string]string) {
		for name, text := range files {
			for word, value := range places {
				text = strings.ReplaceAll(text, word, value)
			}
			testenv.WriteFiles(t, dir, map[string]string{name: text})
		}
	}
	restore(m.Dir, trial.Fixture.Module)
	restore(m.Store.Home+"/terraform", trial.Fixture.Records)
	shell, owner := m.dev().Shell, m.dev().Owner
	require.NoError(t, os.Chmod(shell, 0o700))
	require.NoError(t, os.Symlink(testenv.Provider(t), filepath.Join(filepath.Dir(shell), programName)))

	m.step("it is active before any apply")
	m.guest("echo disk >~/kept; echo volume >/data/kept")
	m.Run("apply", "-refresh-only", "-auto-approve")
	m.requireActive()
	assert.Equal(t, boot, m.guest(printBootID))

	m.step("an apply keeps its VM, and restarts it to let the placeholders through")
	created := m.vm().CreatedAt
	assertAll(t, m.Apply(), "0 added", "0 destroyed", "restart, disk kept: the passthrough hosts")
	assert.Equal(t, created, m.vm().CreatedAt)
	m.requireActive()
	assert.Equal(t, shell, m.dev().Shell)
	assert.Equal(t, owner, m.dev().Owner)
	assert.Equal(t, "disk\nvolume\nstarted\nstarted\n$MSB_STORED $MSB_FILE",
		m.guest(`test -s /mnt/licenses/GPL-3 && cat ~/kept /data/kept ~/starts; echo "$STORED $FILE"`))
	m.RequireEmptyPlan()

	m.step("its disk moves to a new VM")
	m.Write("ports_override.tf", `resource "msb_sandbox" "dev" { ports = [{ guest = 18080 }] }`)
	assert.Contains(t, m.Apply(), "restart, disk kept: the ports differ")
	assert.NotEqual(t, created, m.vm().CreatedAt)
	assert.Equal(t, "disk", m.guest("cat ~/kept"))

	m.step("a destroy removes all of it")
	m.destroy()
	assert.Empty(t, m.listed("ls"))
	assert.Empty(t, m.listed("volume", "ls"))
	assert.Empty(t, filesHolding(t, m.Store.Home, fixtureToken))
}

// places maps each word of a fixture to what it stands for in this run.
func (m *vmModule) places() map[string]string {
	var volumes []struct {
		CreatedAt string `json:"created_at"`
	}
	require.NoError(m.t, json.Unmarshal([]byte(m.Store.Run(m.t, "volume", "ls", "--format", "json")), &volumes))
	return map[string]string{
		"@STORE@": m.Store.Home, "@MODULE@": m.Dir, "@MSB@": m.Store.Binary, "@VM@": m.vm().CreatedAt, "@VOLUME@": volumes[0].CreatedAt,
		"@BOOT@": strings.TrimSpace(m.Store.Run(m.t, "exec", "dev", "--quiet", "--", "sh", "-c", printBootID)),
	}
}

// storeWithTheBase has the bare base as base:1, whose settings no release of the recipe changes.
func storeWithTheBase(t *testing.T) testenv.Msb {
	store, archive := testenv.NewMsb(t, newest), filepath.Join(testenv.Dir(t), "base.tar")
	layer := static.NewLayer([]byte(testenv.ReadFile(t, testenv.Tool(t, "base.tar"))), types.OCIUncompressedLayer)
	config := v1.Config{User: "ubuntu", WorkingDir: "/home/ubuntu", Env: []string{"PATH=/usr/sbin:/usr/bin"}}
	require.NoError(t, crane.Save(testenv.Image(t, runtime.GOARCH, config, layer), "base:1", archive))
	store.Run(t, "load", "--quiet", "--input", archive, "--tag", "base:1")
	return store
}
