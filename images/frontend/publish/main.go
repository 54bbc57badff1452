// Command publish compiles the frontend, and pushes it as an image of that one file. It needs
// no base and no BuildKit. Run it in the repository:
//
//	go run ./images/frontend/publish [-arch amd64,arm64] REFERENCE...
package main

import (
	"flag"
	"fmt"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/msb-terraform/terraform-provider-msb/images/release"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/frontend"
)

// labels tell BuildKit what the frontend understands, and that it needs no network of its own.
var labels = map[string]string{
	"moby.buildkit.frontend.caps":         "moby.buildkit.frontend.inputs,moby.buildkit.frontend.subrequests,moby.buildkit.frontend.contexts",
	"moby.buildkit.frontend.network.none": "true",
	"org.opencontainers.image.source":     "https://" + release.Module,
	"org.opencontainers.image.licenses":   "MPL-2.0",
}

func main() {
	architectures := flag.String("arch", "amd64,arm64", "the builders that it must run on")
	flag.Parse()
	if err := release.Publish(*architectures, flag.Args(), imageFor); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func imageFor(platform v1.Platform) (v1.Image, error) {
	program, err := release.Compile(release.Module+"/images/frontend", platform.Architecture, "")
	if err != nil {
		return nil, err
	}
	layer, err := release.Layer(release.File{Path: frontend.Program, Mode: 0o755, Content: program})
	if err != nil {
		return nil, err
	}
	return release.Image(platform, v1.Config{Entrypoint: []string{frontend.Program}, Labels: labels}, layer)
}
