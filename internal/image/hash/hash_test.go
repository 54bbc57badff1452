package hash

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func newContext(t *testing.T, files map[string]string) *Context {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, files)
	from, err := OpenContext(dir, "")
	require.NoError(t, err)
	return from
}

func selected(t *testing.T, from *Context, selection recipe.Selection) (string, error) {
	trees, err := NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{&selection})
	if err != nil {
		return "", err
	}
	var paths []string
	for _, entry := range trees[&selection].Entries {
		paths = append(paths, entry.Path)
	}
	return strings.Join(paths, " "), nil
}

func TestIgnoreFiles(t *testing.T) {
	for ignore, want := range map[string]string{
		"":                                     "a.py d d/keep d/keep/x d/y p p/__pycache__ p/__pycache__/c",
		"d\n!d/keep\np":                        "a.py d d/keep d/keep/x",
		"**/__pycache__/**\n/d/":               "a.py p",
		"d/**\n!d/keep\np":                     "a.py d d/keep d/keep/x",
		"*\n!**/x":                             "d d/keep d/keep/x",
		"# a.py\n  d  \r\np\r\n":               "a.py",
		"\xff\xfed\x00\r\x00\n\x00p\x00\n\x00": "a.py",
	} {
		from := newContext(t, map[string]string{".dockerignore": ignore, "a.py": "", "d/keep/x": "", "d/y": "", "p/__pycache__/c": ""})
		got, err := selected(t, from, recipe.Selection{Path: ".", Exclude: []string{".dockerignore"}})
		require.NoError(t, err)
		require.Equal(t, want, got, "%q", ignore)
	}
}

func TestSelections(t *testing.T) {
	from := newContext(t, map[string]string{
		".dockerignore": "hidden", "hidden/x": "", "src/a.go": "", "src/b.txt": "", "src/sub/a.go": "", "src/.git/HEAD": "",
		"src/prod.tfvars": "", "src/state": `{"version": 4, "terraform_version": "1.11.4"}`, "other/a.go": "",
	})
	require.NoError(t, unix.Mkfifo(from.dir+"/src/pipe", 0o600))
	require.NoError(t, os.Symlink("src/sub", from.dir+"/inside"))
	require.NoError(t, os.Symlink("hidden/x", from.dir+"/sneaky"))
	require.NoError(t, os.Symlink(t.TempDir(), from.dir+"/outside"))
	for _, c := range []struct {
		path    string
		exclude []string
		want    string
	}{
		{"src", nil, "a.go b.txt sub sub/a.go"},
		{"src", []string{"**", "!**/*.go"}, "a.go sub sub/a.go"},
		{"src", []string{"sub", "!.git"}, ".git .git/HEAD a.go b.txt"},
		{"src/*", []string{"*.txt"}, "a.go sub sub/a.go"},
		{"inside", nil, "a.go"},
	} {
		got, err := selected(t, from, recipe.Selection{Path: c.path, Exclude: c.exclude})
		require.NoError(t, err)
		require.Equal(t, c.want, got, c)
	}
	for path, want := range map[string]string{
		"hidden/x": "add the line !hidden/x", "sneaky": "is left out by", "outside": "leads out of the context", "src/pipe": "a socket, a pipe or a device",
		"src/prod.tfvars": "add the line !src/prod.tfvars", "src/state": "never reach an image", "*.rs": "matches no file", "*/a.go": "would land on one name",
	} {
		_, err := selected(t, from, recipe.Selection{Path: path})
		require.ErrorContains(t, err, want, path)
	}
}

// settle waits until a file that was just written may be cached.
func settle(t *testing.T, path string) {
	require.Eventually(t, func() bool {
		info, err := lstat(path)
		return err == nil && info.key.settledBy(time.Now())
	}, time.Minute, 10*time.Millisecond)
}

