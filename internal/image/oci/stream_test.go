package oci_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// cancelling cancels at the first bytes that pass.
type cancelling context.CancelFunc

func (cancel cancelling) Write(data []byte) (int, error) {
	cancel()
	return len(data), nil
}

func TestACancelStopsEachLongCopy(t *testing.T) {
	image := testenv.Layout(t, testenv.SmallImage(t, v1.Config{}, map[string]string{"large": strings.Repeat("x", 1<<20)}))
	contents, err := image.Contents(t.Context())
	require.NoError(t, err)
	var archive bytes.Buffer
	require.NoError(t, image.WriteArchive(t.Context(), &archive))
	for name, copyTo := range map[string]func(context.Context, io.Writer) error{
		"WriteArchive": image.WriteArchive,
		"Unpack": func(ctx context.Context, w io.Writer) error {
			_, err := oci.Unpack(ctx, t.TempDir(), io.TeeReader(&archive, w))
			return err
		},
		"WalkLayer": func(ctx context.Context, w io.Writer) error {
			return image.WalkLayer(ctx, contents.Layers[0], func(_ int, _ *tar.Header, content io.Reader) error {
				_, err := io.Copy(w, content)
				return err
			})
		},
		"Flatten": func(ctx context.Context, w io.Writer) error {
			files, err := image.Flatten(ctx)
			require.NoError(t, err)
			defer files.Close()
			_, err = io.Copy(w, files)
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		err := copyTo(ctx, cancelling(cancel))
		require.ErrorIs(t, err, context.Canceled, name)
		require.NotErrorIs(t, err, oci.ErrNoArchive, name)
	}
}

func TestACancelEndsTheWaitForASilentPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := oci.UnpackFile(ctx, t.TempDir(), pipe)
		ended <- err
	}()
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer writer.Close()
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}

func TestARootFileSystemIsRefusedBeforeAnyFileIsStored(t *testing.T) {
	files, dir := map[string]string{}, t.TempDir()
	for i := range 10 {
		files[fmt.Sprint("usr/", i)] = fmt.Sprint(i)
	}
	path := filepath.Join(t.TempDir(), "root.tar.gz")
	require.NoError(t, os.WriteFile(path, testenv.TarGz(t, files), 0o600))
	_, err := oci.UnpackFile(t.Context(), dir, path)
	require.ErrorIs(t, err, oci.ErrNoArchive)
	stored, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, stored)
}

func TestALayerWithOtherBytesIsRefused(t *testing.T) {
	dir := t.TempDir()
	image := unpacked(t, dir, testenv.Layout(t, testenv.SmallImage(t, v1.Config{}, map[string]string{"file": "right"})))
	contents, err := image.Contents(t.Context())
	require.NoError(t, err)
	blob := filepath.Join(dir, "blobs", "sha256", contents.Layers[0].Digest.Encoded())
	require.NoError(t, os.Remove(blob))
	require.NoError(t, os.WriteFile(blob, testenv.Tar(t, map[string]string{"file": "wrong"}), 0o600))
	require.ErrorContains(t, image.WalkLayer(t.Context(), contents.Layers[0], func(int, *tar.Header, io.Reader) error { return nil }), "have another digest")
}
