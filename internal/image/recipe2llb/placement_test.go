package recipe2llb

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/moby/buildkit/client/llb"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// stateOf makes files, each written as FILE, LINK->TARGET, DIR/ or DIR/=OWNER,MODE. Each file has
// the next size, which tells it from all others.
func stateOf(size *int, entries ...string) llb.State {
	action := llb.Mkdir("/.keep", 0o755).Rm("/.keep")
	for _, entry := range entries {
		owner, mode := 0, fs.FileMode(0o755)
		if link, target, ok := strings.Cut(entry, "->"); ok {
			action = action.Symlink(target, link)
		} else if dir, attributes, _ := strings.Cut(entry, "="); strings.HasSuffix(dir, "/") {
			_, _ = fmt.Sscanf(attributes, "%d,%o", &owner, &mode)
			action = action.Mkdir(dir, mode, llb.WithUIDGID(owner, owner))
		} else {
			*size++
			action = action.Mkfile(entry, 0o644, make([]byte, *size))
		}
	}
	return llb.Scratch().File(action)
}

type copyStep struct {
	files           []string
	file, to, owner string
}

// copied applies steps to root. With oneByOne, each sees the finished result of all before it.
func copied(t *testing.T, build buildFunc, canMerge, oneByOne bool, root []string, steps ...copyStep) (files map[string]string, apart int, err error) {
	size := 0
	a := &assembly{converter: &converter{job: &Job{Recipe: &recipe.Recipe{}}, supply: plainSupply{}, build: build, canMerge: canMerge}, state: stateOf(&size, root...)}
	for i, step := range steps {
		before := a.before
		if err := a.addCopy(t.Context(), recipe.Step{Copy: &recipe.Copy{To: step.to, Owner: step.owner}}, a.files(stateOf(&size, step.files...)), step.file, i == 0 || oneByOne); err != nil {
			return nil, apart, err
		}
		if a.before == before {
			apart++
		}
	}
	files = map[string]string{}
	return files, apart, describe(t, a.files(a.state), "/", files)
}

func describe(t *testing.T, root *files, dir string, into map[string]string) error {
	entries, err := root.list(t.Context(), dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Path)
		into[name] = fmt.Sprint(fs.FileMode(entry.Mode), " ", ownerOf(entry))
		switch {
		case isDir(entry):
			err = errors.Join(err, describe(t, root, name, into))
		case isLink(entry):
			into[name] += " " + entry.Linkname
		default:
			into[name] += fmt.Sprint(" ", entry.Size)
		}
	}
	return err
}

var usrMerged = []string{"usr/", "usr/bin/", "usr/lib/", "bin->usr/bin", "lib->/usr/lib", "home/", "home/agent/=1000,750", "etc/", "etc/passwd", "gone->nowhere", "loop->loop"}

func TestWhereACopyLands(t *testing.T) {
	onBuildKit(t, func(build buildFunc) {
		for _, canMerge := range []bool{true, false} {
			files, _, err := copied(t, build, canMerge, false, usrMerged,
				copyStep{files: []string{"bin/", "bin/t", "home/", "home/agent/", "home/agent/new/", "home/agent/f"}, to: "/", owner: "0:0"},
				copyStep{files: []string{"a"}, to: "/usr/lib/x", owner: "0:0"},
				copyStep{files: []string{"f"}, file: "f", to: "/lib/x", owner: "7:7"})
			require.NoError(t, err)
			require.Subset(t, files, map[string]string{
				"/home/agent": "drwxr-x--- 1000:1000", "/home/agent/new": "drwxr-xr-x 0:0", "/home/agent/f": "-rw-r--r-- 0:0 3",
				"/bin": "Lrwxrwxrwx 0:0 usr/bin", "/usr/bin/t": "-rw-r--r-- 0:0 2",
				"/usr/lib/x": "drwxr-xr-x 0:0", "/usr/lib/x/a": "-rw-r--r-- 0:0 4", "/usr/lib/x/f": "-rw-r--r-- 7:7 5",
			})
		}
		for message, step := range map[string]copyStep{
			"/home/agent is a directory in the image, and a file":   {files: []string{"agent"}, to: "/home"},
			"/usr/lib is a directory in the image, and a file":      {files: []string{"lib"}, file: "lib", to: "/usr"},
			"/etc/passwd is a file in the image, or a link":         {files: []string{"passwd/"}, to: "/etc"},
			"/gone is a file in the image, or a link to no":         {files: []string{"gone/"}, to: "/"},
			"/etc/passwd is a file in the image, and a directory":   {files: []string{"a"}, to: "/etc/passwd"},
			"/etc/passwd is a file in the image, and /etc/passwd/a": {files: []string{"a"}, file: "a", to: "/etc/passwd/a"},
			"the links in /loop lead in a circle":                   {files: []string{"a"}, to: "/loop"},
		} {
			_, _, err := copied(t, build, true, false, usrMerged, step)
			require.ErrorContains(t, err, message)
		}
	})
}

