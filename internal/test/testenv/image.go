package testenv

import (
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// Image is an OCI image for Linux, of the given layers.
func Image(t testing.TB, architecture string, config v1.Config, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1),
		&v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(mutate.ConfigMediaType(image, types.OCIConfigJSON), layers...)
	require.NoError(t, err)
	return image
}

// BaseImage is the stand-in base, in the form in which a registry would send it.
func BaseImage(t testing.TB) v1.Image {
	t.Helper()
	layer, err := tarball.LayerFromFile(Tool(t, "base.tar"), tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	require.NoError(t, err)
	return Image(t, runtime.GOARCH, v1.Config{}, layer)
}

// SmallImage is an image for this machine with one plain layer for each set of files.
func SmallImage(t testing.TB, config v1.Config, files ...map[string]string) v1.Image {
	t.Helper()
	var layers []v1.Layer
	for _, layer := range files {
		layers = append(layers, static.NewLayer(Tar(t, layer), types.OCIUncompressedLayer))
	}
	return Image(t, runtime.GOARCH, config, layers...)
}

// Layout writes an image into a new OCI layout, and opens it there.
func Layout(t testing.TB, image v1.Image) oci.Image {
	t.Helper()
	dir, err := layout.Write(t.TempDir(), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image}))
	require.NoError(t, err)
	root, err := image.Digest()
	require.NoError(t, err)
	opened, err := oci.OpenLayout(t.Context(), string(dir), digest.Digest(root.String()))
	require.NoError(t, err)
	return opened
}
