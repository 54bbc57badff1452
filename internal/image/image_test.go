package image

import (
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var builtByHand = host.Ref{Claim: host.CommandLineClaim("test", "agent")}

const copyHello = "steps: [{copy: hello.txt, to: /}]\n"

// checkout has a spec file, an msb store, and no BuildKit.
type checkout struct {
	*Manager
	t        *testing.T
	dir      string
	fake     *testenv.FakeImages
	delivery spec.Delivery
}

func newHost(t *testing.T) *checkout {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	h := &checkout{t: t, dir: t.TempDir(), fake: testenv.NewFakeImages(t)}
	h.restart(t.TempDir())
	h.write("base.tar", string(testenv.Tar(t, map[string]string{"usr/bin/apt-get": ""})))
	h.write("hello.txt", "one")
	h.write("spec.yaml", "base: rootfs://base.tar\n"+copyHello)
	return h
}

// restart begins another process.
func (h *checkout) restart(cacheDir string) {
	door, err := host.Open(host.System{System: h.fake.System}, host.Settings{MsbPath: "/bin/sh", MsbHome: h.fake.Client.Home()})
	require.NoError(h.t, err)
	h.Manager, err = New(Options{
		Host: door.Host, Store: door.Paths().Home, CacheDir: cacheDir, Network: outbound.Network{CAFiles: []string{}},
		BuildKitAddress: "unix://" + filepath.Join(h.dir, "no-builder.sock"),
	})
	require.NoError(h.t, err)
}

func (h *checkout) write(name, content string) {
	testenv.WriteFiles(h.t, h.dir, map[string]string{name: content})
}

func (h *checkout) source() *Source {
	source := NewSource(spec.Image{}, &strict.Document{}, "")
	source.Delivery = h.delivery
	require.NoError(h.t, source.ReadFile(filepath.Join(h.dir, "spec.yaml")))
	source.Validate()
	return source
}

func (h *checkout) plan() *Plan {
	plan, err := h.Plan(h.t.Context(), h.source(), ResolvedBase{})
	require.NoError(h.t, err)
	return plan
}

// push returns the digest.
func push(t *testing.T, reference string, labels map[string]string) string {
	image := testenv.SmallImage(t, v1.Config{Labels: labels}, map[string]string{"from": reference})
	require.NoError(t, crane.Push(image, reference))
	digest, err := image.Digest()
	require.NoError(t, err)
	return digest.String()
}

// published plans the spec, and puts an image with its hash where pull_from looks.
func (h *checkout) published() (plan *Plan, digest string) {
	plan = h.plan()
	return plan, push(h.t, spec.Reference(h.delivery.PullFrom, plan.SourceHash), map[string]string{hash.SourceHashLabel: plan.SourceHash})
}

func TestApplyPullsWhatARegistryHasAndReleasesWhatItReplaces(t *testing.T) {
	h := newHost(t)
	h.delivery.PullFrom = testenv.NewRegistry(t).Host + "/agent"
	target := Target{Name: "agent", Aliases: []string{"agent:latest"}, Holder: builtByHand}
	for _, content := range []string{"one", "two"} {
		h.write("hello.txt", content)
		plan, digest := h.published()
		reference := spec.Reference("agent", plan.SourceHash)
		result, err := h.Apply(t.Context(), plan, target)
		require.NoError(t, err)
		require.Equal(t, Result{Reference: reference, Digest: digest, Claim: builtByHand.Claim, Pulled: true}, result)
		require.Equal(t, map[string]string{reference: digest, "agent:latest": digest}, h.fake.Images())

		result, err = h.Apply(t.Context(), plan, target)
		require.NoError(t, err)
		require.Equal(t, Result{Reference: reference, Digest: digest, Claim: builtByHand.Claim}, result)
		require.Contains(t, testenv.ReadFile(t, h.LogPath(reference)), "pulling ", "an apply that does nothing keeps the log")
	}

	before := h.fake.Images()
	h.write("hello.txt", "three")
	plan := h.plan()
	_, err := h.Apply(t.Context(), plan, target)
	require.ErrorContains(t, err, "is not in the registry")
	push(t, spec.Reference(h.delivery.PullFrom, plan.SourceHash), map[string]string{hash.SourceHashLabel: "another"})
	_, err = h.Apply(t.Context(), plan, target)
	require.ErrorContains(t, err, "was not built from this source")
	require.Equal(t, before, h.fake.Images())
}

func TestAnImageThatNoLongerGoesToMsbIsReleased(t *testing.T) {
	h := newHost(t)
	h.delivery.PullFrom = testenv.NewRegistry(t).Host + "/agent"
	plan, digest := h.published()
	target := Target{Name: "agent", Holder: builtByHand}
	_, err := h.Apply(t.Context(), plan, target)
	require.NoError(t, err)

	var archive bytes.Buffer
	h.delivery.Register, target.Archive = new(false), &archive
	_, err = h.Apply(t.Context(), h.plan(), target)
	require.NoError(t, err)
	require.Len(t, h.fake.Images(), 1, "writing an archive alone says nothing of msb")
	written, err := oci.Unpack(t.Context(), t.TempDir(), &archive)
	require.NoError(t, err)
	require.Equal(t, digest, written.Root.Digest.String())

	target.WasRegistered = true
	_, err = h.Apply(t.Context(), h.plan(), target)
	require.NoError(t, err)
	require.Empty(t, h.fake.Images())
}

func TestAPlanThatKeepsTheDigestBuildsNothing(t *testing.T) {
	h := newHost(t)
	_, err := h.Apply(t.Context(), h.plan(), Target{Name: "agent", Holder: builtByHand, AlreadyRegistered: true})
	require.NoError(t, err)
	require.Empty(t, h.fake.Images())
}

func TestMistakesComeTogetherAtTheirLines(t *testing.T) {
	h := newHost(t)
	h.write("spec.yaml", "base: rootfs://absent.tar\npackges: [git]\nsteps:\n  - {copy: absent.txt, to: /}\n")
	_, err := h.Plan(t.Context(), h.source(), ResolvedBase{})
	problems, _ := errors.AsType[strict.Problems](err)
	lines := map[strict.Path]int{}
	for _, problem := range problems {
		lines[problem.Path] = problem.Line
	}
	require.Equal(t, map[strict.Path]int{"base": 1, "packges": 2, "steps[0].copy": 4}, lines)
}

// A validation plans such a source, and has none of the provider's settings.
func TestASourceWithAMistakeNeedsNoLockNoRegistryAndNoMsb(t *testing.T) {
	h := newHost(t)
	for _, base := range []string{"msb://absent:1", testenv.NewRegistry(t).Host + "/absent:1", "dockerfile://absent"} {
		h.write("spec.yaml", "base: "+base+"\nlock_file: absent.json\npackges: [git]\nsteps: [{copy: absent.txt, to: /}]\n")
		_, err := h.Plan(t.Context(), h.source(), ResolvedBase{})
		problems, _ := errors.AsType[strict.Problems](err)
		var paths []strict.Path
		for _, problem := range problems {
			paths = append(paths, problem.Path)
		}
		require.ElementsMatch(t, []strict.Path{"packges", "steps[0].copy"}, paths, base)
	}
}

func TestAnAttributeReplacesTheFilesKey(t *testing.T) {
	h := newHost(t)
	h.write("spec.yaml", "packages: [git]\nworkdir: /file\n")
	source := NewSource(spec.Image{Workdir: "/attribute"}, &strict.Document{}, "")
	require.NoError(t, source.ReadFile(filepath.Join(h.dir, "spec.yaml")))
	require.Equal(t, spec.Image{Packages: []string{"git"}, Workdir: "/attribute"}, source.Image)
	require.ErrorContains(t, source.ReadFile(h.dir), "is not a regular file")
}

func TestASecretsFileIsReadForTheBuildAndIsInNoHash(t *testing.T) {
	h := newHost(t)
	h.write("spec.yaml", "base: rootfs://base.tar\nbuild_secrets: {token: {from_file: src/token}}\nsteps: [{copy: src, to: /src}]\n")
	h.write("src/main.py", "")
	h.write("src/token", "first\n")
	before := h.plan()
	h.write("src/token", "second\n")
	after := h.plan()
	require.Equal(t, before.SourceHash, after.SourceHash)
	values, err := after.source.secretValues()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"token": "second"}, values)
}

func TestPinWritesADigestAndRenewsItOnlyWhenAsked(t *testing.T) {
	h, tag := newHost(t), testenv.NewRegistry(t).Host+"/base:v1"
	h.write("spec.yaml", "base: "+tag+" # ours\n")
	pin := func(update bool) string {
		_, err := h.Pin(t.Context(), h.source(), update)
		require.NoError(t, err)
		return testenv.ReadFile(t, filepath.Join(h.dir, "spec.yaml"))
	}
	first := "base: " + tag + "@" + push(t, tag, nil) + " # ours\n"
	require.Equal(t, first, pin(false))
	second := "base: " + tag + "@" + push(t, tag, map[string]string{"moved": "yes"}) + " # ours\n"
	require.Equal(t, first, pin(false))
	require.Equal(t, second, pin(true))
}
