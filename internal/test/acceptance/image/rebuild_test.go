package image_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestARebuildCostsOnlyWhatChanged(t *testing.T) {
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		m := newModuleOn(t, store)
		const steps = `steps = [{ copy = "runtime", to = "/app/runtime" }, { copy = "assets", to = "/app/assets" }]`
		testenv.WriteFiles(t, m.Dir, map[string]string{"runtime/bridge.py": "one", "assets/logo": t.Name()})
		m.image(`packages = ["jq"]` + "\n" + steps)
		m.Apply()

		testenv.WriteFiles(t, m.Dir, map[string]string{"runtime/bridge.py": t.Name(), "runtime/a": "", "runtime/b": ""})
		m.wrapMsb(`echo "$1" >>msb-calls`)
		require.Contains(t, m.Apply(), "runtime/bridge.py changed, 2 files added")
		const plan, apply = "--version context images ", "--version context images images pull load images image images ls image"
		require.Equal(t, plan+apply, strings.Join(strings.Fields(m.Read("msb-calls")), " "))
		require.True(t, m.ran("copy runtime"))
		require.False(t, m.ran("install packages"))
		require.False(t, m.ran("copy assets"))
		require.Contains(t, m.buildLog(), "sent 1 of 6 layers to msb")

		require.NoError(t, os.Chmod(m.Path("runtime/bridge.py"), 0o755))
		require.Contains(t, m.Apply(), "runtime/bridge.py changed mode")

		m.image(`packages = ["tree", "jq"]` + "\n" + steps)
		require.Contains(t, m.Apply(), "packages: + tree")
		require.False(t, m.ran("create the user agent"))

		require.Equal(t, []string{m.Output("reference")}, m.References(), "old images and temporary names are gone")
		require.NoDirExists(t, filepath.Join(store.Home, "terraform", "spool"))
		require.Equal(t, t.Name()+" 755\n", m.inImage(`tree --version >&2; echo "$(cat /app/runtime/bridge.py) $(stat -c %a /app/runtime/bridge.py)"`))
	})
}

func TestMsbIsGivenLayersDuringTheBuild(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	// No other build has these packages. The last step stays busy until msb has pulled something.
	pulled := make(chan struct{}, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/pulled" {
			pulled <- struct{}{}
			return
		}
		select {
		case <-pulled:
		case <-time.After(2 * time.Minute):
		}
	}))
	t.Cleanup(server.Close)
	get := fmt.Sprintf(`exec 3<>/dev/tcp/%s; printf "GET %%s HTTP/1.0\r\n\r\n" $0 >&3; cat <&3`, strings.Replace(server.Listener.Addr().String(), ":", "/", 1))
	m.wrapMsb(`if [ "$1" = pull ] && mkdir first-pull 2>/dev/null; then "$real" "$@" && exec bash -c '` + get + `' /pulled >/dev/null; fi`)
	const image = `sudo = false
		packages = [%q]
		steps = [{ run = %q }]`
	wait := "bash -c '" + get + "' /wait"

	m.image(image, "bison", wait+"; false")
	require.Contains(t, m.Fail("apply", "-auto-approve"), "steps[0]: the step")
	require.DirExists(t, m.Path("first-pull"))
	require.Empty(t, m.References(), "a failed build leaves no layer in msb")

	require.NoError(t, os.Remove(m.Path("first-pull")))
	m.image(image, "gawk", wait)
	m.Apply()
	require.Regexp(t, `sent (\d) of \d layers to msb, .* of them sent during the build`, m.buildLog())
	require.Equal(t, []string{m.Output("reference")}, m.References())
	m.inImage("gawk --version")
}

