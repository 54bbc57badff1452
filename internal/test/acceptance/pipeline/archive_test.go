package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// archive is an apt archive that has only each package's newest version, at /archive and /mirror.
// /snapshot/TIME has every version.
type archive struct {
	t   *testing.T
	URL string

	mu sync.Mutex
	// stanzas are by package, and files by name.
	stanzas, files map[string]string
	requests       []string
}

func newArchive(t *testing.T) *archive {
	a := &archive{t: t, stanzas: map[string]string{}, files: map[string]string{}}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.URL = server.URL
	a.publish("ca-certificates", "1", "")
	return a
}

// publish replaces a package. It holds one file, which says its version.
func (a *archive) publish(name, version, depends string) {
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Test <test@example.test>\nDescription: a sample\n", name, version)
	if depends != "" {
		control += "Depends: " + depends + "\n"
	}
	control += "Provides: any-" + name + " (= 1), " + name + "-api\n"
	dir, file := testenv.Dir(a.t), name+"_"+version+".deb"
	testenv.WriteFiles(a.t, dir, map[string]string{"p/DEBIAN/control": control, "p/usr/share/" + name + "/version": version + "\n"})
	built := testenv.Run(a.t, exec.Command("sh", "-c", `chmod -R u=rwX,go=rX "$0" && dpkg-deb --root-owner-group -Zgzip --build "$0/p" "$0/p.deb"`, dir))
	require.Zero(a.t, built.Status, built.Text())
	deb := testenv.ReadFile(a.t, dir+"/p.deb")
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[file], a.stanzas[name] = deb, fmt.Sprintf("%sFilename: pool/%s\nSize: %d\nSHA256: %x\n", control, file, len(deb), sha256.Sum256([]byte(deb)))
}

var snapshotPath = regexp.MustCompile(`^/snapshot/\d{8}T\d{6}Z/pool/`)

func (a *archive) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r.URL.Path)
	index, name := strings.Join(slices.Sorted(maps.Values(a.stanzas)), "\n"), path.Base(r.URL.Path)
	switch {
	case name == "Packages":
		fmt.Fprint(w, index)
	case a.files[name] != "" && (snapshotPath.MatchString(r.URL.Path) || strings.Contains(index, "/"+name+"\n")):
		fmt.Fprint(w, a.files[name])
	default:
		http.NotFound(w, r)
	}
}

// asked gives the paths since its last call, a line each.
func (a *archive) asked() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	paths := strings.Join(a.requests, "\n")
	a.requests = nil
	return paths
}

// pushBase pushes the stand-in base with a as its only source. Nobody has signed that, so apt needs trusted.
func (a *archive) pushBase(reference string, trusted bool) {
	layers, err := testenv.BaseImage(a.t).Layers()
	require.NoError(a.t, err)
	sources := testenv.Tar(a.t, map[string]string{
		"etc/apt/sources.list":                  "",
		"etc/apt/sources.list.d/debian.sources": fmt.Sprintf("Types: deb\nURIs: %s/archive\nSuites: stable\nComponents: main\nTrusted: %t\n", a.URL, trusted),
	})
	require.NoError(a.t, crane.Push(testenv.Image(a.t, runtime.GOARCH, v1.Config{}, append(layers, static.NewLayer(sources, types.OCIUncompressedLayer))...), reference))
}
