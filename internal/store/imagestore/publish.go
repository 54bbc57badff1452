package imagestore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Request asks for an image under a reference, and for aliases that point at it.
type Request struct {
	Claimant  claim.Claimant
	Reference string
	Aliases   []string
	// NoBuild leaves an image missing that the store lacks, and gives no digest.
	NoBuild bool
	Ask     Ask
}

var errNeedsBuild = errors.New("the store lacks the image")

// Publish makes the request true, and returns the image's digest. It asks for a build only if the store
// lacks the image. After a failure, what it has added has no claim, and is for the collector.
func (s *Store) Publish(ctx context.Context, request Request) (string, error) {
	// A second caller that wants the same image waits here, and then finds the image built. A lock whose file
	// can be removed cannot be trusted, so the lock files are a fixed set.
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
	if request.NoBuild {
		return "", nil
	}
	built := request.Ask(Need{Image: true}, nil)
	if err := built.err(); err != nil {
		return "", err
	}
	return s.publish(ctx, request, &built)
}

// publish works from what the store has when built is nil.
func (s *Store) publish(ctx context.Context, request Request, built *Answer) (digest string, err error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	digests, err := s.msb.Images.Digests(ctx)
	if err != nil {
		return "", err
	}
	image, _, err := s.load(request.Reference)
	if err != nil {
		return "", err
	}
	if built != nil {
		image.Metadata, image.Digest, image.From = &built.Documents, built.Documents.descriptor().Digest.String(), built.From
	} else if image.Digest == "" || digests[request.Reference] != image.Digest {
		image.Digest = ""
	}
	// A build can take long, so an alias that another resource holds is refused first.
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
			err = errors.Join(err, change.undo())
		}
	}()
	if err := change.write(image.with(request.Claimant)); err != nil {
		return "", err
	}
	if digests[request.Reference] != image.Digest {
		if image.Digest, err = s.register(ctx, request, *built); err != nil {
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
			if err := s.point(ctx, request.Ask, alias, image, built != nil); err != nil {
				return "", err
			}
			change.keepLast()
		}
	}
	return image.Digest, nil
}

// point moves an alias to an image that is in the store.
func (s *Store) point(ctx context.Context, ask Ask, alias string, image record, built bool) error {
	if image.Metadata != nil && image.Metadata.descriptor().Digest.String() == image.Digest {
		err := s.loadArchive(ctx, alias, image.Metadata.writeStub)
		if err == nil || ctx.Err() != nil {
			return err
		}
		hclog.FromContext(ctx).Warn("msb refused a tag without layers", "alias", alias, "error", err)
	}
	if !built {
		return errNeedsBuild
	}
	if err := s.loadArchive(ctx, alias, ask.writeArchive); err != nil {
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
		previous.Digest = r.Digest // The record has no claim, so the collector takes the image.
	}
	c.previous = append(c.previous, previous)
	return c.store.save(r)
}

// keepLast is for a record that msb now agrees with. Putting the old record back would disown the alias.
func (c *change) keepLast() { c.previous = c.previous[:len(c.previous)-1] }

func (c *change) undo() error {
	var failures []error
	for _, previous := range slices.Backward(c.previous) {
		failures = append(failures, c.store.save(previous))
	}
	return errors.Join(failures...)
}
