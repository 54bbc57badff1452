package dockerfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	continuity "github.com/containerd/continuity/fs"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tonistiigi/fsutil"
	copyfs "github.com/tonistiigi/fsutil/copy"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// project is a context and a Dockerfile. Each file holds its own path, which shows where a copy came from.
type project struct {
	entries            []string
	ignore, dockerfile string
}

func randomProject(seed uint64) (p project) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var paths, links []string
	var fill func(dir string, depth int)
	fill = func(dir string, depth int) {
		for _, name := range []string{"a", "b", "c.x", "[a]"} {
			switch kind := random.IntN(10); {
			case name == "[a]" && random.IntN(3) > 0:
				continue
			case kind < 4 && depth > 0:
				p.entries = append(p.entries, dir+name+"/")
				fill(dir+name+"/", depth-1)
			case kind < 6:
				links = append(links, dir+name)
			case kind < 9:
				p.entries = append(p.entries, dir+name)
			default:
				continue
			}
			paths = append(paths, dir+name)
		}
	}
	fill("", 2)
	paths = append(paths, ".", "absent")
	for _, link := range links {
		up := strings.Repeat("../", strings.Count(link, "/"))
		p.entries = append(p.entries, link+"->"+pick(up, up, up+"../../", "/", "")+pick(paths...))
	}
	pattern := func(wildcards ...string) string {
		parts := strings.Split(path.Join(pick(paths...), pick("", "", "", "", "a", "b")), "/")
		if i := random.IntN(2 * len(parts)); i < len(parts) {
			parts[i] = pick(wildcards...)
		}
		return strings.Join(parts, "/")
	}
	for i := range random.IntN(4) {
		p.ignore += []string{"", pick("", "!", "!")}[min(i, 1)] + pattern("*", "**", "*.x", "?") + pick("", "", "", "/**") + "\n"
	}
	p.dockerfile = "FROM scratch\n"
	for i := range 1 + random.IntN(2) {
		flags := pick("", "", "", "", "--parents", "--exclude="+pattern("*", "**"), "--parents --exclude="+pattern("**"), "--exclude=* --exclude=!"+pattern("*"))
		p.dockerfile += fmt.Sprintf("COPY %s ./%s /%d/\n", flags, pattern("*", "*", "**", "*.x", "[ab]"), i)
	}
	return p
}

func (p project) write(t *testing.T, dir string) {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	for _, entry := range p.entries {
		link, target, isLink := strings.Cut(entry, "->")
		switch {
		case isLink:
			require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
		case strings.HasSuffix(entry, "/"):
			require.NoError(t, os.Mkdir(filepath.Join(dir, entry), 0o755))
		default:
			require.NoError(t, os.WriteFile(filepath.Join(dir, entry), []byte(entry), 0o644))
		}
	}
	testenv.WriteFiles(t, filepath.Dir(dir), map[string]string{"Dockerfile": p.dockerfile, "Dockerfile.dockerignore": p.ignore})
}

// hashed is the tree that we would send.
func (p project) hashed(t *testing.T, hasher *hash.Hasher, dir string) (*hash.Tree, error) {
	base, err := Read(t.Context(), File{Name: "Dockerfile", Text: []byte(p.dockerfile), Platform: "linux/amd64"}, nil)
	require.NoError(t, err)
	from, err := hash.OpenContext(dir, filepath.Join(filepath.Dir(dir), "Dockerfile"))
	require.NoError(t, err)
	trees, err := hasher.Select(t.Context(), from, []*recipe.Selection{base.Files})
	return trees[base.Files], err
}

// frontendOf is what BuildKit's own frontend makes of a Dockerfile: the paths that it asks the client for, and its copies.
func frontendOf(t *testing.T, dockerfile string) (asked []string, copies []*pb.FileActionCopy) {
	result, err := dockerfile2llb.Dockerfile2LLB(t.Context(), []byte(dockerfile), dockerfile2llb.ConvertOpt{})
	require.NoError(t, err)
	definition, err := result.State.Marshal(t.Context())
	require.NoError(t, err)
	for _, data := range definition.Def {
		var op pb.Op
		require.NoError(t, op.UnmarshalVT(data))
		if paths := op.GetSource().GetAttrs()[pb.AttrFollowPaths]; paths != "" {
			require.NoError(t, json.Unmarshal([]byte(paths), &asked))
		}
		for _, action := range op.GetFile().GetActions() {
			copies = append(copies, action.GetCopy())
		}
	}
	return asked, copies
}

// send writes into to what BuildKit's own client would send of dir.
func send(ctx context.Context, dir, to string, filter fsutil.FilterOpt) error {
	return errors.Join(os.Mkdir(to, 0o755), fsutil.Walk(ctx, dir, &filter, func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return os.Mkdir(filepath.Join(to, name), 0o755)
		}
		return os.Link(filepath.Join(dir, name), filepath.Join(to, name))
	}))
}

// outcome has each entry that a copy makes. It is nil for a copy that fails.
type outcome map[string]string

