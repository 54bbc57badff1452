package testenv

import (
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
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
