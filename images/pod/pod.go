// Package pod makes the image of a sandbox's pod.
package pod

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/msb-terraform/terraform-provider-msb/images/release"
	supervisor "github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
)

// Contents are all that the image has. The base must have /bin/sh, coreutils, glibc and libcap-ng.
type Contents struct {
	Base    []v1.Layer
	Program []byte
	// Msb is a directory with the bin and the lib of msb's package.
	Msb string
	Env []string
}

// Image has msb in a layer of its own, which changes less often than the program.
func (p Contents) Image(platform v1.Platform) (v1.Image, error) {
	paths, _ := filepath.Glob(filepath.Join(p.Msb, "[bl]i[nb]", "*")) // A bad pattern finds nothing.
	if len(paths) < 2 {
		return nil, fmt.Errorf("%s lacks msb or its firmware: run `scripts/tools pod`", p.Msb)
	}
	files := []release.File{{Path: "/etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: authorities()}}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, release.File{Path: filepath.Join("/usr/local", filepath.Base(filepath.Dir(path)), filepath.Base(path)), Mode: 0o755, Content: content})
	}
	msb, err := release.Layer(files...)
	if err != nil {
		return nil, err
	}
	program, err := release.Layer(release.File{Path: supervisor.Program, Mode: 0o755, Content: p.Program})
	if err != nil {
		return nil, err
	}
	return release.Image(platform, v1.Config{
		Entrypoint: []string{supervisor.Program}, Env: append([]string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, p.Env...),
		Labels: map[string]string{"org.opencontainers.image.source": "https://" + release.Module},
	}, append(p.Base, msb, program)...)
}

// authorities are Mozilla's, because the usual bases have none, and msb checks each server that it connects a guest to.
func authorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
