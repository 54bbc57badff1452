package builder

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/content/proxy"
	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config/types"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/frontend"
	"github.com/msb-terraform/terraform-provider-msb/internal/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
)

// Image is a built image whose layers are still in BuildKit. It is usable until its Builder closes.
type Image struct {
	builder  *Builder
	job      *frontend.Job
	secrets  map[string]string
	log      io.Writer
	manifest ocispec.Descriptor
}

// Build builds job and writes its progress to log. A failed step comes back as *frontend.StepError.
func (b *Builder) Build(ctx context.Context, job *frontend.Job, secrets map[string]string, log io.Writer) (*Image, error) {
	image := &Image{builder: b, job: job, secrets: secrets, log: log}
	response, err := image.export(ctx, client.ExportEntry{Attrs: map[string]string{"tar": "false"}, OutputStore: fullStore{}})
	if err != nil {
		return nil, err
	}
	descriptor, err := base64.StdEncoding.DecodeString(response.ExporterResponse[exptypes.ExporterImageDescriptorKey])
	if err == nil {
		err = json.Unmarshal(descriptor, &image.manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("BuildKit did not say which image it built (%w): use BuildKit 0.12 or later", err)
	}
	return image, nil
}

// Manifest describes the image's manifest.
func (i *Image) Manifest() ocispec.Descriptor { return i.manifest }

// Blobs reads the manifest, the configuration and single layers.
func (i *Image) Blobs() content.Provider {
	return proxy.NewContentStore(i.builder.client.ContentClient())
}

// WriteArchive writes the whole image as an OCI archive. It solves again, so it works even if
// BuildKit has dropped a layer since.
func (i *Image) WriteArchive(ctx context.Context, w io.Writer) error {
	_, err := i.export(ctx, client.ExportEntry{
		Attrs:  map[string]string{},
		Output: func(map[string]string) (io.WriteCloser, error) { return keepOpen{w}, nil },
	})
	return err
}

func (i *Image) export(ctx context.Context, export client.ExportEntry) (*client.SolveResponse, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	options, err := i.solveOptions(abort)
	if err != nil {
		return nil, err
	}
	// No name, because msb would register it too. No gzip, because msb would only undo it.
	export.Type, export.Attrs["compression"] = client.ExporterOCI, "uncompressed"
	options.Exports = []client.ExportEntry{export}

	progress, err := watchProgress(i.log, slices.AppendSeq(outbound.ProxyPasswords(), maps.Values(i.secrets)))
	if err != nil {
		return nil, err
	}
	var refusal *frontend.StepError // the trip through BuildKit would keep only its text
	response, err := i.builder.client.Build(ctx, options, "terraform-provider-msb", func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := i.job.Build(ctx, c)
		refusal, _ = errors.AsType[*frontend.StepError](err)
		return result, err
	}, progress.statuses)
	failed := progress.wait()
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case refusal != nil:
		refusal.Cause = plainError(refusal.Cause)
		return nil, refusal
	case failed != nil:
		return nil, failed
	}
	return nil, fmt.Errorf("BuildKit at %s failed: %w", i.builder.Address, plainError(err))
}

func (i *Image) solveOptions(abort func(error)) (client.SolveOpt, error) {
	network := i.builder.network
	transport, err := network.Transport()
	if err != nil {
		return client.SolveOpt{}, err
	}
	options, err := i.job.SolveOptions(&http.Client{Transport: transport}, abort)
	if err != nil {
		return options, err
	}
	for name, value := range outbound.Proxies() {
		options.FrontendAttrs["build-arg:"+name] = value
	}
	bundle, err := network.CABundle()
	secrets := map[string][]byte{recipe.CASecret: bundle}
	for name, value := range i.secrets {
		secrets[name] = []byte(value)
	}
	options.Session = append(options.Session,
		secretsprovider.FromMap(secrets),
		authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: registryLogins(network)}),
	)
	return options, err
}

func registryLogins(network outbound.Network) authprovider.AuthConfigProvider {
	return func(ctx context.Context, host string, _ []string, _ authprovider.ExpireCachedAuthCheck) (types.AuthConfig, error) {
		login, err := network.Credentials(ctx, host)
		if err != nil {
			return types.AuthConfig{}, err
		}
		return types.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken}, nil
	}
}

// fullStore claims to have every blob, so that an export makes the layers and sends none.
// The exporter calls no other method.
type fullStore struct{ content.Store }

func (fullStore) Writer(context.Context, ...content.WriterOpt) (content.Writer, error) {
	return nil, errdefs.ErrAlreadyExists
}

type keepOpen struct{ io.Writer }

func (keepOpen) Close() error { return nil }

var wrapping = regexp.MustCompile(`rpc error: code = \w+ desc = |failed to solve: |process ".*" did not complete successfully: `)

// plainError drops the words that gRPC and BuildKit wrap around a cause.
func plainError(err error) error { return errors.New(wrapping.ReplaceAllString(err.Error(), "")) }