// carryOut copies with BuildKit's own library. Each match goes apart from the others, so that none hides one.
func carryOut(t *testing.T, from, to string, asked *pb.FileActionCopy) outcome {
	defer os.RemoveAll(to)
	require.NoError(t, os.Mkdir(to, 0o755))
	matches, err := copyfs.ResolveWildcards(from, asked.Src, true)
	for _, match := range matches {
		err = errors.Join(err, copyfs.Copy(t.Context(), from, match, to, "/"+strings.ReplaceAll(path.Join("/", match), "/", "_")+"/", copyfs.WithCopyInfo(copyfs.CopyInfo{
			CopyDirContents: true, FollowLinks: true, IncludePatterns: asked.IncludePatterns, ExcludePatterns: asked.ExcludePatterns,
		})))
	}
	if err != nil {
		return nil
	}
	copied := outcomeOf(t, to)
	if asked.Src == "/" && len(asked.IncludePatterns)+len(asked.ExcludePatterns) > 0 {
		// The cache key of such a copy follows the links at the top.
		for name, what := range copied {
			if path.Dir(name) == "_" && strings.HasPrefix(what, "->") && !leadsSomewhere(from, path.Base(name)) {
				return nil
			}
		}
	}
	return copied
}

func leadsSomewhere(context, link string) bool {
	target, err := securejoin.SecureJoin(context, link)
	if err == nil {
		_, err = os.Lstat(target)
	}
	return err == nil
}

func outcomeOf(t *testing.T, dir string) outcome {
	found := outcome{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = "->" + target
		} else if data, _ := os.ReadFile(filepath.Join(dir, name)); entry != nil {
			found[name] = string(data)
		}
		return err
	}))
	return found
}

func same(a, b outcome) bool { return (a == nil) == (b == nil) && maps.Equal(a, b) }

var misreadChain = regexp.MustCompile(`"(.*)" leads to "(.*)", but BuildKit misreads its chain of links and would copy "(.*)"`)

// isMisreadChain tells the one refusal that BuildKit does not share, and checks that its library does go astray there.
func isMisreadChain(t *testing.T, context string, refusal error) bool {
	found := misreadChain.FindStringSubmatch(refusal.Error())
	if found == nil {
		return false
	}
	if copied, err := continuity.RootPath(context, "/"+found[1]); err == nil {
		require.NotEqual(t, filepath.Join(context, found[2]), copied, refusal)
	}
	return true
}

func TestAChainOfLinksThatBuildKitMisreadsIsRefused(t *testing.T) {
	for target, refused := range map[string]bool{"../x": true, "/deep/x": false} {
		p := project{entries: []string{"x", "deep/", "deep/x", "deep/dir/", "deep/dir/l->" + target, "two->deep/dir", "one->two"}, dockerfile: "FROM scratch\nCOPY one/l /"}
		dir := t.TempDir() + "/context"
		p.write(t, dir)
		_, err := p.hashed(t, hash.NewHasher(t.TempDir()), dir)
		require.Equal(t, refused, err != nil && isMisreadChain(t, dir, err), err)
		require.Equal(t, refused, err != nil, err)
	}
}

func TestALinkThatAFilteredCopyTakesLeadsSomewhere(t *testing.T) {
	for _, instruction := range []string{"COPY --parents *.x /", "COPY --exclude=real . /"} {
		p := project{entries: []string{"real/", "real/dir/", "real/dir/unread", "link.x->real/dir"}, dockerfile: "FROM scratch\n" + instruction}
		dir := t.TempDir() + "/context"
		p.write(t, dir)
		tree, err := p.hashed(t, hash.NewHasher(t.TempDir()), dir)
		require.NoError(t, err)
		sent := t.TempDir()
		require.NoError(t, tree.CopyTo(sent))
		require.Equal(t, outcome{".": "", "real": "", "real/dir": "", "link.x": "->real/dir"}, outcomeOf(t, sent), instruction)
	}
}