func TestTheStatCacheIsNeverStale(t *testing.T) {
	from, cache := newContext(t, map[string]string{"file": "one"}), t.TempDir()
	file := from.dir + "/file"
	hash := func(cache string) string {
		sum, err := NewHasher(cache).Paths(t.Context(), from, []string{"."}, nil)
		require.NoError(t, err)
		return sum.Digest
	}
	settle(t, file)
	before := hash(cache)
	require.Equal(t, 1, NewHasher(cache).statCache(from.dir).saved.Load().len())

	info, err := os.Stat(file)
	require.NoError(t, err)
	for _, text := range []string{"two", "six", "ten"} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
		require.NoError(t, os.Chtimes(file, info.ModTime(), info.ModTime()))
		after := hash(cache)
		require.NotEqual(t, before, after)
		require.Equal(t, hash(t.TempDir()), after)
		before = after
	}

	settle(t, file)
	hash(cache)
	path := NewHasher(cache).statCache(from.dir).path
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for i := 0; i < len(whole); i += 7 {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			require.Equal(t, before, hash(cache))
		}
	}
}

func TestALargeFileInSeveralImagesIsReadOnce(t *testing.T) {
	from := newContext(t, map[string]string{"model": ""})
	require.NoError(t, os.Truncate(from.dir+"/model", 300<<20))
	settle(t, from.dir+"/model")
	var log bytes.Buffer
	ctx := hclog.WithContext(t.Context(), hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Debug}))
	cache := t.TempDir()
	for range 2 { // a plan, then its apply in another process
		hasher := NewHasher(cache)
		var images sync.WaitGroup
		for range 5 {
			images.Go(func() {
				_, err := hasher.Paths(ctx, from, []string{"model"}, nil)
				assert.NoError(t, err)
			})
		}
		images.Wait()
	}
	require.Equal(t, 1, strings.Count(log.String(), "hashing a large file"))
}

type hashed struct {
	sum    string
	inputs Inputs
}

func hashSpec(t *testing.T, from *Context, text string) hashed {
	image, doc := spec.Parse("spec.yaml", strings.NewReader(text))
	require.Empty(t, doc.Problems)
	r := recipe.New(image)
	trees, err := NewHasher(t.TempDir()).Select(t.Context(), from, r.Selections())
	require.NoError(t, err)
	return hashed{Sum(r, "sha256:0", trees), NewInputs(image, "sha256:0", r.Selections(), trees)}
}

func TestWhatChangesTheHashAndWhy(t *testing.T) {
	from := newContext(t, map[string]string{"src/a": "", "src/b": ""})
	const steps = "steps: [{run: one}, {run: two}]"
	const ownSet = "opencode: {version: 1.0.0}\nprebake: {a: {seed_into: [.opencode], dependencies: {a: 1.0.0"
	for _, c := range [][3]string{
		{"packages: [git, jq]", "packages: [jq, git, jq]", ""},
		{"{}", "{sudo: true, workdir: /workspace/, env: {}}", ""},
		{"steps: [{copy: src, to: /x}]", "steps: [{copy: ./src/, to: /x, name: n, exclude: [absent], owner: root}]", ""},
		{"build_secrets: {a: {from_env: A}}", "build_secrets: {a: {from_env: B}}", ""},
		{ownSet + "}}}", ownSet + ", '@opencode-ai/plugin': 1.0.0}}}", ""}, // the SDK is added to such a set anyway
		{"packages: [git]", "packages: [jq]", "packages: + jq, - git"},
		{"platform: linux/amd64", "platform: arm64", "platform: linux/amd64 -> linux/arm64"},
		{"{}", "sudo: false", "sudo: true -> false"},
		{"env: {A: a, B: b}", "env: {A: c, C: c}", "env.A changed; env.B removed; env.C added"},
		{"labels: {a.b.c: d}", "labels: {a.b.c: e}", "labels.a.b.c changed"},
		{"{}", "tools: {docker: {}}", "tools.docker added"},
		{"opencode: {version: 1.0.0}", "opencode: {version: 1.0.1}", "opencode.version changed"},
		{steps, "steps: [{run: zero}, {run: one}, {run: two}]", "steps[0] added"},
		{steps, "steps: [{run: one}, {run: two, user: agent}]", "steps[1] changed"},
		{"steps: [{copy: src, to: /x}]", "steps: [{copy: src, to: /x, exclude: [b]}]", "src/b removed"},
	} {
		before, after := hashSpec(t, from, c[0]), hashSpec(t, from, c[1])
		require.Equal(t, c[2] == "", before.sum == after.sum, c)
		if c[2] != "" {
			require.Equal(t, c[2], strings.Join(NewHasher(t.TempDir()).Explain(before.inputs, after.inputs), "; "))
		}
	}
	same := hashSpec(t, from, steps).inputs
	require.Contains(t, NewHasher(t.TempDir()).Explain(same, same)[0], "the recipe changed")
}

