// Package builder finds or starts BuildKit, runs the frontend on it, and hands on the result.
package builder

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/moby/buildkit/client"

	// Each adds its scheme of address to the client.
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer"
	_ "github.com/moby/buildkit/client/connhelper/kubepod"
	_ "github.com/moby/buildkit/client/connhelper/nerdctlcontainer"
	_ "github.com/moby/buildkit/client/connhelper/podmancontainer"
	_ "github.com/moby/buildkit/client/connhelper/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/outbound"
)

// Private, as an address, skips the search and uses our own buildkitd.
const Private = "private"

const answerTimeout = 20 * time.Second

// Finder says where BuildKit may be.
type Finder struct {
	// Address is the user's choice. When it is set, nothing else is tried.
	Address string
	// Sockets are where a local buildkitd may listen.
	Sockets []string
	// Dir holds the private buildkitd's cache, and Idle is how long that outlives its last build.
	Dir     string
	Idle    time.Duration
	Network outbound.Network
}

// NewFinder looks at the setting, then at BUILDKIT_HOST, then at buildkitd's usual sockets.
func NewFinder(setting, cacheDir string, network outbound.Network) Finder {
	finder := Finder{
		Address: cmp.Or(setting, os.Getenv("BUILDKIT_HOST")),
		Dir:     filepath.Join(cacheDir, "buildkit"),
		Idle:    DefaultIdle,
		Network: network,
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		finder.Sockets = append(finder.Sockets, filepath.Join(dir, "buildkit", "buildkitd.sock"))
	}
	finder.Sockets = append(finder.Sockets, "/run/buildkit/buildkitd.sock")
	return finder
}

// Builder is a connection to BuildKit.
type Builder struct {
	Address string
	client  *client.Client
	network outbound.Network
	release func()
}

// Connect returns the first BuildKit that answers, and starts the private one if there is none.
func (f Finder) Connect(ctx context.Context) (*Builder, error) {
	switch f.Address {
	case Private:
	case "":
		for _, socket := range f.Sockets {
			builder, err := f.dial(ctx, "unix://"+socket)
			if err == nil {
				return builder, nil
			}
			hclog.FromContext(ctx).Debug("no usable buildkitd", "socket", socket, "error", err)
		}
	default:
		builder, err := f.dial(ctx, f.Address)
		if err != nil {
			return nil, fmt.Errorf("no BuildKit answers at %s (%w). Start it with `buildkitd --addr ADDRESS`, correct the provider's "+
				"buildkit_address or BUILDKIT_HOST, or unset both to use a private buildkitd", f.Address, err)
		}
		return builder, nil
	}
	return f.connectPrivate(ctx)
}

func (f Finder) dial(ctx context.Context, address string) (*Builder, error) {
	c, err := client.New(ctx, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := c.ListWorkers(ctx); err != nil {
		_ = c.Close()
		return nil, plainError(err)
	}
	return &Builder{Address: address, client: c, network: f.Network, release: func() {}}, nil
}

// Close ends the connection. The private buildkitd's idle time starts when its last one ends.
func (b *Builder) Close() {
	_ = b.client.Close()
	b.release()
}
