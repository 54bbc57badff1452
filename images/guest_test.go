package images_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// guest is the part of a sandbox that the guest's commands see, in a temporary directory.
type guest struct {
	t *testing.T
	// root stands for /opt/msb.
	dir, root, home, project string
	// dotOpenCode is the project's .opencode, which exists and is empty at first.
	dotOpenCode string
	env         []string
}

func newGuest(t *testing.T) *guest {
	t.Helper()
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	g := &guest{t: t, dir: dir, root: dir + "/opt/msb", home: dir + "/home", project: dir + "/work/project"}
	g.dotOpenCode = g.project + "/.opencode"
	g.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.home, "MSB_GUEST_ROOT=" + g.root, "GIT_CONFIG_NOSYSTEM=1"}
	g.mkdir(g.home, g.dotOpenCode)
	g.bake("opencode", "v1", "")
	g.git("init", "--quiet")
	return g
}

// bake makes a set, or replaces it as a new image would. Each of its files names it and its id.
func (g *guest) bake(name, id, seedInto string) {
	dir := filepath.Join(g.root, "prebake", name)
	require.NoError(g.t, os.RemoveAll(dir))
	files := seedOf(name, id)
	files["id"], files["seed-into"] = id+"\n", seedInto
	testenv.WriteFiles(g.t, dir, files)
}

func seedOf(name, id string) map[string]string {
	return map[string]string{
		"package.json":                       "manifest of " + name + " " + id,
		"package-lock.json":                  "lock of " + name + " " + id,
		"node_modules/sdk/index.js":          "code of " + name + " " + id,
		"node_modules/only-in-" + id + ".js": name,
	}
}

func (g *guest) mkdir(dirs ...string) {
	for _, dir := range dirs {
		require.NoError(g.t, os.MkdirAll(dir, 0o755))
	}
}

func (g *guest) command(name string, args ...string) *exec.Cmd {
	line := append([]string{filepath.Join(testenv.Root(), "images", "guest", name)}, args...)
	if os.Geteuid() == 0 {
		// Root may write anywhere, and the agent may not.
		line = append([]string{"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", "--"}, line...)
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = g.project, g.env
	// In a group of its own, so that a test can kill all of it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (g *guest) try(name string, args ...string) testenv.Result {
	g.t.Helper()
	return testenv.Run(g.t, g.command(name, args...))
}

// seed runs msb-seed, which must succeed, and returns its messages.
func (g *guest) seed(args ...string) string {
	g.t.Helper()
	result := g.try("msb-seed", args...)
	require.Zero(g.t, result.Status, result.Stderr)
	require.Empty(g.t, result.Stdout)
	return result.Stderr
}

// intercept puts a script before a program on the guest's PATH. It finds that program in $real.
func (g *guest) intercept(program, script string) {
	real, err := exec.LookPath(program)
	require.NoError(g.t, err)
	dir := g.t.TempDir()
	writeProgram(g.t, filepath.Join(dir, program), "real="+real+"\n"+script)
	g.env[0] = "PATH=" + dir + ":" + os.Getenv("PATH")
}

func (g *guest) stopIntercepting() { g.env[0] = "PATH=" + os.Getenv("PATH") }

func writeProgram(t *testing.T, path, script string) {
	// A fork by a parallel test would inherit the open file, and running it would then fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/bash\n"+script+"\n"), 0o755))
}

func (g *guest) git(args ...string) string {
	g.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, args...)...)
	cmd.Dir, cmd.Env = g.project, []string{"HOME=" + g.home, "GIT_CONFIG_NOSYSTEM=1"}
	result := testenv.Run(g.t, cmd)
	require.Zero(g.t, result.Status, result.Stderr)
	return result.Stdout
}

// commit writes files into the project and commits them, even where they are ignored.
func (g *guest) commit(files map[string]string) {
	g.t.Helper()
	testenv.WriteFiles(g.t, g.project, files)
	for name := range files {
		g.git("--literal-pathspecs", "add", "--force", "--", name)
	}
	g.git("commit", "--quiet", "--message=Change")
}

func (g *guest) status() string { return g.git("status", "--porcelain", "--untracked-files=all") }

// items reads what dir has of package.json, package-lock.json and node_modules, through links.
func (g *guest) items(dir string) map[string]string {
	g.t.Helper()
	found := map[string]string{}
	for _, item := range []string{"package.json", "package-lock.json", "node_modules"} {
		if _, err := os.Lstat(filepath.Join(dir, item)); os.IsNotExist(err) {
			continue
		}
		require.NoError(g.t, fs.WalkDir(os.DirFS(dir), item, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(filepath.Join(dir, name))
			found[name] = string(data)
			return err
		}))
	}
	return found
}

func (g *guest) requireSeeded(dir, name, id string) {
	g.t.Helper()
	require.Equal(g.t, seedOf(name, id), g.items(dir), dir)
}

func (g *guest) requireUnseeded(dir string) {
	g.t.Helper()
	require.Empty(g.t, g.items(dir), dir)
}

func (g *guest) isLinked(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, "node_modules"))
	require.NoError(g.t, err)
	return info.Mode()&fs.ModeSymlink != 0
}

// eachWay runs test for a linked seed and for a copied one. flags are msb-seed's.
func eachWay(t *testing.T, test func(t *testing.T, g *guest, flags ...string)) {
	t.Parallel()
	t.Run("link", func(t *testing.T) { test(t, newGuest(t)) })
	t.Run("copy", func(t *testing.T) { test(t, newGuest(t), "--copy") })
}
