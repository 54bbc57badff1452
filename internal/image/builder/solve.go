package builder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session/secrets/secretsprovider"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// product is how we show in BuildKit's history.
const product = "terraform-provider-msb"

// Request is one build.
type Request struct {
	// Jobs are the platforms of one spec.
	Jobs []*recipe2llb.Job
	// Base is what their base is loaded from: itself, or the layout that one in msb was saved to.
	Base spec.Base
	// FillBase, if set, adds the layers to that layout.
	FillBase func() error
	Secrets  map[string]string
	Consoles []Console
	// Warn, if set, is told of each warning of a step that ran.
	Warn func(string)
	// Compression is empty for plain layers.
	Compression        string
	Provenance         bool
	CacheFrom, CacheTo []string
	// Scratch makes an empty directory that lasts as long as the image is used.
	Scratch func(context.Context) (string, error)
	// TakeAhead, if set, is given finished layers while the build goes on, where the builder allows it.
	TakeAhead func(context.Context, oci.Layers) error

	// ahead serves TakeAhead.
	ahead *ahead
	// keys name the builder's copies of the files.
	keys copyKeys
	// ask takes the place of the build.
	ask func(recipe2llb.Asker) error
	// noLayouts is set for Docker's classic image store, which is sent a layout as one tar.
	noLayouts bool
}

func (b *Builder) solve(ctx context.Context, request Request, exports ...client.ExportEntry) (*client.SolveResponse, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	options, err := b.solveOptions(request, abort)
	if err != nil {
		return nil, err
	}
	options.Exports = exports

	progress, err := watchProgress(request.Consoles, slices.AppendSeq(outbound.ProxyPasswords(), maps.Values(request.Secrets)), request.ahead)
	if err != nil {
		return nil, err
	}
	request.keys = takeCopyKeys(b.keysDir, request)
	var stepErr *recipe2llb.StepError // the trip through BuildKit would keep only its text
	response, err := b.client.Build(ctx, options, product, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		result, err := request.build(ctx, c)
		stepErr, _ = errors.AsType[*recipe2llb.StepError](err)
		return result, err
	}, progress.statuses)
	failed := progress.wait()
	if request.Warn != nil {
		for _, warning := range progress.warnings {
			request.Warn(warning)
		}
	}
	switch {
	case err == nil:
		request.keys.putBack(b.keysDir)
		return response, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case b.isGone(ctx):
		err = plainError(err)
		return nil, fmt.Errorf("BuildKit at %s went away during the build (%w), and nothing was registered. See its log, and run this again",
			b.Address, cmp.Or(context.Cause(b.watch), err))
	case stepErr != nil:
		stepErr.Cause = plainError(stepErr.Cause)
		return nil, stepErr
	case failed != nil:
		failed.Advice = b.proxyAdvice(ctx, failed.Output)
		return nil, failed
	case len(request.CacheTo) > 0 && (strings.Contains(err.Error(), "cache") || strings.Contains(err.Error(), "error writing")):
		return nil, fmt.Errorf("BuildKit at %s failed: %w. Check that it can reach the cache to write, and that the login may push there", b.Address, plainError(err))
	}
	return nil, fmt.Errorf("BuildKit at %s failed: %w", b.Address, plainError(err))
}

func (b *Builder) solveOptions(request Request, abort func(error)) (client.SolveOpt, error) {
	transport, err := b.network.Transport()
	if err != nil {
		return client.SolveOpt{}, err
	}
	options, err := request.sessionOptions(&http.Client{Transport: transport}, abort)
	if err != nil {
		return options, err
	}
	if options.CacheImports, err = caches(request.CacheFrom); err != nil {
		return options, err
	}
	if options.CacheExports, err = caches(request.CacheTo); err != nil {
		return options, err
	}
	if b.docker != nil && b.docker.noBridge {
		options.FrontendAttrs["force-network-mode"], options.AllowedEntitlements = "host", []string{"network.host"}
	}
	if request.Provenance {
		// The other mode would record the build's arguments, and with them a proxy's password.
		options.FrontendAttrs["attest:provenance"] = "mode=min"
	}
	for name, value := range outbound.Proxies() {
		options.FrontendAttrs["build-arg:"+name] = value
	}
	bundle, err := b.network.CABundle()
	secrets := map[string][]byte{recipe.CASecret: bundle, publicRootsSecret: outbound.PublicRoots(), recipe.BuildIDSecret: []byte(rand.Text())}
	for name, value := range request.Secrets {
		secrets[name] = []byte(value)
	}
	options.Session = append(options.Session, secretsprovider.FromMap(secrets), newLogins(b.network, &http.Client{Transport: transport}))
	return options, err
}

func caches(written []string) ([]client.CacheOptionsEntry, error) {
	var entries []client.CacheOptionsEntry
	for _, text := range written {
		cache, err := spec.ParseCache(text)
		if err != nil {
			return nil, err
		}
		entry := client.CacheOptionsEntry{Type: "registry", Attrs: map[string]string{"ref": cache.Reference, "mode": cache.Mode}}
		if cache.Dir != "" {
			dir, err := hostfile.Absolute("", cache.Dir)
			if err != nil {
				return nil, err
			}
			entry = client.CacheOptionsEntry{Type: "local", Attrs: map[string]string{"src": dir, "dest": dir, "mode": cache.Mode}}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

var wrapping = lexical.Pattern(`rpc error: code = \w+ desc = |failed to solve: `)

// plainError drops the words that gRPC and BuildKit wrap around a cause.
func plainError(err error) error {
	return errors.New(withoutCommand(wrapping().ReplaceAllString(err.Error(), "")))
}
