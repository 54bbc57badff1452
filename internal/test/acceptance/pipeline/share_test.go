package pipeline_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var otherArchitecture = map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]

// pushTwoPlatforms pushes a base whose other variant holds this machine's programs, so that it
// builds with no emulator.
func pushTwoPlatforms(t *testing.T, registry *testenv.Registry) string {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        baseImage(t, architecture, v1.Config{Env: []string{"VARIANT=" + architecture}}, nil),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	tag, err := name.NewTag(registry.Host + "/both:1")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	return tag.String()
}

func requireBothPlatforms(h *host, reference string) {
	for _, architecture := range []string{"amd64", "arm64"} {
		image := pulled(h.t, reference, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: architecture}))
		config, err := image.ConfigFile()
		require.NoError(h.t, err)
		require.Equal(h.t, architecture, config.Architecture)
		require.Contains(h.t, config.Config.Env, "VARIANT="+architecture)
		require.Equal(h.t, h.succeed("hash", "-f", "agent.yaml", "--platform", architecture), sourceHashOf(h.t, image)+"\n")
	}
}

func TestCIBuildsOnceAndHostsPull(t *testing.T) {
	t.Parallel()
	ci, registry := newHost(t), testenv.NewRegistry(t)
	repository := registry.Host + "/team/agent"
	spec := "base: " + pushTwoPlatforms(t, registry) + "\nsteps: [{run: cat /proc/sys/kernel/random/uuid >/random}]"
	ci.spec(spec)
	ci.Env = append(ci.Env, "MSB_PATH=/nonexistent/msb")
	push := func(more string) {
		ci.image(`
			register = false
			push = { repository = %q, platforms = ["linux/arm64", "amd64"], %s }`, repository, more)
	}
	push(`compression = "zstd", provenance = true`)
	require.Regexp(t, `repo_tag = "`+regexp.QuoteMeta(repository)+`:[0-9a-f]{12}"`, ci.Run("plan"))
	pushed := ci.apply()
	require.Empty(t, pushed.Digest)
	requireBothPlatforms(ci, pushed.RepoDigest)
	listing, err := crane.Manifest(pushed.RepoTag)
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(listing), "attestation-manifest"))
	manifest, err := pulled(t, pushed.RepoDigest).Manifest()
	require.NoError(t, err)
	for _, layer := range manifest.Layers {
		require.Equal(t, types.OCILayerZStd, layer.MediaType)
	}

	// From here on nothing may build.
	ci.Env = append(ci.Env, noBuilder)
	push(`compression = "zstd", provenance = true, tags = ["latest"]`)
	require.Equal(t, pushed.RepoDigest, ci.apply().RepoDigest)
	latest, err := crane.Digest(repository + ":latest")
	require.NoError(t, err)
	require.Equal(t, pushed.RepoDigest, repository+"@"+latest)
	push(`compression = "gzip"`)
	require.Contains(t, ci.Fail("apply", "-auto-approve"), "no BuildKit answers", "another form takes a build")

	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		laptop := newHostOn(t, store)
		laptop.Env = append(laptop.Env, noBuilder)
		laptop.spec(spec)
		laptop.image("")
		require.Contains(t, laptop.Fail("apply", "-auto-approve"), "no BuildKit answers", "pulling must be turned on")
		laptop.image("pull_from = %q\naliases = [\"agent:latest\"]", repository)
		got := laptop.apply()
		built, err := pulled(t, pushed.RepoDigest).Digest()
		require.NoError(t, err)
		require.Equal(t, map[string]string{pushed.Reference: built.String(), "agent:latest": built.String()}, store.Images(t))
		require.Equal(t, built.String(), got.Digest)
		require.Len(t, laptop.InImage(got.Reference, "cat /random"), 37)
		laptop.RequireEmptyPlan()
	})

	push(`compression = "zstd", provenance = true, tags = ["latest"]`)
	registry.Close()
	ci.RequireEmptyPlan()
	ci.Run("destroy", "-auto-approve")
}

func TestPullingTakesOnlyWhatHasTheHash(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	repository := registry.Host + "/agent"
	h.spec("labels: {test: pull}")
	tag := repository + ":" + h.succeed("hash", "-f", "agent.yaml")[:12]
	pushBase(t, tag)
	testenv.RequireAll(t, h.failBuild("--pull-from", repository), "--pull-from: ", "was not built from this source")
	require.Contains(t, h.failBuild("--push", repository), "was not built from this source")
	require.Empty(t, h.References())

	testenv.RequireAll(t, h.failBuild("--pull-from", registry.Host+"/empty", "--builder", "unix:///nonexistent"), "is not in the registry", "no BuildKit answers")
	missed := h.build("--pull-from", registry.Host+"/empty", "--push", registry.Host+"/other", "--provenance", "--register")
	require.True(t, missed.Built)
	require.Equal(t, []string{missed.Reference}, h.References(), "the attestation stays out of msb")
	second := newHost(t)
	second.spec("labels: {test: pull}")
	got := second.build("--pull-from", registry.Host+"/other")
	require.Equal(t, []bool{false, true}, []bool{got.Built, got.Pulled})
	require.Equal(t, missed.Digest, got.Digest)
}

