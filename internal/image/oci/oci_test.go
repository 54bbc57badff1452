package oci_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/moby/buildkit/util/contentutil"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var client = oci.Client{Network: outbound.Network{CAFiles: []string{}}}

func smallImage(t *testing.T) oci.Image {
	return testenv.Layout(t, testenv.SmallImage(t, v1.Config{Labels: map[string]string{"team": "a"}},
		map[string]string{"kept": "old", "removed": "old"}, map[string]string{"kept": "new", ".wh.removed": ""}))
}

func newRegistry(t *testing.T) *testenv.Registry {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	return testenv.NewRegistry(t)
}

func unpacked(t *testing.T, dir string, image oci.Image) oci.Image {
	var archive bytes.Buffer
	require.NoError(t, image.WriteArchive(t.Context(), &archive))
	again, err := oci.Unpack(t.Context(), dir, &archive)
	require.NoError(t, err)
	return again
}

func TestAnArchiveHoldsTheImageAndNoName(t *testing.T) {
	image := smallImage(t)
	image.Root.Annotations = map[string]string{ocispec.AnnotationRefName: "stray"}
	again := unpacked(t, t.TempDir(), image)
	require.Equal(t, image.Root.Digest, again.Root.Digest)
	require.Empty(t, again.Root.Annotations)
	contents, err := again.Contents(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"team": "a"}, contents.Labels)
}

func TestRepackKeepsEachLayersFiles(t *testing.T) {
	plain, err := smallImage(t).Contents(t.Context())
	require.NoError(t, err)
	for algorithm, want := range map[string]struct {
		mediaType string
		bytes     compression.Compression
	}{
		"":     {ocispec.MediaTypeImageLayer, compression.Uncompressed},
		"gzip": {ocispec.MediaTypeImageLayerGzip, compression.Gzip},
		"zstd": {ocispec.MediaTypeImageLayerZstd, compression.Zstd},
	} {
		dir := t.TempDir()
		image, err := oci.Repack(t.Context(), dir, unpacked(t, dir, smallImage(t)), algorithm)
		require.NoError(t, err)
		contents, err := image.Contents(t.Context())
		require.NoError(t, err)
		require.Equal(t, plain.Config, contents.Config)
		require.Len(t, contents.Layers, len(plain.Layers))
		require.Equal(t, algorithm == "gzip", contents.CompressedWith("gzip"))
		for i, layer := range contents.Layers {
			blob, err := oci.ReadDocument(t.Context(), image.Store, layer)
			require.NoError(t, err)
			files, err := compression.DecompressStream(bytes.NewReader(blob))
			require.NoError(t, err)
			sum, err := digest.FromReader(files)
			require.NoError(t, errors.Join(err, files.Close()))
			require.Equal(t, plain.Layers[i].Digest, sum)
			require.Equal(t, want.mediaType, layer.MediaType)
			require.Equal(t, want.bytes, files.GetCompression())
		}
	}
}

func TestFlattenAppliesTheUpperLayer(t *testing.T) {
	flat, err := smallImage(t).Flatten(t.Context())
	require.NoError(t, err)
	defer flat.Close()
	files := map[string]string{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		data, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = string(data)
	}
	require.Equal(t, map[string]string{"kept": "new"}, files)
}

func TestADocumentIsCheckedBeforeItIsUsed(t *testing.T) {
	other := contentutil.FromFetcher(remotes.FetcherFunc(func(context.Context, ocispec.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("[]")), nil
	}))
	for want, asked := range map[string]ocispec.Descriptor{
		"have another digest":                    {Digest: digest.FromString("{}"), Size: 2},
		"which no manifest or configuration has": {Digest: digest.FromString("[]"), Size: 1 << 40},
		"invalid checksum digest":                {Digest: "sha256:../index.json", Size: 2},
	} {
		_, err := oci.ReadDocument(t.Context(), other, asked)
		require.ErrorContains(t, err, want)
	}
}

func TestAnIndexIsCopiedWholeAndTaggedLast(t *testing.T) {
	host := newRegistry(t).Host
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: testenv.Image(t, architecture, v1.Config{}), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	from, err := name.NewTag(host + "/from:v1")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(from, index))
	image, err := client.Open(t.Context(), from.String())
	require.NoError(t, err)

	require.NoError(t, client.Push(t.Context(), host+"/to", image))
	_, err = client.Resolve(t.Context(), host+"/to:v1")
	require.True(t, oci.Missing(err), "%v", err)
	require.NoError(t, client.Tag(t.Context(), host+"/to:v1", image))
	copied, err := remote.Index(from.Registry.Repo("to").Tag("v1"))
	require.NoError(t, err)
	require.NoError(t, validate.Index(copied))

	config, err := client.Config(t.Context(), host+"/to:v1", "linux/arm64")
	require.NoError(t, err)
	require.Contains(t, string(config), `"architecture":"arm64"`)
	_, err = client.Config(t.Context(), host+"/to:v1", "linux/riscv64")
	require.ErrorContains(t, err, "has no linux/riscv64 variant")
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	registry := newRegistry(t)
	tag := registry.Host + "/agent:v1"
	_, err := client.Resolve(t.Context(), tag)
	require.ErrorContains(t, err, "check its name and tag")

	registry.RequireLogin("user", "password")
	err = client.CheckPush(t.Context(), tag)
	require.True(t, oci.Denied(err), "%v", err)
	require.ErrorContains(t, err, "docker login "+registry.Host)
	known := client
	known.Network.Logins = []outbound.Login{{Registry: registry.Host, Username: "user", Password: "password"}}
	require.NoError(t, known.Push(t.Context(), registry.Host+"/agent", smallImage(t)))

	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusBadRequest)
		}
		return r.Method == http.MethodPut
	})
	require.ErrorContains(t, client.Tag(t.Context(), tag, smallImage(t)), "its rules on tags")
}
