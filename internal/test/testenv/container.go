package testenv

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	gatewaypb "github.com/moby/buildkit/frontend/gateway/pb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// ImageConfig is what msb knows of an image's configuration.
type ImageConfig struct {
	User       string
	Workdir    string `json:"working_dir"`
	Env        []string
	Labels     map[string]string
	Entrypoint []string
	Cmd        []string
}

// Config reads an image's configuration from the store.
func (m Msb) Config(t testing.TB, reference string) ImageConfig {
	t.Helper()
	var image struct{ Config ImageConfig }
	require.NoError(t, json.Unmarshal([]byte(m.Run(t, "image", "inspect", "--format", "json", reference)), &image))
	return image.Config
}

// SaveLayout writes an image of the store as an OCI layout, and returns the directory and the image's digest there.
func (m Msb) SaveLayout(t testing.TB, reference string) (dir, digest string) {
	t.Helper()
	dir, archive := Dir(t), filepath.Join(Dir(t), "image.tar")
	m.Run(t, "save", "--quiet", "--format", "oci", "--output", archive, reference)
	require.Zero(t, Run(t, exec.Command("tar", "-xf", archive, "-C", dir)).Status)
	require.NoError(t, os.Remove(archive))
	data, err := os.ReadFile(filepath.Join(dir, ocispec.ImageIndexFile))
	require.NoError(t, err)
	var index ocispec.Index
	require.NoError(t, json.Unmarshal(data, &index))
	return dir, index.Manifests[0].Digest.String()
}

// ReadFile is a file of an image in the store, which must be whole. It needs no BuildKit.
func (m Msb) ReadFile(t testing.TB, reference, name string) string {
	t.Helper()
	dir, root := m.SaveLayout(t, reference)
	defer os.RemoveAll(dir)
	image, err := oci.OpenLayout(t.Context(), dir, digest.Digest(root))
	require.NoError(t, err)
	files, err := image.Flatten(t.Context())
	require.NoError(t, err)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		require.NoError(t, err, "looking for %s", name)
		if header.Name == name {
			data, err := io.ReadAll(archive)
			require.NoError(t, err)
			return string(data)
		}
	}
}

// RunInImage runs a bash script in a container of what msb has registered: as the image's user,
// in its workdir, and with no network but loopback. It is much quicker than a microVM.
func RunInImage(t testing.TB, buildkit string, store Msb, reference, script string) Result {
	t.Helper()
	image := SaveImage(t, buildkit, store, reference)
	defer os.RemoveAll(image.dir)
	return image.Run(t, script)
}

// SavedImage runs many containers of an image for the price of one `msb save`.
type SavedImage struct {
	buildkit, dir, digest string
	layout                content.Store
	config                ImageConfig
}

// SaveImage reads an image out of the store. The result lasts as long as t.
func SaveImage(t testing.TB, buildkit string, store Msb, reference string) SavedImage {
	t.Helper()
	dir, digest := store.SaveLayout(t, reference)
	layout, err := local.NewStore(dir)
	require.NoError(t, err)
	return SavedImage{buildkit: buildkit, dir: dir, digest: digest, layout: layout, config: store.Config(t, reference)}
}

// Run is RunInImage, in a new container each time.
func (i SavedImage) Run(t testing.TB, script string) Result {
	t.Helper()
	c, err := client.New(t.Context(), i.buildkit)
	require.NoError(t, err)
	defer c.Close()

	var result Result
	options := client.SolveOpt{OCIStores: map[string]content.Store{"image": i.layout}}
	_, err = c.Build(t.Context(), options, "", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		definition, err := llb.OCILayout("localhost/image@"+i.digest, llb.OCIStore(c.BuildOpts().SessionID, "image")).Marshal(ctx)
		if err != nil {
			return nil, err
		}
		root, err := c.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), Evaluate: true})
		if err != nil {
			return nil, err
		}
		result, err = runContainer(ctx, c, root.Ref, i.config, script)
		return gateway.NewResult(), err
	}, nil)
	require.NoError(t, err)
	return result
}

func runContainer(ctx context.Context, c gateway.Client, root gateway.Reference, config ImageConfig, script string) (Result, error) {
	container, err := c.NewContainer(ctx, gateway.NewContainerRequest{
		Mounts:  []gateway.Mount{{Dest: "/", MountType: pb.MountType_BIND, Ref: root}},
		NetMode: pb.NetMode_NONE,
	})
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = container.Release(ctx) }()
	var stdout, stderr output
	process, err := container.Start(ctx, gateway.StartRequest{
		Args: []string{"/bin/bash", "-c", script}, Env: config.Env, User: config.User, Cwd: config.Workdir, Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil {
		return Result{}, err
	}
	err = process.Wait()
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if exit, ok := errors.AsType[*gatewaypb.ExitError](err); ok {
		result.Status, err = int(exit.ExitCode), nil
	}
	return result, err
}

type output struct{ strings.Builder }

func (*output) Close() error { return nil }