func TestALayerKeepsTheLinksAndDirectoriesOfTheBase(t *testing.T) {
	onBuildKit(t, func(build buildFunc) {
		size, files := 0, map[string]string{}
		c := &converter{job: &Job{Recipe: &recipe.Recipe{}}, build: build, canMerge: true, base: stateOf(&size, "data/", "data/kept", "opt->data", "usr/=50,775")}
		root, err := c.image(t.Context(), []recipe.Step{
			{Layer: &recipe.Source{Texts: []recipe.Text{{Path: "opt/msb/a", Mode: 0o644}, {Path: "usr/a", Mode: 0o644}}}},
			{Layer: &recipe.Source{Texts: []recipe.Text{{Path: "opt/msb/b", Mode: 0o644}}}},
		})
		require.NoError(t, err)
		require.NoError(t, describe(t, c.files(root), "/", files))
		require.Subset(t, files, map[string]string{
			"/opt": "Lrwxrwxrwx 0:0 data", "/data/kept": "-rw-r--r-- 0:0 1", "/usr": "drwxrwxr-x 50:50",
			"/data/msb/a": "-rw-r--r-- 0:0 0", "/data/msb/b": "-rw-r--r-- 0:0 0", "/usr/a": "-rw-r--r-- 0:0 0",
		})
	})
}

func TestWhichCopiesAreBuiltSideBySide(t *testing.T) {
	onBuildKit(t, func(build buildFunc) {
		for _, c := range []struct {
			first, second, owner string
			apart                int
		}{
			{"/app/a", "/app/ab", "0:0", 1}, {"/app/a", "/srv/b", "1:1", 1}, {"/usr/bin/a", "/usr/lib", "1:1", 1}, {"/etc", "/etc/b", "0:0", 1},
			{"/app/a", "/app/b", "1:1", 0}, {"/app", "/app/c", "0:0", 0}, {"/app/a", "/app/", "0:0", 0}, {"/usr/lib/x", "/lib/x/y", "0:0", 0},
		} {
			_, apart, err := copied(t, build, true, false, usrMerged, copyStep{files: []string{"f"}, to: c.first, owner: "0:0"}, copyStep{files: []string{"g"}, to: c.second, owner: c.owner})
			require.NoError(t, err)
			require.Equal(t, c.apart, apart, c)
		}
	})
}

func TestAnOwnersNameIsLookedUpAfterTheCopiesBeforeIt(t *testing.T) {
	onBuildKit(t, func(build buildFunc) {
		size := 0
		a := &assembly{converter: &converter{job: &Job{Recipe: &recipe.Recipe{}}, supply: plainSupply{}, build: build, canMerge: true}, state: stateOf(&size, usrMerged...)}
		users := llb.Scratch().File(llb.Mkfile("passwd", 0o644, []byte("app:x:42:42::/:/bin/sh\n")))
		require.NoError(t, a.addCopy(t.Context(), recipe.Step{Copy: &recipe.Copy{To: "/etc", Owner: "0:0"}}, a.files(users), "", true))
		require.NoError(t, a.addCopy(t.Context(), recipe.Step{Copy: &recipe.Copy{To: "/app", Owner: "app:7"}}, a.files(stateOf(&size, "f")), "", false))
		app, err := a.files(a.state).lstat(t.Context(), "/app")
		require.NoError(t, err)
		require.Equal(t, "42:7", ownerOf(app))
	})
}