func TestEveryScriptIsPartOfTheHash(t *testing.T) {
	image, doc := spec.Parse("spec.yaml", strings.NewReader(`
apt: {mirror: "http://a.test", sources: {a: {url: "http://a.test", suites: [a], key: k}}}
tools: {node: {version: 1.0.0}, uv: {version: 1.0.0, source: conda-forge}, docker: {}, claude: {version: 1.0.0}, pnpm: {version: 11.0.0}}
npm_global: [a@1.0.0]
opencode: {version: 1.0.0}
prebake: {a: {lockfile: go.sum}, b: {lockfile: pnpm-lock.yaml}, c: {lockfile: c/pnpm-lock.yaml}, d: {dependencies: {a: 1.0.0}}, e: {lockfile: package-lock.json},
  f: {lockfile: yarn.lock}, g: {lockfile: bun.lock}, h: {lockfile: uv.lock}, i: {lockfile: poetry.lock}, j: {lockfile: requirements.txt}, k: {lockfile: Cargo.lock}}
steps: [{download: "http://a.test/a", to: /a, unpack: true}, {run: a}]`))
	require.Empty(t, doc.Problems)
	scripts, err := filepath.Glob("../../../images/[bg]u*/*")
	require.NoError(t, err)
	require.Greater(t, len(scripts), 10)
	stores, err := filepath.Glob("../../../images/build/*/*")
	require.NoError(t, err)
	for _, script := range append(slices.DeleteFunc(scripts, func(name string) bool { return slices.Contains([]string{"dpkg", "step", "store"}, filepath.Base(name)) }), stores...) {
		content := images.Script(strings.TrimPrefix(script, "../../../images/"))
		r := recipe.New(image)
		trees := Trees{}
		for _, selection := range r.Selections() {
			trees[selection] = &Tree{}
		}
		require.Nil(t, r.Lock(emptyLock(r), nil))
		before := Sum(r, "sha256:0", trees)
		for source := range recipe.Sources(r.Steps) {
			for i := range source.Texts {
				if source.Texts[i].Content == content {
					source.Texts[i].Content += "true\n"
				}
			}
		}
		require.NotEqual(t, before, Sum(r, "sha256:0", trees), script)
	}
}

func TestNoWildcardLeadsIntoGit(t *testing.T) {
	from := newContext(t, map[string]string{".git/config": "token", "app/config": "", "app/.git/config": "token"})
	for pattern, want := range map[string]string{"*/config": "app/config", "*/*": "app/config", ".git/conf*": ".git/config", "app/**/../config": "app/config"} {
		tree, err := NewHasher(t.TempDir()).Paths(t.Context(), from, []string{pattern}, nil)
		require.NoError(t, err, pattern)
		assert.Equal(t, []string{want}, slices.Collect(maps.Keys(tree.FileSums())), pattern)
	}
	got, err := selected(t, from, recipe.Selection{Path: "*/config"})
	require.NoError(t, err)
	assert.Equal(t, "config", got)
	_, err = selected(t, from, recipe.Selection{Path: "app/*/config"})
	assert.ErrorContains(t, err, "matches no file")
}