// compareWithLibraries reports whether we accept the project.
//
// BuildKit's client at times sends too little, as for `COPY */link /`, and its result then depends on
// whether another instruction reads the whole context. Either of the two results is BuildKit's.
func compareWithLibraries(t *testing.T, hasher *hash.Hasher, dir string, seed uint64) bool {
	p, in := randomProject(seed), func(name string) string { return filepath.Join(dir, name) }
	about := fmt.Sprintf("seed %d: %q, ignoring %q\n%s", seed, p.entries, p.ignore, p.dockerfile)
	p.write(t, in("context"))
	asked, copies := frontendOf(t, p.dockerfile)
	ignored, err := ignorefile.ReadAll(strings.NewReader(p.ignore))
	require.NoError(t, err)
	require.NoError(t, send(t.Context(), in("context"), in("whole"), fsutil.FilterOpt{ExcludePatterns: ignored}))
	unsent := send(t.Context(), in("context"), in("asked"), fsutil.FilterOpt{ExcludePatterns: ignored, FollowPaths: asked})
	onEach := func(from string) (outcomes []outcome) {
		for _, asked := range copies {
			outcomes = append(outcomes, carryOut(t, in(from), in("out"), asked))
		}
		return outcomes
	}
	ofWhole, ofAsked := onEach("whole"), onEach("asked")
	if unsent != nil {
		clear(ofAsked)
	}

	tree, err := p.hashed(t, hasher, in("context"))
	if err != nil && isMisreadChain(t, in("context"), err) {
		t.Logf("seed %d: %v", seed, err)
		return false
	}
	if err != nil {
		require.True(t, slices.ContainsFunc(slices.Concat(ofWhole, ofAsked), func(o outcome) bool { return o == nil }), "we alone refuse (%v) %s", err, about)
		return false
	}
	require.NoError(t, errors.Join(os.Mkdir(in("ours"), 0o755), tree.CopyTo(in("ours"))), about)
	ours, used := onEach("ours"), map[string]bool{}
	for i := range ours {
		require.True(t, same(ours[i], ofWhole[i]) || same(ours[i], ofAsked[i]), "copy %d gives %v, and BuildKit %v or %v in %s", i, ours[i], ofAsked[i], ofWhole[i], about)
		if ours[i] == nil {
			return false
		}
		for _, from := range ours[i] {
			used[from] = true
		}
	}
	for _, entry := range tree.Entries {
		if !entry.Mode.IsDir() && !used[entry.Path] {
			name := filepath.Join(in("ours"), entry.Path)
			require.NoError(t, os.Rename(name, in("aside")))
			require.False(t, slices.EqualFunc(ours, onEach("ours"), same), "%s is hashed and makes no difference in %s", entry.Path, about)
			require.NoError(t, os.Rename(in("aside"), name))
		}
	}
	return true
}

func TestWeHashWhatBuildKitsLibrariesUse(t *testing.T) {
	testenv.NotInShort(t)
	hasher, dir, cases, accepted := hash.NewHasher(t.TempDir()), filepath.Join(t.TempDir(), "case"), testenv.Rounds(300, 10_000), 0
	for seed := range uint64(cases) {
		require.NoError(t, os.RemoveAll(dir))
		if compareWithLibraries(t, hasher, dir, seed) {
			accepted++
		}
	}
	t.Logf("%d cases, %d of them accepted", cases, accepted)
	require.Greater(t, accepted, cases/3)
	require.Less(t, accepted, cases*9/10)
}

func TestBuildKitBuildsTheSameOfWhatWeHashed(t *testing.T) {
	daemon, err := client.New(t.Context(), testenv.BuildKit(t))
	require.NoError(t, err)
	defer daemon.Close()
	build := func(context, beside string) outcome {
		out := t.TempDir()
		contextFS, contextErr := fsutil.NewFS(context)
		besideFS, besideErr := fsutil.NewFS(beside)
		require.NoError(t, errors.Join(contextErr, besideErr))
		if _, err := daemon.Solve(t.Context(), nil, client.SolveOpt{
			Frontend: "dockerfile.v0", FrontendAttrs: map[string]string{"no-cache": ""}, SharedKey: context,
			LocalMounts: map[string]fsutil.FS{"context": contextFS, "dockerfile": besideFS}, Exports: []client.ExportEntry{{Type: client.ExporterLocal, OutputDir: out}},
		}, nil); err != nil {
			return nil
		}
		return outcomeOf(t, out)
	}
	hasher, cases, built := hash.NewHasher(t.TempDir()), testenv.Rounds(20, 500), 0
	for seed := range uint64(cases) {
		p, dir, sent, whole := randomProject(seed), t.TempDir(), t.TempDir(), t.TempDir()
		about := fmt.Sprintf("seed %d: %q, ignoring %q\n%s", seed, p.entries, p.ignore, p.dockerfile)
		p.write(t, dir+"/context")
		theirs := build(dir+"/context", dir)
		// A stage that copies everything has the client send everything, as we do of what we hashed.
		everything := "FROM scratch AS everything\nCOPY . /\n" + p.dockerfile + "COPY --from=everything /nothin[g] /\n"
		testenv.WriteFiles(t, whole, map[string]string{"Dockerfile": everything, "Dockerfile.dockerignore": p.ignore})
		var ours outcome
		tree, err := p.hashed(t, hasher, dir+"/context")
		if err != nil && isMisreadChain(t, dir+"/context", err) {
			continue
		}
		if err == nil {
			testenv.WriteFiles(t, sent, map[string]string{"Dockerfile": everything})
			require.NoError(t, errors.Join(os.Mkdir(sent+"/context", 0o755), tree.CopyTo(sent+"/context")))
			ours = build(sent+"/context", sent)
		}
		assert.True(t, same(ours, theirs) || same(ours, build(dir+"/context", whole)), "we get %v, and BuildKit %v in %s", ours, theirs, about)
		if ours != nil {
			built++
		}
	}
	t.Logf("%d cases, %d of them built", cases, built)
	require.Greater(t, built, cases/4)
}