// randomCopies draws on few names, so that the copies often meet each other and the root's links.
func randomCopies(seed uint64) (root []string, steps []copyStep) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	somewhere := func(names ...string) string {
		parts := []string{pick(names...), pick(names...), pick(names...)}
		return path.Join(parts[:1+random.IntN(3)]...)
	}
	var tree func(dir string, depth int, attributes ...string) []string
	tree = func(dir string, depth int, attributes ...string) (entries []string) {
		for _, name := range []string{"a", "b", "c"} {
			switch kind := random.IntN(12); {
			case kind < 5 && depth > 0:
				entries = append(append(entries, dir+name+"/"+pick(attributes...)), tree(dir+name+"/", depth-1, attributes...)...)
			case kind == 5:
				entries = append(entries, dir+name+"->"+pick("", "/", "../")+pick("a", "b", "c", somewhere("a", "b", "c")))
			case kind == 6:
				entries = append(entries, dir+pick(name, "f"+name, "f"+name))
			case kind == 7:
				entries = append(entries, dir+"g"+name)
			}
		}
		return entries
	}
	root = append(tree("", 3, "", "", "=1,755", "=0,700"), "d/", "d/a/=1,750", "l->d", "m->/d/a")
	for range 2 + random.IntN(3) {
		step := copyStep{to: pick("/", "/d/", "/l/", "/m/") + pick("", "a", somewhere("a", "b", "c")), owner: pick("0:0", "0:0", "1:1")}
		if step.files = tree("", 2, ""); random.IntN(3) == 0 {
			step.file = pick("a", "f")
			step.files, step.to = []string{step.file}, strings.Replace(step.to+pick("", "/"), "//", "/", 1)
		}
		steps = append(steps, step)
	}
	return root, steps
}

// compareOrders returns how many copies were built side by side, or -1 if the steps are refused.
func compareOrders(t *testing.T, build buildFunc, seed uint64) int {
	root, steps := randomCopies(seed)
	about := fmt.Sprintf("seed %d: %q, then %+v", seed, root, steps)
	inOrder, _, refusal := copied(t, build, false, true, root, steps...)
	sideBySide, apart, err := copied(t, build, true, false, root, steps...)
	withoutMerge, _, classicErr := copied(t, build, false, false, root, steps...)
	if refusal != nil {
		require.Error(t, err, about)
		require.Error(t, classicErr, about)
		return -1
	}
	require.NoError(t, errors.Join(err, classicErr), about)
	require.Equal(t, inOrder, sideBySide, about)
	require.Equal(t, inOrder, withoutMerge, about)

	before, _, err := copied(t, build, false, true, root)
	require.NoError(t, err)
	for name, was := range before {
		if was[0] == 'd' {
			require.Equal(t, was, sideBySide[name], "%s keeps its owner and mode in %s", name, about)
		}
	}
	return apart
}

func TestSideBySideGivesWhatInOrderGives(t *testing.T) {
	if testing.Short() {
		t.Skip("needs root, to give files their owners")
	}
	compare := func(t *testing.T, cases int, builder func() buildFunc) {
		built, apart := 0, 0
		for seed := range uint64(cases) {
			if n := compareOrders(t, builder(), seed); n >= 0 {
				built, apart = built+1, apart+min(n, 1)
			}
		}
		t.Logf("%d cases: %d were built, %d of them with copies side by side", cases, built, apart)
		require.Greater(t, built, cases/4)
		require.Greater(t, apart, built/3)
	}
	t.Run("in this process", func(t *testing.T) {
		dir := testenv.Dir(t)
		compare(t, testenv.Rounds(150, 10_000), func() buildFunc {
			require.NoError(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)))
			return newEngine(dir).build
		})
	})
	t.Run("on BuildKit", func(t *testing.T) {
		onBuildKit(t, func(build buildFunc) { compare(t, testenv.Rounds(12, 200), func() buildFunc { return build }) })
	})
}
