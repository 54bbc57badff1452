// Package builder runs a build on BuildKit from this host: it finds or starts a daemon, offers it
// the files and secrets, and exports the image.
package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/hashicorp/go-hclog"
	"github.com/moby/buildkit/client"

	// Each adds its scheme of address to the client.
	_ "github.com/moby/buildkit/client/connhelper/dockercontainer"
	_ "github.com/moby/buildkit/client/connhelper/kubepod"
	_ "github.com/moby/buildkit/client/connhelper/nerdctlcontainer"
	_ "github.com/moby/buildkit/client/connhelper/podmancontainer"
	_ "github.com/moby/buildkit/client/connhelper/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Private, as an address, skips the search and uses our own buildkitd.
const Private = "private"

const answerTimeout = 20 * time.Second

// Finder says where BuildKit may be.
type Finder struct {
	// Address is the user's choice. When it is set, nothing else is tried.
	Address string
	TLS     TLS
	// Sockets are where a local buildkitd may listen, and DockerSockets where a Docker engine
	// may when neither DOCKER_HOST nor a context names one.
	Sockets, DockerSockets []string
	// Dir holds the private buildkitd's cache, and Idle is how long that outlives its last build.
	Dir  string
	Idle time.Duration
	// DockerDir holds what is needed to clean a Docker engine after a kill.
	DockerDir string
	// KeysDir holds the copyKeys that no build is using.
	KeysDir string
	// Timeout is how long a connected builder may be silent. Zero is for ever.
	Timeout time.Duration
	Network outbound.Network
}

// NewFinder looks at the setting, at BUILDKIT_HOST, at buildkitd's usual sockets, then at Docker.
func NewFinder(setting, cacheDir string, network outbound.Network) Finder {
	finder := Finder{
		Address:   cmp.Or(setting, os.Getenv("BUILDKIT_HOST")),
		Dir:       filepath.Join(cacheDir, "buildkit"),
		DockerDir: filepath.Join(cacheDir, "docker"),
		KeysDir:   filepath.Join(cacheDir, "sent"),
		Idle:      DefaultIdle,
		Timeout:   2 * time.Minute,
		Network:   network,
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		finder.Sockets = append(finder.Sockets, filepath.Join(dir, "buildkit", "buildkitd.sock"))
		finder.DockerSockets = append(finder.DockerSockets, filepath.Join(dir, "docker.sock"))
	}
	finder.Sockets = append(finder.Sockets, "/run/buildkit/buildkitd.sock")
	finder.DockerSockets = append(finder.DockerSockets, "/var/run/docker.sock")
	if home, err := os.UserHomeDir(); err == nil {
		for _, socket := range []string{".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock"} {
			finder.DockerSockets = append(finder.DockerSockets, filepath.Join(home, socket))
		}
	}
	return finder
}

// Builder is a connection to BuildKit.
type Builder struct {
	Address string
	client  *client.Client
	// docker is nil for a plain buildkitd.
	docker  *engine
	network outbound.Network
	keysDir string
	release func()
	// watch ends with Close, or when the builder falls silent.
	watch   context.Context
	unwatch context.CancelCauseFunc
}

// Connect returns the first BuildKit that answers, and starts the private one if there is none.
func (f Finder) Connect(ctx context.Context) (*Builder, error) {
	dockerContext, isContext := strings.CutPrefix(f.Address, Docker+"://")
	switch {
	case f.Address == "":
		return f.search(ctx)
	case f.Address == Private:
		return f.connectPrivate(ctx)
	case f.Address == Docker:
		return f.connectDocker(ctx, "")
	case isContext:
		return f.connectDocker(ctx, dockerContext)
	}
	options, err := f.TLS.options(f.Address)
	if err != nil {
		return nil, err
	}
	builder, err := f.dial(ctx, f.Address, options...)
	if err != nil {
		return nil, fmt.Errorf("no BuildKit answers at %s (%w). %s", f.Address, err, cmp.Or(f.TLS.fix(f.Address, err),
			"Start it with `buildkitd --addr ADDRESS`, correct the provider's buildkit_address or BUILDKIT_HOST, or unset both to use Docker or a private buildkitd"))
	}
	return builder, nil
}

func (f Finder) search(ctx context.Context) (*Builder, error) {
	for _, socket := range f.Sockets {
		builder, err := f.dial(ctx, "unix://"+socket)
		if err == nil {
			return builder, nil
		}
		hclog.FromContext(ctx).Debug("no usable buildkitd", "socket", socket, "error", err)
	}
	builder, dockerErr := f.connectDocker(ctx, "")
	if dockerErr == nil {
		return builder, nil
	}
	hclog.FromContext(ctx).Debug("no usable Docker", "error", dockerErr)
	builder, err := f.connectPrivate(ctx)
	if err != nil && !errors.Is(dockerErr, errNoDocker) {
		return nil, fmt.Errorf("%w\n\nNor is there another builder: %w", dockerErr, err)
	}
	return builder, err
}

func (f Finder) dial(ctx context.Context, address string, options ...client.ClientOpt) (*Builder, error) {
	c, err := client.New(ctx, address, options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := c.ListWorkers(ctx); err != nil {
		_ = c.Close()
		return nil, plainError(err)
	}
	builder := &Builder{Address: address, client: c, network: f.Network, keysDir: f.KeysDir, release: func() {}}
	builder.startWatch(ctx, f.Timeout)
	return builder, nil
}

// Describe tells the builder's version and the platforms that it runs.
func (b *Builder) Describe(ctx context.Context) (string, error) {
	workers, err := b.client.ListWorkers(ctx)
	if err != nil || len(workers) == 0 {
		return "", cmp.Or(err, errors.New("it has no worker: see its log"))
	}
	var runs []string
	for _, platform := range workers[0].Platforms {
		if name := spec.PlatformName(platforms.Format(platform)); name != "" {
			runs = append(runs, name)
		}
	}
	program := "BuildKit " + workers[0].BuildkitVersion.Version
	if b.docker != nil {
		program = b.docker.String()
	}
	return fmt.Sprintf("%s at %s, for %s", program, b.Address, strings.Join(runs, " and ")), nil
}

// Close ends the connection. The private buildkitd's idle time starts when its last one ends.
func (b *Builder) Close() {
	b.unwatch(nil)
	_ = b.client.Close()
	b.release()
}