func TestWhatDoesNotRebuild(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	testenv.WriteFiles(t, m.Dir, map[string]string{
		".dockerignore": "\ufeff*.tf\r\n**/__pycache__/**\r\nd\r\n!d/keep\r\n",
		"app/main.py":   "one", "d/keep/file": "one", "d/other": "one",
		"secret.auto.tfvars": "", ".git/config": "one", ".terraform/cache": "one",
	})
	m.image(`steps = [{ copy = ".", to = "/src" }]`)
	m.Run("plan", "-out=my-plan")
	m.Run("apply", "my-plan")
	require.Equal(t, "644 .dockerignore\n644 app/main.py\n644 d/keep/file\n755 app\n755 d\n755 d/keep\n",
		m.inImage(`find /src -mindepth 1 -printf '%m %P\n' | LC_ALL=C sort`))

	// From here on there is no builder.
	m.Env = append(m.Env, "BUILDKIT_HOST=unix://"+m.Path("no-builder.sock"))
	testenv.WriteFiles(t, m.Dir, map[string]string{"app/__pycache__/main.pyc": "", "d/other": "two", ".git/config": "two", "app/main.py": "one"})
	require.NoError(t, os.Chmod(m.Path("app/main.py"), 0o664))
	require.NoError(t, os.Chtimes(m.Path("d/keep/file"), time.Time{}, time.Now().Add(time.Hour)))
	m.Write("plan.json", m.Try("show", "-json", "my-plan").Stdout)
	m.RequireEmptyPlan()

	clone := filepath.Join(testenv.Dir(t), "another place")
	require.NoError(t, os.CopyFS(clone, os.DirFS(m.Dir)))
	m.Dir = clone
	m.RequireEmptyPlan()

	m.Write("d/keep/file", "two")
	require.Contains(t, m.Run("plan"), "d/keep/file changed")
	m.Run("destroy", "-auto-approve")
	require.Empty(t, m.References(), "a moved checkout still owns its image")
}

func TestALargeTreeKeepsTheStateSmall(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	for i := range 2000 {
		m.Write(fmt.Sprintf("tree/%d/%d.txt", i%20, i), "one")
	}
	m.image(`steps = [{ copy = "tree", to = "/tree" }]`)
	m.Apply()
	require.Less(t, len(m.Read("terraform.tfstate")), 8000)

	m.Write("tree/7/7.txt", "two")
	require.Contains(t, m.Run("plan"), "tree/7/7.txt changed")
	m.Env = append(m.Env, "XDG_CACHE_HOME="+testenv.Dir(t))
	require.Contains(t, m.Run("plan"), `steps[0].copy: the files of "tree" changed`)
}

// It runs alone, because images share a walk only if Terraform reaches them at about the same time.
func TestImagesOnOneContextShareItsWalk(t *testing.T) {
	m := newModule(t)
	m.Write("src/file", "one")
	m.Write("main.tf", fmt.Sprintf(`resource "msb_image" "agent" {
		count = 8
		name  = "agent"
		base  = %q
		sudo  = false
		steps = [{ copy = "src", to = "/src" }]
	}`, testenv.Base(t)))
	m.Apply()

	// A slow msb holds every image in its read until all have begun theirs.
	m.wrapMsb(`[ "$1" != --version ] || sleep 2`)
	m.Env = append(m.Env, "TF_LOG_PROVIDER=debug")
	m.Write("src/file", "two")
	planned := m.Run("plan")
	require.Contains(t, planned, "8 to change")
	require.Less(t, strings.Count(planned, ": walking:"), 4)
	require.Contains(t, planned, ": walking:")
}

func TestAnEditAfterThePlanStopsTheApply(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(`steps = [{ copy = "file", to = "/file" }]`)
	for _, operation := range []string{"create", "update"} {
		m.Write("file", operation)
		m.Run("plan", "-out=saved")
		m.Write("file", operation+", edited")
		m.requireUntouched(func() {
			testenv.RequireAll(t, m.Fail("apply", "saved"), "changed since the last plan", "file changed", "plan again")
		})
		m.Apply()
	}
}

