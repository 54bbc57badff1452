// Package versions_test holds our calls against each version of msb and against its settings. The
// real msb makes and changes the sandboxes, and has no KVM to boot them with.
package versions_test

import (
	"context"
	"io"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const reference = "base:1"

var values = msb.SecretValues{"TOK": "a value"}

func TestMain(m *testing.M) { testenv.Main(m) }

func open(t *testing.T, store testenv.Msb) *msb.Client {
	t.Helper()
	store = store.WithoutKVM(t)
	client, err := msb.New(msb.Local(), store.Binary, store.Home)
	require.NoError(t, err)
	return client
}

func smallImage(t *testing.T) v1.Image {
	layer := static.NewLayer(testenv.Tar(t, map[string]string{"home/a/file": "text"}), types.OCIUncompressedLayer)
	return testenv.Image(t, runtime.GOARCH, v1.Config{WorkingDir: "/home/a"}, layer)
}

func load(t *testing.T, client *msb.Client) {
	t.Helper()
	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	image := smallImage(t)
	require.NoError(t, client.Images.Load(t.Context(), reference, t.TempDir(), func(_ context.Context, w io.Writer) error {
		return tarball.Write(tag, image, w)
	}))
}

// create gives what msb has recorded of a sandbox.
func create(t *testing.T, client *msb.Client, sandbox msb.NewSandbox) *microvm.Sandbox {
	t.Helper()
	sandbox.Image = reference
	require.ErrorContains(t, client.Sandboxes.Create(t.Context(), sandbox, values), "failed to start")
	return inspect(t, client, sandbox.Name)
}

func inspect(t *testing.T, client *msb.Client, name string) *microvm.Sandbox {
	t.Helper()
	made, err := client.Sandboxes.Inspect(t.Context(), name)
	require.NoError(t, err)
	require.NotNil(t, made)
	return made
}
