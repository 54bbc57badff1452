package survival_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var record = flag.String("record", "", "keep what this version stores as testdata/releases/`NAME`")

const (
	releases   = "testdata/releases"
	lockedSpec = "tools.yaml"
)

// places swaps the paths of one run and the words that stand for them in a fixture.
func (m *module) places(toWords bool) *strings.Replacer {
	var pairs []string
	for word, path := range map[string]string{"@STORE@": m.Store.Home, "@MODULE@": m.Dir, "@MSB@": m.Store.Binary, "@PROVIDER@": testenv.Provider(m.t), "@CACHE@": m.cache} {
		if pairs = append(pairs, word, path); toWords {
			pairs[len(pairs)-2], pairs[len(pairs)-1] = path, word
		}
	}
	return strings.NewReplacer(pairs...)
}

func (m *module) copyFiles(from, to string, toWords bool) {
	for name, text := range filesIn(m.t, from) {
		if !strings.HasSuffix(name, ".lock") && !strings.HasSuffix(name, ".backup") && filepath.Base(name) != provider {
			testenv.WriteFiles(m.t, to, map[string]string{name: m.places(toWords).Replace(text)})
		}
		// The script runs the copy of the program beside it, which an upgrade renews.
		if filepath.Base(name) == "msb-shell" && !toWords {
			require.NoError(m.t, os.Symlink(testenv.Provider(m.t), filepath.Join(to, filepath.Dir(name), provider)))
			require.NoError(m.t, os.Chmod(filepath.Join(to, name), 0o700))
		}
	}
}

// planned maps each resource that a plan would change to what it would do.
func (m *module) planned(flags ...string) (changes map[string]string, text string) {
	file := filepath.Join(testenv.Dir(m.t), "plan")
	text = m.Run(append([]string{"plan", "-out", file}, flags...)...)
	var plan struct {
		Changes []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	require.NoError(m.t, json.Unmarshal([]byte(m.Try("show", "-json", file).Stdout), &plan))
	require.NotEmpty(m.t, plan.Changes)
	changes = map[string]string{}
	for _, change := range plan.Changes {
		if actions := strings.Join(change.Change.Actions, " "); actions != "no-op" {
			changes[change.Address] = actions
		}
	}
	return changes, text
}

func TestWhatEarlierReleasesStored(t *testing.T) {
	t.Parallel()
	if *record != "" {
		recordRelease(t, filepath.Join(releases, *record))
	}
	fixtures, err := filepath.Glob(releases + "/*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		m := newModule(t)
		m.Env = append(m.Env, "BUILDKIT_HOST=unix:///nonexistent")
		m.copyFiles(fixture+"/module", m.Dir, false)
		m.copyFiles(fixture+"/records", m.Store.Home+"/terraform", false)
		reference := m.Output("reference")
		for _, tag := range []string{reference, "agent:latest"} {
			m.Store.Run(t, "load", "--input", fixture+"/image.tar", "--tag", tag)
		}
		// msb gives a volume a new identity when it is made again, so the fixture's stays missing.
		for flag, allowed := range map[string]map[string]string{"-refresh=false": {}, "-refresh=true": {"msb_volume.data": "create"}} {
			changes, text := m.planned(flag)
			// Up to 0.2.0 a policy that did not say was not strict.
			if !strings.Contains(m.Read("net.yaml"), "strict: true") {
				allowed["msb_egress_policy.agent"], allowed["msb_sandbox.dev"], allowed["msb_sandbox.on_the_image"] = "update", "update", "update"
			}
			if strings.Contains(text, "the recipe changed") {
				allowed["msb_image.agent"], allowed["msb_sandbox.on_the_image"] = "update", "update"
			}
			require.Equal(t, allowed, changes, text)
		}
		m.requireLocksHold()
		require.Contains(t, testenv.Run(t, m.Command(m.Output("shell"), "-c", "true")).Stderr, "it is disabled")
		require.NotContains(t, m.Run("destroy", "-auto-approve"), "was left in msb")
		require.Empty(t, m.References())
		for name := range filesIn(t, m.Store.Home+"/terraform") {
			require.NotRegexp(t, `^(images|secrets|sandboxes)/.*\.json$`, name)
		}
	}
}

// requireLocksHold shows that each lock of a release is read to the last key, and still fits its spec.
func (m *module) requireLocksHold() {
	for _, spec := range []string{"spec.yaml", lockedSpec} {
		// 0.1.0 had no locks.
		_, name, locked := strings.Cut(filesIn(m.t, m.Dir)[spec], "lock_file: ")
		if !locked {
			continue
		}
		text := m.Read(strings.Fields(name)[0])
		file, err := lock.Parse([]byte(text))
		require.NoError(m.t, err)
		require.Equal(m.t, text, string(file.Encode()))
		checked := m.CLI("lock", "--check", "-f", spec)
		require.Zero(m.t, checked.Status, checked.Text())
	}
}

func recordRelease(t *testing.T, dir string) {
	require.NoDirExists(t, dir, "a release's fixture never changes")
	m, registry := newModule(t), testenv.NewRegistry(t)
	require.NoError(t, crane.Push(smallestBase(t), registry.Host+"/base:1"))
	config, err := os.ReadFile("testdata/release.tf")
	require.NoError(t, err)
	testenv.WriteFiles(t, m.Dir, map[string]string{
		"main.tf": strings.ReplaceAll(string(config), "REGISTRY", registry.Host), "runtime/main.py": "print()\n", "token.txt": "from a file\n",
		"spec.yaml": "base: " + registry.Host + "/base:1\nplatform: linux/amd64\nsudo: false\nsteps: [{copy: runtime, to: /app}]\nlock_file: agent.lock.json\n",
		// An image with packages is too large to keep, so this spec is only locked.
		lockedSpec: "base: " + registry.Host + "/base:2\nplatform: linux/amd64\nlock_file: tools.lock.json\n" +
			"packages: [jq]\ntools: {node: {}, bun: {version: 1.3.14}}\nnpm_global: [semver@7.6.3]\n",
	})
	require.NoError(t, crane.Push(testenv.BaseImage(t), registry.Host+"/base:2"))
	for _, spec := range []string{"spec.yaml", lockedSpec} {
		locked := m.CLI("lock", "-f", spec)
		require.Zero(t, locked.Status, locked.Text())
	}
	m.Apply()
	m.copyFiles(m.Dir, dir+"/module", true)
	m.copyFiles(m.Store.Home+"/terraform", dir+"/records", true)
	archive, err := filepath.Abs(dir + "/image.tar")
	require.NoError(t, err)
	require.Zero(t, m.CLI("build", "-f", "spec.yaml", "--pull-from", registry.Host+"/agent", "--output", archive).Status)
}

// smallestBase has a shell that only exits, so that an image on it is small enough to keep.
func smallestBase(t *testing.T) v1.Image {
	program := filepath.Join(testenv.Dir(t), "sh")
	compile := exec.Command("gcc", "-nostdlib", "-static", "-s", "-Wl,-N,--build-id=none", "-x", "assembler", "-o", program, "-")
	compile.Stdin = strings.NewReader(".globl _start\n_start: mov $60, %eax\nxor %edi, %edi\nsyscall\n")
	require.Zero(t, testenv.Run(t, compile).Status)
	shell, err := os.ReadFile(program)
	require.NoError(t, err)
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for name, data := range map[string][]byte{"bin/sh": shell, "usr/bin/apt-get": nil, "etc/passwd": []byte("root:x:0:0::/:/bin/sh\n")} {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}))
		_, err := archive.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	require.NoError(t, err)
	return image
}
