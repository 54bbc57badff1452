// Package testenv gives tests the real programs: terraform, buildkitd, msb and a registry.
// `make test` installs them into .tools. A missing one fails the test; only -short skips.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var shared struct {
	dir      string
	mu       sync.Mutex
	cleanups []func()
}

// Main runs a package's tests, then stops and removes what they shared.
func Main(m *testing.M) {
	// The emulated host sees the outer run's directory, but not that its lock is held.
	if os.Getenv(handoverVariable) == "" {
		removeAbandonedScratch(os.TempDir())
	}
	dir, release, err := newScratch(os.TempDir())
	if err != nil {
		panic(err)
	}
	shared.dir = dir
	status := m.Run()
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
	release()
	os.Exit(status)
}

func atExit(cleanup func()) {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.cleanups = append(shared.cleanups, cleanup)
}

// Root is the repository's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Tool is the path of a file in .tools.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the real programs")
	}
	path, err := filepath.EvalSymlinks(filepath.Join(Root(), ".tools", name))
	require.NoError(t, err, "run `make test`, which installs it")
	return path
}

// Base is the stand-in for ubuntu:24.04, as a value for `base`.
func Base(t testing.TB) string { return "rootfs://" + Tool(t, "base.tar") }

// Dir is a temporary directory whose path is short enough to hold Unix sockets.
func Dir(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, shared.dir, "the package's TestMain must call testenv.Main")
	dir, err := os.MkdirTemp(shared.dir, "")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

var buildProvider = sync.OnceValues(func() ([]byte, error) {
	// Each package links it again, which is quicker without debugging information.
	cmd := exec.Command("go", "build", "-ldflags=-w", "-o", providerPath(), ".")
	cmd.Dir = Root()
	return cmd.CombinedOutput()
})

func providerPath() string { return filepath.Join(shared.dir, "plugins", "terraform-provider-msb") }

// Provider compiles this checkout once, and returns the program.
func Provider(t testing.TB) string {
	t.Helper()
	Tool(t, "bin")
	out, err := buildProvider()
	require.NoError(t, err, "%s", out)
	return providerPath()
}

// WriteFiles writes each path below dir, with its parents.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// ReadFile is the text of a file that must exist.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
