package testenv

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Tar is an archive of files, by their paths. A script is executable.
func Tar(t testing.TB, files map[string]string) []byte {
	t.Helper()
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if strings.HasPrefix(files[name], "#!") {
			header.Mode = 0o755
		}
		require.NoError(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(files[name]))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.Bytes()
}

// TarGz is Tar, compressed.
func TarGz(t testing.TB, files map[string]string) []byte {
	t.Helper()
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	_, err := compressor.Write(Tar(t, files))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())
	return data.Bytes()
}
