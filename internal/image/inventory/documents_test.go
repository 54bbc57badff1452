package inventory

import (
	"archive/tar"
	"bytes"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// entry is a file with its content, or a link with its target.
type entry struct {
	kind       byte
	name, text string
}

func manifestAt(name, of string) entry {
	return entry{tar.TypeReg, name, `{"name": "` + of + `", "version": "1"}`}
}

func readEntries(t *testing.T, layers ...[]entry) (*Inventory, error) {
	var made []v1.Layer
	for _, entries := range layers {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, e := range entries {
			header, content := &tar.Header{Typeflag: e.kind, Name: e.name, Linkname: e.text}, ""
			if e.kind == tar.TypeReg {
				header.Linkname, header.Size, content = "", int64(len(e.text)), e.text
			}
			require.NoError(t, archive.WriteHeader(header))
			_, err := archive.Write([]byte(content))
			require.NoError(t, err)
		}
		require.NoError(t, archive.Close())
		made = append(made, static.NewLayer(data.Bytes(), types.OCIUncompressedLayer))
	}
	return Read(t.Context(), testenv.Layout(t, testenv.Image(t, "amd64", v1.Config{}, made...)), t.TempDir())
}

func TestADocumentCountsUnderEachOfItsNames(t *testing.T) {
	in, err := readEntries(t, []entry{
		manifestAt("store/1", "hard"), {tar.TypeLink, "node_modules/hard/package.json", "store/1"},
		manifestAt("store/2", "lower"), manifestAt("store/3", "soft"), {tar.TypeSymlink, "cache", "store"},
		manifestAt("node_modules/first/package.json", "first"), {tar.TypeLink, "src/package.json", "node_modules/first/package.json"},
		{tar.TypeReg, "store/status", "Package: jq\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"}, {tar.TypeLink, "var/lib/dpkg/status", "./store/status"},
		{tar.TypeReg, "store/release", "ID=ubuntu\n"}, {tar.TypeSymlink, "etc/os-release", "/store/release"},
	}, []entry{
		{tar.TypeLink, "node_modules/lower/package.json", "store/2"}, {tar.TypeReg, "store/.wh.1", ""}, manifestAt("store/2", "rewritten"),
		{tar.TypeSymlink, "node_modules/soft/package.json", "../../cache/3"},
		{tar.TypeSymlink, "node_modules/loop/package.json", "package.json"}, {tar.TypeSymlink, "node_modules/broken/package.json", "/absent"},
		manifestAt("node_modules/again/package.json", "again"), {tar.TypeReg, "node_modules/again/.wh.package.json", ""},
	})
	require.NoError(t, err)
	var urls []string
	for _, p := range in.Packages {
		urls = append(urls, p.URL)
	}
	require.Equal(t, []string{"pkg:deb/ubuntu/jq@1?arch=all&distro=ubuntu", "pkg:npm/again@1", "pkg:npm/first@1", "pkg:npm/hard@1", "pkg:npm/lower@1", "pkg:npm/soft@1"}, urls)
}

func TestAHardLinkToNothingIsAnError(t *testing.T) {
	_, err := readEntries(t, []entry{{tar.TypeLink, "node_modules/a/package.json", "absent"}})
	require.ErrorContains(t, err, `layer 1: "/node_modules/a/package.json" is a hard link to "absent"`)
}

func TestADiffHasWhatAnImageRuns(t *testing.T) {
	var both []*Inventory
	for _, config := range []v1.Config{{Cmd: []string{"a b"}}, {Cmd: []string{"a", "b"}, Entrypoint: []string{"init"}}} {
		in, err := Read(t.Context(), testenv.Layout(t, testenv.SmallImage(t, config)), t.TempDir())
		require.NoError(t, err)
		both = append(both, in)
	}
	require.ElementsMatch(t, []string{`cmd ["a b"] -> ["a" "b"]`, `+ entrypoint ["init"]`}, Diff(both[0], both[1]).Settings)
}
