package dockerfile

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func read(t *testing.T, text string, options spec.Dockerfile) *Base {
	t.Helper()
	base, err := Read(t.Context(), File{Name: "Dockerfile", Text: []byte(text), Options: options, Platform: "linux/arm64"},
		func(_ context.Context, reference, _ string) (digest.Digest, []byte, error) {
			config := `{"Env": ["INHERITED=docs"]}`
			if strings.Contains(reference, "onbuild") {
				config = `{"OnBuild": ["COPY a.json /"]}`
			}
			return digest.FromString(reference), []byte(`{"os": "linux", "architecture": "arm64", "rootfs": {"type": "layers", "diff_ids": ["` +
				digest.FromString("").String() + `"]}, "config": ` + config + `}`), nil
		})
	require.NoError(t, err)
	return base
}

func TestWhichCachesHoldOutputs(t *testing.T) {
	for target, want := range map[string]bool{
		"target": true, "/app/target/": true, "/app/target/release": true, "/tmp/cargo-target": true, "build": true, "cmake-build-debug": true,
		"/root/.cache/go-build": false, "/build/.cache/pip": false, "/usr/local/cargo/registry": false, "/var/cache/apt": false,
	} {
		require.Equal(t, want, read(t, "FROM base:1\nWORKDIR /app\nRUN --mount=type=cache,target="+target+" make", spec.Dockerfile{}).CachesOutputs, target)
	}
}

func TestExactlyTheFilesThatAreReadAreSelected(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"a.json": "", "b.json": "", "arm64.bin": "", "docs/guide.md": "", "docs/draft.tmp": "", "docs/ignored": "",
		"pkg/x/package.json": "", "pkg/x/index.js": "", "pkg/y/package.json": "", ".git/HEAD": "", ".dockerignore": "docs/ignored",
	})
	require.NoError(t, os.Symlink("pkg/x", filepath.Join(dir, "link")))
	from, err := hash.OpenContext(dir, "")
	require.NoError(t, err)
	for instructions, want := range map[string]string{
		"RUN make":                                      "",
		"COPY <<EOF /text\nEOF":                         "",
		"COPY --from=other:1 a.json /":                  "",
		"ADD https://r.test/a.json /":                   "",
		"COPY a.json /\nFROM base:1":                    "",
		"COPY a.json ./b.json /":                        "a.json b.json",
		"ADD /*.json optional.loc[k] /":                 "a.json b.json",
		"COPY $INHERITED /":                             "docs/draft.tmp docs/guide.md",
		"ARG TARGETARCH\nCOPY $TARGETARCH.bin /":        "arm64.bin",
		"COPY --exclude=*.tmp docs /":                   "docs/guide.md",
		"COPY --parents pkg/*/package.json /":           "pkg/x/package.json pkg/y/package.json",
		"COPY --link pkg/*/package.json /":              "pkg/x/package.json pkg/y/package.json",
		"COPY link/index.js /":                          "link pkg/x/index.js",
		"COPY .git /":                                   ".git/HEAD",
		"COPY .* /":                                     ".dockerignore",
		"RUN --mount=source=pkg/y,target=/y make":       "pkg/y/package.json",
		"RUN --mount=type=cache,target=/a.json make":    "",
		"FROM onbuild:1":                                "a.json",
		"COPY a.json /\nFROM base:1\nCOPY --from=0 . /": "a.json",
		"RUN --mount=target=/all make\nCOPY link /": ".dockerignore a.json arm64.bin b.json docs/draft.tmp docs/guide.md link " +
			"pkg/x/index.js pkg/x/package.json pkg/y/package.json",
	} {
		var files []string
		if selection := read(t, "FROM base:1\n"+instructions, spec.Dockerfile{}).Files; selection != nil {
			trees, err := hash.NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{selection})
			require.NoError(t, err, instructions)
			files = slices.Sorted(maps.Keys(trees[selection].FileSums()))
			require.NoError(t, trees[selection].CopyTo(t.TempDir()), "each entry follows its directory")
		}
		require.Equal(t, want, strings.Join(files, " "), instructions)
	}
}