func TestFindKnowsEveryEntry(t *testing.T) {
	from := newContext(t, map[string]string{"x/a/b": "", "x/a b": "", "x/a-b/c": "", "x/a.b": "", "x/ä": "", "x/B": "", "w/z/a": "", "y/a0": ""})
	for _, selection := range []*recipe.Selection{{Path: "."}, {Path: "*/*"}, {Path: "x/a.b"}, {InPlace: []recipe.Read{{Path: "y"}, {Path: "x/a*", Wildcards: true}}}} {
		trees, err := NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{selection})
		require.NoError(t, err)
		tree := trees[selection]
		require.NotEmpty(t, tree.Entries)
		for i, entry := range tree.Entries {
			assert.Same(t, &tree.Entries[i], tree.Find(entry.Path), entry.Path)
		}
		assert.Nil(t, tree.Find("absent"))
	}
}

// emptyLock has an entry for each need of r.
func emptyLock(r *recipe.Recipe) *lock.Platform {
	locked := &lock.Platform{Apt: map[string][]string{}, Tools: map[string][]lock.Download{}, Trees: map[string]lock.Tree{}}
	for _, need := range r.Needs() {
		locked.Apt[need.Apt], locked.Tools[need.Tool] = nil, []lock.Download{}
		if need.Tree != "" {
			locked.Trees[need.Tree] = lock.Tree{Manifest: need.Manifest(nil)}
		}
	}
	return locked
}

func TestALockIsInTheHashPieceByPiece(t *testing.T) {
	image, doc := spec.Parse("spec.yaml", strings.NewReader("packages: [jq]\ntools: {bun: {version: 1.0.0}, uv: {version: 1.0.0}}\nprebake: {a: {dependencies: {b: 1.0.0}}}"))
	require.Empty(t, doc.Problems)
	lockedWith := func(change func(*lock.Platform)) (steps map[string]string, inputs Inputs) {
		r, steps, inputs := recipe.New(image), map[string]string{}, Inputs{}
		locked := emptyLock(r)
		locked.Apt["ca-certificates sudo + jq"] = []string{"jq=1"}
		change(locked)
		require.Nil(t, r.Lock(locked, nil))
		for _, step := range r.Steps {
			steps[step.Name] = Sum(&recipe.Recipe{Steps: []recipe.Step{step}}, "", nil)
		}
		inputs.SetLock(r, locked)
		return steps, inputs
	}
	steps, inputs := lockedWith(func(*lock.Platform) {})
	for _, c := range []struct {
		step, reason string
		change       func(*lock.Platform)
	}{
		{"install packages: jq", "jq 1 -> 2", func(l *lock.Platform) {
			l.Apt["ca-certificates sudo + jq"], l.Debs = []string{"jq=2"}, map[string]lock.Deb{"jq=2": {SHA256: "2"}}
		}},
		{"install packages: jq", "the lock changed for the debs", func(l *lock.Platform) { l.Debs = map[string]lock.Deb{"jq=1": {SHA256: "2"}} }},
		{"install bun 1.0.0", "the lock changed for @oven/bun-", func(l *lock.Platform) {
			for tool := range l.Tools {
				if strings.HasPrefix(tool, "@oven/") {
					l.Tools[tool] = []lock.Download{{Address: tool, Checksum: "2"}}
				}
			}
		}},
	} {
		after, afterInputs := lockedWith(c.change)
		for name := range steps {
			require.Equal(t, name == c.step, steps[name] != after[name], "%s, for %s", name, c.reason)
		}
		reasons := ExplainAnywhere(inputs, afterInputs)
		require.Len(t, reasons, 1)
		require.Contains(t, reasons[0], c.reason)
	}
}

func TestLineEndsAreNoReasonForARebuild(t *testing.T) {
	inputs := func(text string) Inputs {
		return NewInputs(spec.Image{Steps: []spec.Step{{Run: text}, {Content: &text, To: "/a"}}, Checks: []string{text}}, "", nil, nil)
	}
	require.Equal(t, inputs("a\nb\n"), inputs("a\r\nb\r\n"))
}
