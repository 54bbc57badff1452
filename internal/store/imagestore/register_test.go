package imagestore

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/content"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// twoLayers is an image whose lower layer is always the same.
func twoLayers(t *testing.T, top string) oci.Image {
	return testenv.Layout(t, testenv.SmallImage(t, v1.Config{}, map[string]string{"base": "base"}, map[string]string{"top": top}))
}

// callerWith plays the caller of an image that has been built.
func callerWith(t *testing.T, image oci.Image, log io.Writer) (Documents, Ask) {
	manifest, config, err := image.Documents(t.Context())
	require.NoError(t, err)
	return Documents{manifest, config}, func(need Need, w io.Writer) Answer {
		switch {
		case need.Layer != nil:
			blob, err := content.ReadBlob(t.Context(), image.Store, *need.Layer)
			assert.NoError(t, err)
			_, _ = w.Write(blob)
		case need.Archive:
			_ = image.WriteArchive(t.Context(), w) // An msb that refuses the archive does not read it.
		default:
			fmt.Fprintln(log, need.Note)
		}
		return Answer{}
	}
}

// registerIn returns the log.
func registerIn(t *testing.T, fake *testenv.FakeImages, reference string, image oci.Image) (string, error) {
	var log strings.Builder
	documents, ask := callerWith(t, image, &log)
	registered, err := New(fake.Client).register(t.Context(), Request{Reference: reference, Ask: ask}, Answer{Documents: documents})
	if err == nil {
		require.Equal(t, image.Root.Digest.String(), registered)
	}
	return log.String(), err
}

func TestOnlyTheLayersThatMsbLacksAreSent(t *testing.T) {
	fake, first, second := testenv.NewFakeImages(t), twoLayers(t, "one"), twoLayers(t, "two")
	log, err := registerIn(t, fake, "agent:1", first)
	require.NoError(t, err)
	require.Contains(t, log, "sent 2 of 2 layers")
	log, err = registerIn(t, fake, "agent:2", second)
	require.NoError(t, err)
	require.Contains(t, log, "sent 1 of 2 layers")
	require.Equal(t, map[string]string{"agent:1": first.Root.Digest.String(), "agent:2": second.Root.Digest.String()}, fake.Images())
}

func TestAFailedPullFallsBackToAFullLoad(t *testing.T) {
	fake, image := testenv.NewFakeImages(t), twoLayers(t, "one")
	fake.Refuse("pull")
	log, err := registerIn(t, fake, "agent:1", image)
	require.NoError(t, err)
	require.Contains(t, log, "loading the whole image")
	require.Equal(t, map[string]string{"agent:1": image.Root.Digest.String()}, fake.Images())
}

func TestAFailedRegistrationLeavesNothing(t *testing.T) {
	fake := testenv.NewFakeImages(t)
	fake.Refuse("load")
	_, err := registerIn(t, fake, "agent:1", twoLayers(t, "one"))
	require.ErrorContains(t, err, "registering agent:1")
	require.Empty(t, fake.Images())
	require.NoDirExists(t, New(fake.Client).spoolDir())
}

func TestTheLoopbackRegistryGivesOneImageToWhoeverKnowsItsName(t *testing.T) {
	image := twoLayers(t, "one")
	documents, caller := callerWith(t, image, io.Discard)
	contents, err := image.Contents(t.Context())
	require.NoError(t, err)
	registry, err := serve(t.Context(), &documents, caller)
	require.NoError(t, err)
	defer registry.close()
	require.Regexp(t, loopbackName(), registry.reference, "the collector finds a leftover by its name")

	host, repository, _ := strings.Cut(strings.TrimSuffix(registry.reference, ":pull"), "/")
	ask := func(method, path string) (int, digest.Digest) {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+host+"/v2/"+path, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, digest.FromBytes(body)
	}
	layer := contents.Layers[0]
	for path, want := range map[string]digest.Digest{"/manifests/pull": image.Root.Digest, "/blobs/" + layer.Digest.String(): layer.Digest} {
		_, got := ask(http.MethodGet, repository+path)
		require.Equal(t, want, got)
	}
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{http.MethodHead, repository + "/blobs/" + layer.Digest.String(), http.StatusOK},
		{http.MethodGet, "_catalog", http.StatusNotFound},
		{http.MethodGet, "other/blobs/" + layer.Digest.String(), http.StatusNotFound},
		// BuildKit has this blob, as it has those of other builds, and the manifest does not list it.
		{http.MethodGet, repository + "/blobs/" + image.Root.Digest.String(), http.StatusNotFound},
		{http.MethodPut, repository + "/manifests/pull", http.StatusMethodNotAllowed},
	} {
		status, _ := ask(c.method, c.path)
		require.Equal(t, c.status, status, "%s %s", c.method, c.path)
	}
	require.Equal(t, Traffic{Layers: 1, Bytes: layer.Size}, registry.close())
}