func TestAnEditDuringTheBuildRegistersNothing(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	editor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { m.Write("file", "edited") }))
	defer editor.Close()
	m.Write("file", "planned")
	m.image(`steps = [
		{ copy = "file", to = "/file" },
		{ run = "exec 3<>/dev/tcp/%s; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3" },
	]`, strings.Replace(editor.Listener.Addr().String(), ":", "/", 1))
	testenv.RequireAll(t, m.failApply(), "changed during the build (file changed)", "nothing was registered")
}

func TestInputsThatTheApplyMakes(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Write("generator.tf", `
		variable "text" {}
		resource "terraform_data" "generator" {
		  triggers_replace = var.text
		  input            = "made"
		  provisioner "local-exec" { command = "mkdir -p made && echo ${var.text} >made/file" }
		}`)
	m.Env = append(m.Env, "TF_VAR_text=one")
	m.image(`steps = [{ copy = "made", to = "/made" }]`)
	testenv.RequireAll(t, m.Fail("plan"), `"made" does not exist`, "put that resource's id in triggers")

	m.image(`steps = [{ copy = terraform_data.generator.output, to = "/made" }]`)
	m.Apply()
	m.RequireEmptyPlan()

	m.Env = append(m.Env, "TF_VAR_text=two")
	m.image(`steps = [{ copy = "made", to = "/made" }]` + "\n" + `triggers = { made = terraform_data.generator.id }`)
	m.Apply()
	m.RequireEmptyPlan()
	require.Equal(t, "two\n", m.inImage(`cat /made/file`))
}

func TestTriggersRerunCachedCommands(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	const steps = `steps = [{ name = "run date", run = "date >/built" }]`
	m.image(steps)
	m.Apply()
	m.image(steps + "\n" + `triggers = { week = "52" }`)
	require.Contains(t, m.Apply(), "triggers.week added")
	require.True(t, m.ran("install packages"))
	require.True(t, m.ran("run date"))
}

func TestASpecFileGivesTheSameImage(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Write("image/src/file", "one")
	m.image(`context = "image"
		env   = { VERSION = "22.10" }
		steps = [{ copy = "src", to = "/src", mode = "0640" }]`)
	m.Apply()
	hash := m.Output("source_hash")

	m.Write("image/spec.yaml", fmt.Sprintf("\ufeffbase: %s\r\nenv: {VERSION: 22.10}\r\nsteps:\r\n  - {copy: src, to: /src, mode: 0640}\r\n", testenv.Base(t)))
	m.Write("image/.dockerignore", "src")
	m.Write("image/spec.yaml.dockerignore", "unrelated")
	m.image(`spec_file = "image/spec.yaml"` + "\nbase = null")
	require.NotContains(t, m.Apply(), "is rebuilt")
	require.Equal(t, hash, m.Output("source_hash"))

	printed := testenv.Run(t, m.Command(testenv.Provider(t), "hash", "-f", "image/spec.yaml"))
	require.Equal(t, testenv.Result{Stdout: hash + "\n"}, printed)
}

func TestHashCommand(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	hash := func(args ...string) testenv.Result {
		return testenv.Run(t, m.Command(testenv.Provider(t), append([]string{"hash"}, args...)...))
	}
	testenv.WriteFiles(t, m.Dir, map[string]string{"src/a": "one", "src/b": "one"})
	before := hash("src")
	require.Regexp(t, `^[0-9a-f]{64}\n$`, before.Stdout)
	require.Equal(t, before, hash("./src/b", m.Path("src/a")))
	m.Write("src/b", "two")
	require.NotEqual(t, before, hash("src"))

	for status, args := range map[int][][]string{1: {{"absent"}, {".."}, {"-f", "absent.yaml"}}, 2: {{}, {"-f", "spec.yaml", "src"}, {"--nope"}}} {
		for _, args := range args {
			result := hash(args...)
			require.Equal(t, status, result.Status, "%v: %s", args, result.Stderr)
			require.Empty(t, result.Stdout)
		}
	}
}
