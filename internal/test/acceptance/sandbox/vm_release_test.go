package sandbox_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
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
	// Input is what a call read, in base64, by the call's index.
	Input map[int]string
	// KeptDisk is where, among the records, the root disk moved before its first VM was removed.
	KeptDisk string
	// Repository is a bundle, in base64, of the host's side of the clone at /workspace.
	Repository string
}

// releaseTrial is a store that has the sandbox's image, with a fixture to open or a program to record.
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
	for i, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			if i < len(fixtures)-1 {
				testenv.OnlyInSoak(t, "each release takes minutes, and the last has every format")
			}
			testenv.OnVMHost(t, func() releaseTrial {
				var trial releaseTrial
				require.NoError(t, json.Unmarshal([]byte(testenv.ReadFile(t, fixture)), &trial.Fixture))
				if trial.Fixture.Repository == "" {
					trial.Store = storeWithTheBase(t)
				} else {
					trial.Store = storeWithGit(t)
				}
				return trial
			}, openRunningRelease)
		})
	}
}

func openRunningRelease(t *testing.T, trial releaseTrial) {
	m, fixture := newVMModule(t, built{Store: trial.Store}, newest), trial.Fixture
	boot := m.restore(fixture)
	shell, owner := m.dev().Shell, m.dev().Owner

	m.step("it is active before any apply")
	starts := m.guest("echo disk >~/kept; echo volume >/data/kept; cat ~/starts")
	m.Run("apply", "-refresh-only", "-auto-approve")
	m.requireActive()
	assert.Equal(t, boot, m.guest(printBootID))

	m.step("with strict mode and the log as the release had them, an apply keeps its VM")
	logged := slices.Contains(slices.Concat(fixture.Calls...), "--log-level=debug")
	m.Write("strict_override.tf", fmt.Sprintf(`resource "msb_egress_policy" "dev" { strict = false }
		resource "msb_sandbox" "dev" { log_blocked = %t }`, logged))
	created, applied := m.vm().CreatedAt, m.Apply()
	assertAll(t, applied, "0 added", "0 destroyed")
	assert.Equal(t, created, m.vm().CreatedAt)
	m.requireActive()
	assert.Equal(t, shell, m.dev().Shell)
	assert.Equal(t, owner, m.dev().Owner)
	if slices.ContainsFunc(slices.Concat(fixture.Calls...), func(arg string) bool { return strings.Contains(arg, "passthrough=") }) {
		assert.Equal(t, boot, m.guest(printBootID))
	} else {
		assert.Contains(t, applied, "restart, disk kept: the passthrough hosts")
		starts += "\nstarted"
	}
	m.RequireEmptyPlan()

	m.step("its disk moves to a new VM")
	require.NoError(t, os.Remove(m.Path("strict_override.tf")))
	m.Write("ports_override.tf", `resource "msb_sandbox" "dev" { ports = [{ guest = 18080 }] }`)
	assertAll(t, m.Apply(), "restart, disk kept: ", "strict becomes true", "0 added", "0 destroyed")
	assert.NotEqual(t, created, m.vm().CreatedAt)
	m.requireActive()
	assert.Equal(t, "disk\nvolume\n"+starts+"\nstarted\n$MSB_STORED $MSB_FILE",
		m.guest(`test -s /mnt/licenses/GPL-3 && cat ~/kept /data/kept ~/starts; echo "$STORED $FILE"`))
	if fixture.KeptDisk != "" {
		assert.Contains(t, m.Store.Run(t, "inspect", "dev", "--format", "json"), fixture.KeptDisk)
	}
	if fixture.Repository != "" {
		assert.Equal(t, "unfetched\nfetched\nhost\n?? untracked", m.guest("cd /workspace; git log --format=%s; git status --short"))
		assert.Equal(t, "fetched\nhost", m.inRepository("git log --format=%s msb/dev/main"))
	}

	m.step("a destroy saves the clone's work, and removes all the rest")
	m.destroy()
	if fixture.Repository != "" {
		assert.Equal(t, "unfetched\nfetched\nhost", m.inRepository("git log --format=%s msb/dev/main"))
	}
	assert.NoDirExists(t, m.Store.Home+"/terraform/disks/dev")
	assert.Empty(t, m.listed("ls"))
	assert.Empty(t, m.listed("volume", "ls"))
	assert.Empty(t, filesHolding(t, m.Store.Home, fixtureToken))
}

