package inventory

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func read(t *testing.T, layers ...map[string]string) *Inventory {
	in, err := Read(t.Context(), testenv.Layout(t, testenv.SmallImage(t, v1.Config{}, layers...)), t.TempDir())
	require.NoError(t, err)
	return in
}

func TestWhatALaterLayerRemovesIsGone(t *testing.T) {
	manifest := func(name string) string { return `{"name": "` + name + `", "version": "1.0.0"}` }
	first := map[string]string{
		"etc/os-release": "ID=ubuntu\nVERSION_ID=\"24.04\"\n",
		"var/lib/dpkg/status": "Package: libc6\nStatus: install ok installed\nArchitecture: amd64\nSource: glibc (1:2.39)\nVersion: 1:2.39+b1\nConffiles:\n /etc/a 1\n\n" +
			"Package: removed\nStatus: deinstall ok config-files\nVersion: 1\n",
		"a/node_modules/@s/kept/package.json": "\ufeff" + manifest("@s/kept"), "a/node_modules/@s/kept/test/package.json": manifest("fixture"),
		"a/node_modules/hidden/package.json": manifest("hidden"), "b/node_modules/emptied/package.json": manifest("emptied"), "edited": "1",
	}
	before, after := read(t, first), read(t, first, map[string]string{"a/node_modules/.wh.hidden": "", "b/.wh..wh..opq": "", "b/+new": "", "edited": "#!/bin/sh"})
	var urls []string
	for _, p := range after.Packages {
		urls = append(urls, p.URL)
	}
	assert.Equal(t, []string{"pkg:deb/ubuntu/libc6@1:2.39%2Bb1?arch=amd64&distro=ubuntu-24.04&upstream=glibc%401:2.39", "pkg:npm/%40s/kept@1.0.0"}, urls)
	assert.Equal(t, Difference{
		Packages: []string{"- npm emptied 1.0.0", "- npm hidden 1.0.0"}, Settings: []string{},
		Files: []FileChange{
			{"/a/node_modules/hidden/package.json", "removed", "layer 1"}, {"/b/+new", "added", "layer 2"},
			{"/b/node_modules/emptied/package.json", "removed", "layer 1"}, {"/edited", "content, mode", "layer 2"},
		},
	}, Diff(before, after))
}
