package oci_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// layerOf reads entries such as "file=content", "dir/", "hard>target" and "soft@target".
func layerOf(t *testing.T, entries string) v1.Layer {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for entry := range strings.FieldsSeq(entries) {
		name, content, _ := strings.Cut(entry, "=")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		for mark, kind := range map[string]byte{">": tar.TypeLink, "@": tar.TypeSymlink} {
			if name, target, isLink := strings.Cut(entry, mark); isLink {
				header = &tar.Header{Typeflag: kind, Name: name, Linkname: target}
			}
		}
		require.NoError(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return static.NewLayer(data.Bytes(), types.OCIUncompressedLayer)
}

// flattened gives what unpacking the flat tar leaves at each name that is no directory.
func flattened(t *testing.T, layers ...string) (map[string]string, error) {
	var made []v1.Layer
	for _, entries := range layers {
		made = append(made, layerOf(t, entries))
	}
	flat, err := testenv.Layout(t, testenv.Image(t, "amd64", v1.Config{}, made...)).Flatten(t.Context())
	require.NoError(t, err)
	defer flat.Close()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		if header.Typeflag == tar.TypeLink {
			require.Contains(t, files, header.Linkname, "a link comes after its file")
			files[header.Name] = files[header.Linkname]
		} else if header.Typeflag != tar.TypeDir {
			files[header.Name] = string(content) + header.Linkname
		}
	}
}

func TestFlattenGivesWhatTheLayersLeave(t *testing.T) {
	for name, c := range map[string]struct {
		layers []string
		want   map[string]string
	}{
		"a hard link":              {[]string{"./a=1 ./b>./a"}, map[string]string{"a": "1", "b": "1"}},
		"its first name replaced":  {[]string{"a=1 b>a c>b", "a=2"}, map[string]string{"a": "2", "b": "1", "c": "1"}},
		"its first name removed":   {[]string{"d/ d/a=1 b>d/a", ".wh.d"}, map[string]string{"b": "1"}},
		"its second name replaced": {[]string{"a=1 b>a", "b=2"}, map[string]string{"a": "1", "b": "2"}},
		"to a lower layer":         {[]string{"a=1 b>a", "c>a d>b", "e>c"}, map[string]string{"a": "1", "b": "1", "c": "1", "d": "1", "e": "1"}},
		"to a lower, older file":   {[]string{"a=0", "a=1", "b>a", "a=2"}, map[string]string{"a": "2", "b": "1"}},
		"a name twice in a layer":  {[]string{"a=1 b>a a=2"}, map[string]string{"a": "2", "b": "1"}},
		"an opaque directory":      {[]string{"d/ d/a=1 e=1", "d/ d/b=2 d/.wh..wh..opq"}, map[string]string{"d/b": "2", "e": "1"}},
		"a directory made anew":    {[]string{"d/ d/a=1", "d=2", "d/ d/b=3"}, map[string]string{"d/b": "3"}},
		"a link above the root":    {[]string{"a@../../etc"}, map[string]string{"a": "../../etc"}},
	} {
		t.Run(name, func(t *testing.T) {
			files, err := flattened(t, c.layers...)
			require.NoError(t, err)
			require.Equal(t, c.want, files)
		})
	}
	_, err := flattened(t, "a>absent")
	require.ErrorContains(t, err, `"a" is a hard link to "absent"`)
}