func TestALinkLeadsNoHigherThanTheContext(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"x": "", "y": "", "a/context/x": ""})
	from, err := hash.OpenContext(filepath.Join(dir, "a/context"), "")
	require.NoError(t, err)
	for target, want := range map[string]string{"../../x": "l x", "/x": "l x", "../../y": "", filepath.Join(from.Dir(), "x"): ""} {
		link := filepath.Join(from.Dir(), "l")
		require.NoError(t, os.Symlink(target, link))
		selection := read(t, "FROM scratch\nCOPY l /out", spec.Dockerfile{}).Files
		trees, err := hash.NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{selection})
		if want == "" {
			require.ErrorContains(t, err, `the link "l", which BuildKit follows as if the context were the root`)
		} else {
			require.NoError(t, err)
			require.Equal(t, strings.Fields(want), slices.Sorted(maps.Keys(trees[selection].FileSums())))
		}
		require.NoError(t, os.Remove(link))
	}
}

func TestAnInstructionMayNotMakeAWhiteout(t *testing.T) {
	for _, instruction := range []string{"COPY a /etc/.wh.passwd", "WORKDIR /.wh.usr", "COPY <<.wh.passwd /etc/\n.wh.passwd"} {
		_, err := Read(t.Context(), File{Name: "Dockerfile", Text: []byte("FROM scratch\n" + instruction), Platform: "linux/arm64"}, nil)
		require.ErrorContains(t, err, "an order to delete a file", instruction)
	}
}

func TestTheDigestChangesWithWhatIsBuilt(t *testing.T) {
	const text = "FROM base:1 AS first\nARG USED=1\nCOPY --link a /\nRUN make\nFROM first\nENV A=a\n"
	digestOf := func(text string, options spec.Dockerfile) digest.Digest { return read(t, text, options).Digest }
	original := digestOf(text, spec.Dockerfile{})
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, same := range []string{text, "# A comment.\n" + text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), utf16, "FROM unused:1\n" + text, text + "CMD [\"x\"]"} {
		require.Equal(t, original, digestOf(same, spec.Dockerfile{Args: map[string]string{"UNUSED": "1"}}), same)
	}
	seen := map[digest.Digest]bool{original: true}
	for _, other := range []digest.Digest{
		digestOf(strings.Replace(text, "base:1", "base:2", 1), spec.Dockerfile{}),
		digestOf(strings.Replace(text, "make", "make all", 1), spec.Dockerfile{}),
		digestOf(strings.Replace(text, "A=a", "A=b", 1), spec.Dockerfile{}),
		digestOf(text+"LABEL a=b", spec.Dockerfile{}),
		digestOf(text, spec.Dockerfile{Target: "first"}),
		digestOf(text, spec.Dockerfile{Args: map[string]string{"USED": "2"}}),
	} {
		require.False(t, seen[other])
		seen[other] = true
	}
}

func TestPin(t *testing.T) {
	const text = "from --platform=$P base:1 AS build\r\nCOPY --from=r.test/tool /a /\r\nRUN --mount=from=base:1,target=/b echo base:1\r\nFROM build"
	tags := read(t, strings.Replace(text, "$P", "arm64", 1), spec.Dockerfile{}).Tags
	require.Len(t, tags, 2)
	base, tool := "base:1@"+tags["docker.io/library/base:1"].String(), "r.test/tool:latest@"+tags["r.test/tool:latest"].String()
	pinned := Pin([]byte(text), tags)
	require.Equal(t, "from --platform=$P "+base+" AS build\r\nCOPY --from="+tool+" /a /\r\nRUN --mount=from="+base+",target=/b echo base:1\r\nFROM build", string(pinned))
	require.Equal(t, strings.Replace(text, "r.test/tool", "r.test/tool:latest", 1), string(Unpin(pinned)))
	untagged := "FROM r.test/tool@" + tags["r.test/tool:latest"].String()
	require.Equal(t, untagged, string(Pin(Unpin([]byte(untagged)), tags)), "a digest with no tag cannot be renewed")
}

func TestPinLeavesAStageThatHasAnImagesName(t *testing.T) {
	const rest = " AS node\nFROM node\nCOPY --from=node /out /\n"
	tags := read(t, "FROM node"+rest, spec.Dockerfile{}).Tags
	require.Equal(t, "FROM node:latest@"+tags["docker.io/library/node:latest"].String()+rest, string(Pin([]byte("FROM node"+rest), tags)))
}
