package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/moby/buildkit/client"
	moby "github.com/moby/moby/client"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Docker, as an address, is the engine that the docker command uses. docker://NAME is a context's.
const Docker = "docker"

var errNoDocker = errors.New("no Docker engine was found: start Docker, or set DOCKER_HOST")

// engine is a Docker engine, which has a BuildKit inside it.
type engine struct {
	api     *moby.Client
	version string
	// classic is Docker's own image store, which cannot export an image to us or build several platforms.
	classic bool
	// noBridge is an engine started with --bridge=none, whose builds run only on the host's network.
	noBridge bool
	// markers is a directory that tells which images builds have put into the classic store.
	markers string
}

func (e *engine) String() string {
	if e.classic {
		return "Docker " + e.version + " with the classic image store"
	}
	return "Docker " + e.version + " with the containerd image store"
}

func (f Finder) connectDocker(ctx context.Context, contextName string) (*Builder, error) {
	endpoints, err := f.dockerEndpoints(contextName)
	if err != nil {
		return nil, err
	}
	var first error
	for _, endpoint := range endpoints {
		builder, err := f.dialDocker(ctx, endpoint)
		if err == nil {
			return builder, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errNoDocker)
}

// dockerEndpoints follows the docker command: DOCKER_HOST, then DOCKER_CONTEXT, then the current context.
// Docker's own cli/command does that too, but would link its OpenTelemetry exporters and terminal code.
func (f Finder) dockerEndpoints(contextName string) ([]docker.Endpoint, error) {
	home, _ := os.UserHomeDir()
	configDir := cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
	host := os.Getenv(moby.EnvOverrideHost)
	if contextName == "" && host == "" {
		settings, _ := config.Load(configDir) // like docker, go on with what could be read
		contextName = cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext)
	}
	if contextName != "" && contextName != "default" {
		endpoint, err := contextEndpoint(configDir, contextName)
		if err != nil {
			return nil, fmt.Errorf("cannot read the Docker context %q (%w): choose one that `docker context ls` shows", contextName, err)
		}
		return []docker.Endpoint{endpoint}, nil
	}
	if host != "" {
		endpoint, err := hostEndpoint(host, cmp.Or(os.Getenv(moby.EnvOverrideCertPath), configDir))
		return []docker.Endpoint{endpoint}, err
	}
	var endpoints []docker.Endpoint
	for _, socket := range f.DockerSockets {
		if _, err := os.Stat(socket); err == nil {
			endpoints = append(endpoints, docker.Endpoint{EndpointMeta: docker.EndpointMeta{Host: "unix://" + socket}})
		}
	}
	return endpoints, nil
}

func contextEndpoint(configDir, name string) (docker.Endpoint, error) {
	contexts := store.New(filepath.Join(configDir, "contexts"),
		store.NewConfig(nil, store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} })))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return docker.Endpoint{}, err
	}
	endpoint, err := docker.EndpointFromContext(metadata)
	if err != nil {
		return docker.Endpoint{}, err
	}
	return docker.WithTLSData(contexts, name, endpoint)
}

func hostEndpoint(host, certDir string) (endpoint docker.Endpoint, err error) {
	endpoint.Host = host
	if os.Getenv(moby.EnvTLSVerify) == "" {
		return endpoint, nil
	}
	file := func(name string) string { return filepath.Join(certDir, name) }
	if endpoint.TLSData, err = dockercontext.TLSDataFromFiles(file("ca.pem"), file("cert.pem"), file("key.pem")); err != nil {
		err = fmt.Errorf("cannot read Docker's certificates (%w): correct DOCKER_CERT_PATH, or unset DOCKER_TLS_VERIFY", err)
	}
	return endpoint, err
}

func (f Finder) dialDocker(ctx context.Context, endpoint docker.Endpoint) (*Builder, error) {
	found, err := openEngine(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	builder, err := f.dial(ctx, "",
		client.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return found.api.DialHijack(ctx, "/grpc", "h2c", nil)
		}),
		client.WithSessionDialer(func(ctx context.Context, protocol string, meta map[string][]string) (net.Conn, error) {
			return found.api.DialHijack(ctx, "/session", protocol, meta)
		}))
	if err != nil {
		_ = found.api.Close()
		return nil, fmt.Errorf("%s at %s offers no BuildKit (%w): use Docker 20.10 or later, and let any proxy in front of it pass /grpc and /session", found, endpoint.Host, err)
	}
	found.markers = filepath.Join(f.DockerDir, lexical.Key(endpoint.Host))
	builder.Address, builder.docker, builder.release = endpoint.Host, found, func() { _ = found.api.Close() }
	return builder, nil
}

func openEngine(ctx context.Context, endpoint docker.Endpoint) (*engine, error) {
	options, err := endpoint.ClientOpts()
	var api *moby.Client
	if err == nil {
		api, err = moby.New(options...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use Docker at %s (%w): correct DOCKER_HOST or the Docker context", endpoint.Host, err)
	}
	found := &engine{api: api}
	if err := found.identify(ctx, endpoint.Host); err != nil {
		_ = api.Close()
		return nil, err
	}
	return found, nil
}

func (e *engine) identify(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := e.api.ServerVersion(ctx, moby.ServerVersionOptions{})
	switch {
	case errors.Is(err, fs.ErrPermission) || (err != nil && strings.Contains(err.Error(), "permission denied")):
		return fmt.Errorf("this user may not use Docker at %s: run `sudo usermod -aG docker $USER`, and log in again", host)
	case err != nil:
		return fmt.Errorf("no Docker engine answers at %s (%w): start Docker Desktop, Colima or dockerd, or correct DOCKER_HOST or the Docker context", host, err)
	}
	for _, component := range version.Components {
		if strings.Contains(component.Name, "Podman") {
			return fmt.Errorf("%s is Podman, which has no BuildKit. Run one in it:\n\n"+
				"  podman run -d --name buildkitd --privileged docker.io/moby/buildkit\n  export BUILDKIT_HOST=podman-container://buildkitd", host)
		}
	}
	info, err := e.api.Info(ctx, moby.InfoOptions{})
	if err != nil {
		return fmt.Errorf("the Docker engine at %s does not describe itself (%w): restart it", host, err)
	}
	_, err = e.api.NetworkInspect(ctx, "bridge", moby.NetworkInspectOptions{})
	e.noBridge = errdefs.IsNotFound(err)
	e.version, e.classic = version.Version, !slices.Contains(info.Info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"})
	return nil
}

func (e *engine) save(ctx context.Context, name string) (io.ReadCloser, error) {
	return e.api.ImageSave(ctx, []string{name})
}