// restore puts back all that the release left, and gives the ID of the VM's boot.
func (m *vmModule) restore(fixture runningRelease) (boot string) {
	t, records := m.t, m.Store.Home+"/terraform"
	first := m.replay(fixture)
	places := m.places()
	places["@FIRST_VM@"] = first
	for dir, files := range map[string]map[string]string{m.Dir: fixture.Module, records: fixture.Records} {
		for name, text := range files {
			for word, value := range places {
				text = strings.ReplaceAll(text, word, value)
			}
			testenv.WriteFiles(t, dir, map[string]string{name: text})
		}
	}
	if fixture.Repository != "" {
		m.Write("bundle.txt", fixture.Repository)
		m.inRepository(`git init -qb main; base64 -d "$1/bundle.txt" >../bundle; git fetch -q --update-head-ok ../bundle 'refs/*:refs/*'; git reset -q --hard`)
	}
	require.NoError(t, os.Chmod(m.dev().Shell, 0o700))
	require.NoError(t, os.Symlink(testenv.Provider(t), filepath.Join(filepath.Dir(m.dev().Shell), programName)))
	return places["@BOOT@"]
}

// replay makes the release's calls of msb again. It gives the creation time of the VM that they removed.
func (m *vmModule) replay(fixture runningRelease) (first string) {
	for i, call := range fixture.Calls {
		if call[0] == "rm" {
			first = m.vm().CreatedAt
			kept := filepath.Join(m.Store.Home, "terraform", fixture.KeptDisk)
			require.NoError(m.t, os.MkdirAll(filepath.Dir(kept), 0o700))
			require.NoError(m.t, os.Link(filepath.Join(m.Store.Home, "sandboxes/dev/upper.ext4"), kept))
		}
		cmd := m.Command(m.Store.Binary)
		for _, arg := range call {
			cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "@STORE@", m.Store.Home))
		}
		cmd.Env = append(cmd.Env, "STORED="+fixtureToken, "FILE="+fixtureToken)
		cmd.Stdin = base64.NewDecoder(base64.StdEncoding, strings.NewReader(fixture.Input[i]))
		result := testenv.Run(m.t, cmd)
		require.Zero(m.t, result.Status, result.Text())
	}
	return first
}

// repository is the host's side of the fixture's clone.
func (m *vmModule) repository() string { return filepath.Join(filepath.Dir(m.Dir), "app") }

// inRepository runs a script there, with the module's directory as $1. It must succeed.
func (m *vmModule) inRepository(script string) string {
	m.t.Helper()
	require.NoError(m.t, os.MkdirAll(m.repository(), 0o755))
	cmd := m.Command("/bin/sh", "-ec", script, "sh", m.Dir)
	cmd.Dir = m.repository()
	result := testenv.Run(m.t, cmd)
	require.Zero(m.t, result.Status, result.Text())
	return strings.TrimSpace(result.Stdout)
}

// places maps each word of a fixture to what it stands for in this run.
func (m *vmModule) places() map[string]string {
	var volumes []struct {
		CreatedAt string `json:"created_at"`
	}
	require.NoError(m.t, json.Unmarshal([]byte(m.Store.Run(m.t, "volume", "ls", "--format", "json")), &volumes))
	return map[string]string{
		"@STORE@": m.Store.Home, "@MODULE@": m.Dir, "@MSB@": m.Store.Binary, "@VM@": m.vm().CreatedAt, "@VOLUME@": volumes[0].CreatedAt,
		"@REPOSITORY@": m.repository(),
		"@BOOT@":       strings.TrimSpace(m.Store.Run(m.t, "exec", "dev", "--quiet", "--", "sh", "-c", printBootID)),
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

// storeWithGit has the files of an image with git as git:1, under settings that no release of the recipe changes.
func storeWithGit(t *testing.T) testenv.Msb {
	source, dir := buildImage(t, newest, withCurlAndGit), testenv.Dir(t)
	source.Store.Run(t, "save", "--output", dir+"/built.tar", source.Image)
	image, err := tarball.ImageFromPath(dir+"/built.tar", nil)
	require.NoError(t, err)
	layers, err := image.Layers()
	require.NoError(t, err)
	// Plain layers spare compressing the image only for msb to unpack it.
	for i, layer := range layers {
		content, err := layer.Uncompressed()
		require.NoError(t, err)
		data, err := io.ReadAll(content)
		require.NoError(t, errors.Join(err, content.Close()))
		layers[i] = static.NewLayer(data, types.OCIUncompressedLayer)
	}
	config := v1.Config{User: "agent", WorkingDir: "/home/agent", Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}}
	require.NoError(t, crane.Save(testenv.Image(t, runtime.GOARCH, config, layers...), "git:1", dir+"/git.tar"))
	store := testenv.NewMsb(t, newest)
	store.Run(t, "load", "--quiet", "--input", dir+"/git.tar", "--tag", "git:1")
	// The emulated host gets a copy of all that is left here.
	require.NoError(t, errors.Join(os.RemoveAll(dir), os.RemoveAll(source.Store.Home)))
	return store
}
