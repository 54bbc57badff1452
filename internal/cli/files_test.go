package cli

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// publish puts an image with the hash of agent.yaml into a new registry.
func publish(t *testing.T) (registry *testenv.Registry, repository string) {
	registry = testenv.NewRegistry(t)
	repository = registry.Host + "/agent"
	sourceHash := strings.TrimSpace(runLine(t, "hash -f agent.yaml").Stdout)
	built := testenv.Image(t, runtime.GOARCH, v1.Config{Labels: map[string]string{hash.SourceHashLabel: sourceHash}},
		static.NewLayer(testenv.TarGz(t, map[string]string{"src/main.py": "print()"}), types.OCILayer))
	require.NoError(t, crane.Push(built, spec.Reference(repository, sourceHash)))
	return registry, repository
}

func TestEachCommandWritesThroughALinkAndClearsWhatAKillLeft(t *testing.T) {
	inCheckout(t)
	registry, repository := publish(t)
	require.NoError(t, crane.Push(testenv.SmallImage(t, v1.Config{}), registry.Host+"/base:1"))
	old := "base: " + registry.Host + "/base:1\n"
	succeeds := func(line string) func() {
		return func() {
			result := runLine(t, line)
			require.Zero(t, result.Status, result.Stderr)
		}
	}
	require.NoError(t, os.Mkdir("bin", 0o700))
	for link, write := range map[string]func(){
		"agent.tar": succeeds("build -f agent.yaml -o agent.tar --progress quiet --pull-from " + repository),
		"pin.yaml":  succeeds("pin -f pin.yaml"),
		"bin/msbtf": succeeds("install --prefix ."),
		"lock.json": func() {
			cmd := &cobra.Command{}
			cmd.SetErr(io.Discard)
			require.NoError(t, (&lockFlags{}).write(cmd, false, []resolve.Result{{Path: "lock.json", Content: []byte("{}"), Differs: true}}))
		},
	} {
		shared := t.TempDir()
		testenv.WriteFiles(t, shared, map[string]string{"file": old, hostfile.PartialPrefix + "1": "half"})
		require.NoError(t, os.Symlink(filepath.Join(shared, "file"), link))
		write()
		_, err := os.Readlink(link)
		require.NoError(t, err, link)
		require.False(t, testenv.ReadFile(t, link) == old, link)
		require.NoFileExists(t, filepath.Join(shared, hostfile.PartialPrefix+"1"), link)
	}
}

func TestHalfAnArchiveIsInNoHash(t *testing.T) {
	inCheckout(t)
	before := runLine(t, "hash -f agent.yaml")
	require.NoError(t, withArchive("src/agent.tar", nil, func(archive io.Writer) error {
		_, err := archive.Write([]byte("half"))
		entries, _ := os.ReadDir("src")
		require.Len(t, entries, 2)
		require.Equal(t, before, runLine(t, "hash -f agent.yaml"))
		return err
	}))
}

func TestNoTagIsSetAfterAFailedUpload(t *testing.T) {
	inCheckout(t)
	registry, repository := publish(t)
	var tagged []string
	registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, ".att") {
			tagged = append(tagged, request.URL.Path)
		}
		refused := request.Method == http.MethodPost
		if refused {
			w.WriteHeader(http.StatusBadRequest)
		}
		return refused
	})
	result := runLine(t, "build -f agent.yaml --progress quiet --sbom --push "+repository)
	require.Equal(t, exitFailure, result.Status)
	require.Contains(t, result.Stderr, "400")
	require.Empty(t, tagged)
}

func TestALocalCacheInTheContextIsInNoImage(t *testing.T) {
	inCheckout(t)
	_, repository := publish(t)
	testenv.WriteFiles(t, "src", map[string]string{"read/index.json": "{}", "written/index.json": "{}"})
	// With another hash the repository would not have the image, and there is no builder.
	result := runLine(t, "build -f agent.yaml -o agent.tar --progress quiet --cache-from type=local,src=src/read --cache-to type=local,dest=src/written --pull-from "+repository)
	require.Zero(t, result.Status, result.Stderr)
}
