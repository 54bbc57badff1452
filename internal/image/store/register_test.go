package store

import (
	"io"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// twoLayers is an image whose lower layer is always the same.
func twoLayers(t *testing.T, top string) oci.Image {
	return testenv.Layout(t, testenv.SmallImage(t, v1.Config{}, map[string]string{"base": "base"}, map[string]string{"top": top}))
}

// registerIn returns the log.
func registerIn(t *testing.T, fake *testenv.FakeImages, reference string, image oci.Image) (string, error) {
	described, err := readMetadata(t.Context(), image)
	require.NoError(t, err)
	var log strings.Builder
	registered, err := New(fake.Client).register(t.Context(), Request{Reference: reference, Log: &log}, described, &Built{Image: image, WriteArchive: image.WriteArchive})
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
	described, err := readMetadata(t.Context(), image)
	require.NoError(t, err)
	contents, err := image.Contents(t.Context())
	require.NoError(t, err)
	registry, err := serve(t.Context(), described, image.Store)
	require.NoError(t, err)
	defer registry.close()
	require.Regexp(t, loopbackName, registry.reference, "the sweep finds a leftover by its name")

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
	require.Equal(t, traffic{layers: 1, bytes: layer.Size}, registry.close())
}
