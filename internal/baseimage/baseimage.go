// Package baseimage finds the digest of a base, with no help from BuildKit.
package baseimage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

const registryTimeout = time.Minute

// Resolver gives bases their digests.
type Resolver struct {
	Network outbound.Network
	Hasher  *sourcehash.Hasher
}

// Resolve returns base with its digest, and with an absolute path if it is local. Only a
// registry's tag with no digest needs the network.
func (r Resolver) Resolve(ctx context.Context, base spec.Base, contextDir string) (spec.Base, error) {
	var err error
	if base.Kind == spec.FromRegistry {
		if base.Digest == "" {
			base.Digest, err = r.resolveTag(ctx, base)
		}
		return base, err
	}
	if base.Location, err = hostfile.Absolute(contextDir, base.Location); err != nil {
		return base, err
	}
	if base.Kind == spec.FromOCILayout {
		base.Digest, err = resolveLayout(base)
		return base, err
	}
	found, err := r.Hasher.File(ctx, base.Location)
	if err != nil {
		return base, fmt.Errorf("cannot read the root file system (%w): give the path of a tar file, absolute or relative to the context", err)
	}
	if base.Digest != "" && base.Digest != found {
		return base, fmt.Errorf("%s has the digest %s, not the pinned one: restore the file or change the pin", base.Location, found)
	}
	base.Digest = found
	return base, nil
}

func (r Resolver) resolveTag(ctx context.Context, base spec.Base) (digest.Digest, error) {
	tag, err := name.NewTag(base.Location + ":" + base.Tag)
	if err != nil {
		return "", err
	}
	roundTripper, err := r.Network.Transport()
	if err != nil {
		return "", err
	}
	defer roundTripper.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	options := []remote.Option{remote.WithContext(ctx), remote.WithTransport(roundTripper), remote.WithAuthFromKeychain(r.Network)}
	// A HEAD does not count against Docker Hub's limit on pulls.
	found, err := remote.Head(tag, options...)
	if err == nil {
		return digest.Parse(found.Digest.String())
	}
	fix := "Check the network and HTTPS_PROXY, or use a mirror, oci-layout:// or rootfs://"
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		switch refusal.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			fix = fmt.Sprintf("Check the name, then run `docker login %s` or set the provider's registry_auth", tag.RegistryStr())
		case http.StatusNotFound:
			fix = "The registry has no such image: check its name and tag"
		default:
			fix = "Try again later, or pin the base with @sha256:DIGEST"
		}
	}
	return "", fmt.Errorf("cannot resolve %s:%s (%w). %s", base.Location, base.Tag, err, fix)
}
