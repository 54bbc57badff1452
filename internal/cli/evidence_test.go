package cli

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// withPackage is an image that holds one npm package.
func withPackage(t *testing.T, architecture, npm string) v1.Image {
	files := map[string]string{"node_modules/" + npm + "/package.json": `{"name": "` + npm + `", "version": "1"}`}
	return testenv.Image(t, architecture, v1.Config{}, static.NewLayer(testenv.Tar(t, files), types.OCIUncompressedLayer))
}

func ociArchive(t *testing.T, entries ...mutate.IndexAddendum) string {
	dir, err := layout.Write(t.TempDir(), mutate.AppendManifests(empty.Index, entries...))
	require.NoError(t, err)
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = testenv.ReadFile(t, string(dir)+"/"+path)
		}
		return err
	}))
	return string(testenv.Tar(t, files))
}

func dockerArchive(t *testing.T, images map[string]v1.Image) string {
	tagged := map[name.Tag]v1.Image{}
	for reference, image := range images {
		tag, err := name.NewTag(reference)
		require.NoError(t, err)
		tagged[tag] = image
	}
	var data bytes.Buffer
	require.NoError(t, tarball.MultiWrite(tagged, &data))
	return data.String()
}

func gzipped(t *testing.T, content string) string {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	_, err := compressor.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())
	return data.String()
}

func TestAnArchiveGivesItsOneImageOrSaysWhyNot(t *testing.T) {
	dir := inCheckout(t)
	a, b, arm := withPackage(t, "amd64", "a"), withPackage(t, "amd64", "b"), withPackage(t, "arm64", "arm")
	on := func(architecture string, image v1.Image) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	attestation := on("unknown", b)
	attestation.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest"}
	one := ociArchive(t, mutate.IndexAddendum{Add: a})
	testenv.WriteFiles(t, dir, map[string]string{
		"one.tar": one, "one.tgz": gzipped(t, one), "cut.tar": one[:len(one)/2+100], "none.tar": ociArchive(t),
		"attested.tar":   ociArchive(t, attestation, on("amd64", a)),
		"platforms.tar":  ociArchive(t, on("arm64", arm), on("amd64", a)),
		"two.tar":        ociArchive(t, on("amd64", a), on("amd64", b)),
		"two-names.tar":  dockerArchive(t, map[string]v1.Image{"a:1": a, "a:latest": a}),
		"two-docker.tar": dockerArchive(t, map[string]v1.Image{"a:1": a, "arm:1": arm}),
	})
	for line, want := range map[string]string{
		"one.tar": "a", "one.tgz": "a", "attested.tar": "a", "two-names.tar": "a", "one.tar --platform linux/amd64": "a",
		"platforms.tar --platform linux/amd64": "a", "platforms.tar --platform linux/arm64": "arm",
	} {
		result := runLine(t, "sbom "+line)
		require.Zero(t, result.Status, "%s: %s", line, result.Stderr)
		require.Contains(t, result.Stdout, "pkg:npm/"+want+"@1", line)
	}
	for line, want := range map[string]string{
		"sbom two.tar":                        "holds 2 images",
		"diff one.tar two.tar":                "holds 2 images",
		"sbom two-docker.tar":                 `"docker.io/library/arm:1"`,
		"sbom one.tar --platform linux/arm64": "has no linux/arm64 variant",
		"sbom one.tar --platform ///":         "///",
		"sbom cut.tar":                        "no archive of an image",
		"sbom none.tar":                       "it lists none",
		"sbom base.tar":                       "no archive of an image",
		"sbom agent.yaml":                     "no archive of an image",
		"sbom absent.tar":                     "no such file",
	} {
		result := runLine(t, line)
		require.Equal(t, exitFailure, result.Status, line)
		require.Contains(t, result.Stderr, want, line)
		require.Empty(t, result.Stdout, line)
	}
}