func TestAnEmptyBuilderReusesTheCache(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	h.Write("file", "copied")
	h.spec("steps: [{copy: file, to: /a/}, {copy: file, to: /b/}, {run: cat /proc/sys/kernel/random/uuid >/random, cache: [/cache]}]")
	local := testenv.Dir(t)
	h.image("cache_to = [%q, %q]", registry.Host+"/cache:agent", "type=local,dest="+local)
	first := h.apply()
	for _, cache := range []string{"type=registry,ref=" + registry.Host + "/cache:agent", "type=local,src=" + local} {
		other := newHost(t)
		other.Dir = h.Dir
		again := other.build("--builder", testenv.NewBuildKit(t), "--cache-from", registry.Host+"/cache:absent", "--cache-from", cache)
		steps := regexp.MustCompile(`(?m)^(#\d+) \S+: (create|prepare|copy|run)\b`).FindAllStringSubmatch(again.progress, -1)
		require.GreaterOrEqual(t, len(steps), 5, again.progress)
		for _, step := range steps {
			// A cached step whose layers arrive before the display's next update shows their download in place of CACHED.
			require.Regexp(t, "(?m)^"+step[1]+" (CACHED$|CANCELED$|sha256:)", again.progress, step[0])
		}
		require.Equal(t, h.InImage(first.Reference, "cat /random"), other.InImage(again.Reference, "cat /random"))
	}
}

func TestCopiesGiveOneDigestOnEmptyCaches(t *testing.T) {
	t.Parallel()
	var digests []string
	for _, mode := range []os.FileMode{0o600, 0o664} {
		h := newHost(t)
		h.Write("src/deep/file", "same")
		require.NoError(t, os.Chmod(h.Path("src/deep/file"), mode))
		h.spec("steps: [{copy: src, to: new/dir}, {copy: src/deep/file, to: /usr/local/bin/file}, {copy: src, to: /etc/}, {copy: src/deep/file, to: ~/}]")
		digests = append(digests, h.build("--builder", testenv.NewBuildKit(t)).Digest)
	}
	require.Equal(t, digests[0], digests[1])
}

func TestARegistryThatFails(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	repository := registry.Host + "/agent"
	h.spec("env: {VERSION: 1}")
	first := h.build("--push", repository, "--tag", "latest", "--register", "--alias", "agent:latest")
	requireFirstAlone := func() {
		registry.Intercept(nil)
		tags, err := crane.ListTags(repository)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"latest", first.SourceHash[:12]}, tags)
		latest, err := crane.Digest(repository + ":latest")
		require.NoError(t, err)
		require.Equal(t, first.Digest, latest)
		require.Equal(t, map[string]string{first.Reference: first.Digest, "agent:latest": first.Digest}, h.Store.Images(t))
	}
	h.Write("file", strings.Repeat("new layer ", 1000))
	h.spec("steps: [{copy: file, to: /file}]")
	flags := []string{"--push", repository, "--tag", "latest", "--register", "--alias", "agent:latest"}

	const password = "marked-registry-password"
	login := func(password string) {
		dir := testenv.Dir(t)
		auth, _ := json.Marshal(map[string]string{"username": "ci", "password": password})
		testenv.WriteFiles(t, dir, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: %s}}`, registry.Host, auth)})
		h.Env = append(h.Env, "DOCKER_CONFIG="+dir)
	}
	registry.RequireLogin("ci", "another")
	login(password)
	refused := h.failBuild(append(flags, "--builder", "unix:///nonexistent")...)
	require.Contains(t, refused, "run `docker login "+registry.Host+"`", "the refusal comes before the build")
	require.NotContains(t, refused, password)
	requireFirstAlone()

	var cuts atomic.Int32
	cut := func(w http.ResponseWriter, r *http.Request) {
		cuts.Add(1)
		_, _ = io.CopyN(io.Discard, r.Body, 50)
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = connection.Close()
		}
	}
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			cut(w, r)
		}
		return r.Method == http.MethodPatch
	})
	testenv.RequireAll(t, h.failBuild(flags...), "--push: cannot push", "try again")
	require.Greater(t, cuts.Load(), int32(2))
	requireFirstAlone()

	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v2/" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return r.URL.Path != "/v2/"
	})
	require.Contains(t, h.failBuild(flags...), "still limits requests")
	requireFirstAlone()

	// Each kind of request fails once in each way, and then the push goes through.
	failures := map[string]chan int{}
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch, http.MethodPut} {
		failures[method] = make(chan int, 2)
		failures[method] <- http.StatusTooManyRequests
		failures[method] <- http.StatusServiceUnavailable
	}
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		select {
		case status := <-failures[r.Method]:
			w.WriteHeader(status)
			return true
		default:
			return false
		}
	})
	second := h.build(flags...)
	for method, left := range failures {
		require.Empty(t, left, method)
	}
	require.Contains(t, filesOf(t, pulled(t, repository+":latest")), "file")
	require.Equal(t, []string{second.Reference, "agent:latest"}, h.References())
}

func TestAPlatformThatTheBuilderCannotRun(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	// No emulator runs this, so the test holds on a machine that has some.
	foreign := baseImage(t, otherArchitecture, v1.Config{}, map[string]string{"usr/bin/sh": "\x7fELF for another machine"})
	require.NoError(t, crane.Push(foreign, registry.Host+"/foreign:1"))
	h.spec("base: " + registry.Host + "/foreign:1")
	require.Contains(t, h.failBuild(), "it is for linux/"+otherArchitecture)
	if !strings.Contains(h.CLI("doctor").Stdout, "linux/"+otherArchitecture) {
		testenv.RequireAll(t, h.failBuild("--platform", otherArchitecture), "--platform: ", "cannot run linux/"+otherArchitecture, "qemu-user-static")
	}
	require.Contains(t, h.failBuild("--platform", "linux/riscv64"), "use linux/amd64 or linux/arm64")
}
