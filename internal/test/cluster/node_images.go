package cluster

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/images/pod"
	"github.com/msb-terraform/terraform-provider-msb/images/release"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// NodeImages writes the archive for AddNode. It belongs in the prepare of Offline or OnVMHost.
func NodeImages(t testing.TB) string {
	t.Helper()
	platform := v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	base, err := tarball.LayerFromFile(testenv.SlimBase(t))
	require.NoError(t, err)
	ours, err := pod.Contents{
		Base: []v1.Layer{base}, Program: []byte(testenv.ReadFile(t, testenv.Provider(t))), Msb: testenv.Tool(t, "msb-"+testenv.MsbVersions[0]),
		// As scripts/emulated-host-init has it.
		Env: []string{"MSB_KRUN_KERNEL_CMDLINE=mitigations=off norandmaps init_on_alloc=0"},
	}.Image(platform)
	require.NoError(t, err)
	program, err := exec.LookPath("busybox")
	require.NoError(t, err)
	layer, err := release.Layer(release.File{Path: "/busybox", Mode: 0o755, Content: []byte(testenv.ReadFile(t, program))})
	require.NoError(t, err)
	// A shell reaps every child that it is given while it waits for its own.
	busybox, err := release.Image(platform, v1.Config{Entrypoint: []string{"/busybox", "sh", "-c", "trap exit TERM; while :; do /busybox sleep 3600 & wait; done"}}, layer)
	require.NoError(t, err)
	return writeUncompressed(t, map[string]v1.Image{PodImage: ours, BusyBox: busybox})
}

// writeUncompressed is `docker save`. Unpacking gzip would take an emulated machine minutes.
func writeUncompressed(t testing.TB, images map[string]v1.Image) string {
	file, err := os.Create(filepath.Join(testenv.Dir(t), "images.tar"))
	require.NoError(t, err)
	defer file.Close()
	archive, count := tar.NewWriter(file), 0
	add := func(name string, content []byte, err error) string {
		require.NoError(t, err)
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err = archive.Write(content)
		require.NoError(t, err)
		count++
		return name
	}
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	var entries []entry
	for tag, image := range images {
		config, err := image.RawConfigFile()
		e := entry{Config: add(fmt.Sprint(count), config, err), RepoTags: []string{tag}}
		layers, err := image.Layers()
		require.NoError(t, err)
		for _, layer := range layers {
			from, err := layer.Uncompressed()
			require.NoError(t, err)
			content, err := io.ReadAll(from)
			e.Layers = append(e.Layers, add(fmt.Sprint(count), content, err))
		}
		entries = append(entries, e)
	}
	manifest, err := json.Marshal(entries)
	add("manifest.json", manifest, err)
	require.NoError(t, archive.Close())
	return file.Name()
}
