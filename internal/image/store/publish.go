package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Built is an image that is not in msb yet.
type Built struct {
	// Image is one platform's.
	Image oci.Image
	// WriteArchive writes it whole, even if Image has lost a layer since it was built.
	WriteArchive func(context.Context, io.Writer) error
	// Ahead, if set, has given msb some of its layers.
	Ahead *Ahead
}

// Request asks for an image under a reference, and for aliases that point at it.
type Request struct {
	Claimant  claim.Claimant
	Reference string
	Aliases   []string
	// Build is called only if the store lacks the image. Its progress and ours go to Log.
	Build func(context.Context) (*Built, error)
	Log   io.Writer
}

var errNeedsBuild = errors.New("the store lacks the image")

// Publish makes the request true, and returns the image's digest. A failed build changes nothing.
func (s *Store) Publish(ctx context.Context, request Request) (string, error) {
	// Whoever wants the same image waits here, and then finds it built. The lock files are a
	// fixed set, because one that could be removed could not be trusted.
	unlock, err := hostfile.Lock(ctx, filepath.Join(s.msb.RecordsDir(), "building", lexical.Key(request.Reference)[:3]+".lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	var digest string
	err = claim.Await(ctx, func() (err error) {
		digest, err = s.publish(ctx, request, nil)
		return err
	})
	if !errors.Is(err, errNeedsBuild) {
		return digest, err
	}
	built, err := request.Build(ctx)
	if err != nil {
		return "", err
	}
	return s.publish(ctx, request, built)
}

// publish works from what the store has when built is nil.
func (s *Store) publish(ctx context.Context, request Request, built *Built) (digest string, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	digests, err := s.msb.ImageDigests(ctx)
	if err != nil {
		return "", err
	}
	image, _, err := s.load(request.Reference)
	if err != nil {
		return "", err
	}
	if built != nil {
		if image.Metadata, err = readMetadata(ctx, built.Image); err != nil {
			return "", err
		}
		image.Digest = built.Image.Root.Digest.String()
	} else if image.Digest == "" || digests[request.Reference] != image.Digest {
		image.Digest = ""
	}
	// An alias that is another's is refused before the build.
	for _, alias := range request.Aliases {
		if _, err := s.acquireAlias(request.Claimant, alias, digests[alias], image.Digest); err != nil {
			return "", err
		}
	}
	if image.Digest == "" {
		return "", errNeedsBuild
	}

	change := &change{store: s}
	defer func() {
		if err != nil {
			err = errors.Join(err, change.undo(ctx))
		}
	}()
	if err := change.write(image.with(request.Claimant)); err != nil {
		return "", err
	}
	if digests[request.Reference] != image.Digest {
		if image.Digest, err = s.register(ctx, request, image.Metadata, built); err != nil {
			return "", err
		}
		if err := change.write(image.with(request.Claimant)); err != nil {
			return "", err
		}
	}
	for _, alias := range request.Aliases {
		moved, err := s.acquireAlias(request.Claimant, alias, digests[alias], image.Digest)
		if err == nil {
			err = change.write(moved)
		}
		if err != nil {
			return "", err
		}
		if digests[alias] != image.Digest {
			if err := s.point(ctx, alias, image, built); err != nil {
				return "", err
			}
			change.keepLast()
		}
	}
	return image.Digest, nil
}

// point moves an alias to an image that is in the store.
func (s *Store) point(ctx context.Context, alias string, image record, built *Built) error {
	if image.Metadata != nil && image.Metadata.descriptor().Digest.String() == image.Digest {
		err := s.loadArchive(ctx, alias, image.Metadata.writeStub)
		if err == nil || ctx.Err() != nil {
			return err
		}
		hclog.FromContext(ctx).Warn("msb refused a tag without layers", "alias", alias, "error", err)
	}
	if built == nil {
		return errNeedsBuild
	}
	if err := s.loadArchive(ctx, alias, built.WriteArchive); err != nil {
		return fmt.Errorf("moving the alias %s: %w", alias, err)
	}
	return nil
}

// change is the records that one publish has written, so that a failure can put them back.
type change struct {
	store    *Store
	previous []record
}

func (c *change) write(r record) error {
	previous, _, err := c.store.load(r.Reference)
	if err != nil {
		return err
	}
	if previous.Digest == "" {
		previous.Digest = r.Digest // with no claim, so that the sweep takes it
	}
	c.previous = append(c.previous, previous)
	return c.store.save(r)
}

// keepLast is for a record that msb now agrees with. Putting the old one back would disown the alias.
func (c *change) keepLast() { c.previous = c.previous[:len(c.previous)-1] }

func (c *change) undo(ctx context.Context) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	var failures []error
	for _, previous := range slices.Backward(c.previous) {
		failures = append(failures, c.store.save(previous))
	}
	if _, err := c.store.sweep(ctx); err != nil {
		hclog.FromContext(ctx).Warn("cannot clean up after a failed registration", "error", err)
	}
	return errors.Join(failures...)
}
