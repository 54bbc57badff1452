package base

import (
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var withApt, withoutApt = map[string]string{"./usr/bin/apt-get": ""}, map[string]string{"sbin/apk": ""}

func newResolver(t *testing.T) Resolver {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r := Resolver{Hasher: hash.NewHasher(t.TempDir()), CacheDir: t.TempDir()}
	r.Registry.Network.CAFiles = []string{}
	return r
}

func resolve(t *testing.T, r Resolver, dir, written string) (spec.Base, error) {
	base, err := spec.ParseBase(written)
	require.NoError(t, err)
	return r.Resolve(t.Context(), base, dir)
}

func digestOf(t *testing.T, image v1.Image) digest.Digest {
	sum, err := image.Digest()
	require.NoError(t, err)
	return digest.Digest(sum.String())
}

func TestARootFileSystemIsKnownByItsBytes(t *testing.T) {
	r, dir, archive := newResolver(t), t.TempDir(), testenv.TarGz(t, withApt)
	testenv.WriteFiles(t, dir, map[string]string{"debian.tgz": string(archive), "alpine.tar": string(testenv.Tar(t, withoutApt)), "text.tar": "text"})
	base, err := resolve(t, r, dir, "rootfs://debian.tgz")
	require.NoError(t, err)
	require.Equal(t, spec.Base{Kind: spec.FromRootfs, Location: filepath.Join(dir, "debian.tgz"), Digest: digest.FromBytes(archive)}, base)
	require.NoError(t, CheckApt(t.Context(), base))

	for written, want := range map[string]string{
		"rootfs://alpine.tar@" + base.Digest.String(): "not the pinned one",
		"rootfs://absent.tar":                         "cannot read the root file system",
		"rootfs://alpine.tar":                         ErrNoApt.Error(),
		"rootfs://text.tar":                           "cannot read the base as a tar file",
	} {
		if base, err = resolve(t, r, dir, written); err == nil {
			err = CheckApt(t.Context(), base)
		}
		require.ErrorContains(t, err, want)
	}
}

func TestALayoutsImageIsChosenByItsTag(t *testing.T) {
	r, dir := newResolver(t), t.TempDir()
	written, err := layout.Write(filepath.Join(dir, "images"), empty.Index)
	require.NoError(t, err)
	debian := testenv.SmallImage(t, v1.Config{}, withoutApt, withApt)
	for tag, image := range map[string]v1.Image{"docker.io/library/debian:12": debian, "alpine": testenv.SmallImage(t, v1.Config{}, withoutApt)} {
		require.NoError(t, written.AppendImage(image, layout.WithAnnotations(map[string]string{ocispec.AnnotationRefName: tag})))
	}
	base, err := resolve(t, r, dir, "oci-layout://images:12")
	require.NoError(t, err)
	require.Equal(t, digestOf(t, debian), base.Digest)
	require.NoError(t, CheckApt(t.Context(), base))

	for written, want := range map[string]string{
		"oci-layout://images":        "2 images of the layout",
		"oci-layout://images:13":     "0 images of the layout",
		"oci-layout://.":             "is not an OCI layout",
		"oci-layout://images:alpine": ErrNoApt.Error(),
		"oci-layout://images@" + digest.FromString("absent").String(): "the layout lacks the image",
	} {
		if base, err = resolve(t, r, dir, written); err == nil {
			err = CheckApt(t.Context(), base)
		}
		require.ErrorContains(t, err, want)
	}
}

func TestOurOwnImageIsABaseBeforeMsbHasIt(t *testing.T) {
	r, fake := newResolver(t), testenv.NewFakeImages(t)
	door, err := host.Open(host.System{System: fake.System}, host.Settings{MsbPath: "/bin/sh", MsbHome: fake.Client.Home()})
	require.NoError(t, err)
	r.Images = door.Images
	first, err := resolve(t, r, "", "tools:0123456789ab")
	require.NoError(t, err)
	second, err := resolve(t, r, "", "tools:ba9876543210")
	require.NoError(t, err)
	require.NotEqual(t, first.Digest, second.Digest)

	_, err = resolve(t, r, "", "msb://theirs:v1")
	require.ErrorContains(t, err, "msb has no image")
	fake.Tag("theirs:v1", digest.FromString("theirs").String())
	theirs, err := resolve(t, r, "", "msb://theirs:v1")
	require.NoError(t, err)
	require.Equal(t, digest.FromString("theirs"), theirs.Digest)
}

func TestADockerfileThatWasResolvedNeedsNoRegistry(t *testing.T) {
	r, registry := newResolver(t), testenv.NewRegistry(t)
	tag, image := registry.Host+"/base:v1", testenv.SmallImage(t, v1.Config{Env: []string{"FILE=chosen.txt"}}, withApt)
	require.NoError(t, crane.Push(image, tag))
	file := dockerfile.File{Name: "Dockerfile", Text: []byte("FROM " + tag + "\nCOPY $FILE /\n"), Platform: spec.Image{}.WithDefaults().Platform}
	online, err := r.Dockerfile(t.Context(), file, nil)
	require.NoError(t, err)
	require.Equal(t, map[string]digest.Digest{tag: digestOf(t, image)}, online.Tags)

	registry.Close()
	offline, err := r.Dockerfile(t.Context(), file, online.Tags)
	require.NoError(t, err)
	require.Equal(t, online.Digest, offline.Digest)
	require.Equal(t, "chosen.txt", offline.Files.InPlace[0].Path)
}
