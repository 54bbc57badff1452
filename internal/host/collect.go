package host

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
)

// kind is one kind of object that goes once no resource holds it and no sandbox uses it.
type kind struct {
	lock   func(context.Context) (unlock func(), err error)
	unheld func(context.Context) ([]usage.Unheld, error)
	users  func(usage.Reader, context.Context) (usage.Users, error)
	reader usage.Reader
}

// collected names what the collector has removed, and what it has left because a sandbox uses it.
type collected struct{ removed, inUse []string }

// collect is the one collector. It reads the uses under the kind's lock, so that no sandbox can take up an
// object between the reading and the removal. With dryRun it only says what it would remove.
func (k kind) collect(ctx context.Context, dryRun bool) (c collected, err error) {
	unlock, err := k.lock(ctx)
	if err != nil {
		return c, err
	}
	defer unlock()
	unheld, unreadable := k.unheld(ctx)
	for _, object := range unheld {
		if object.Key != "" {
			k.reader.Keys = append(k.reader.Keys, object.Key)
		}
	}
	// Reading the uses may ask msb about every sandbox, so it waits until some object could be in use.
	read := sync.OnceValues(func() (usage.Users, error) { return k.users(k.reader, ctx) })
	failures := []error{unreadable}
	for _, object := range unheld {
		var users usage.Users
		if object.Key != "" {
			if users, err = read(); err != nil {
				return c, errors.Join(append(failures, err)...)
			}
		}
		var err error
		if len(users[object.Key]) == 0 && !dryRun {
			err = object.Remove(ctx)
		}
		switch {
		case len(users[object.Key]) > 0 || errors.Is(err, msb.ErrImageInUse):
			c.inUse = append(c.inUse, object.Name)
		case err != nil:
			failures = append(failures, err)
		case object.Name != "":
			c.removed = append(c.removed, object.Name)
		}
	}
	return c, errors.Join(failures...)
}

// imageKind with all also has the images that only the command line or keep_on_destroy keeps.
func (s *store) imageKind(all bool) kind {
	unheld := func(ctx context.Context) ([]usage.Unheld, error) { return s.images.Unheld(ctx, all) }
	return kind{s.images.Lock, unheld, usage.Reader.Images, usage.Reader{Msb: s.Msb}}
}

// collectAttachments removes the secrets, and owner's volumes, that only waited for a sandbox to let go of them.
// except names a sandbox whose record is about to go.
func (s *store) collectAttachments(ctx context.Context, owner, except string) error {
	uses := usage.Reader{Msb: s.Msb, Except: except}
	unheld := func(context.Context) ([]usage.Unheld, error) { return s.Volumes.Unheld(owner) }
	_, secretsErr := kind{s.Secrets.Lock, s.Secrets.Unheld, usage.Reader.Secrets, uses}.collect(ctx, false)
	_, volumesErr := kind{s.Volumes.Lock, unheld, usage.Reader.Volumes, uses}.collect(ctx, false)
	return errors.Join(secretsErr, volumesErr)
}

// tidyAttachments follows a change of a sandbox that has worked, so its failure is only a warning.
func (s *store) tidyAttachments(ctx context.Context, owner string) (warning string) {
	if err := s.collectAttachments(ctx, owner, ""); err != nil {
		return fmt.Sprintf("A secret or volume that is no longer needed could not be removed, and the next change to a sandbox tries again: %v", err)
	}
	return ""
}

// tidyImages is tidyAttachments for the images that only waited for a VM or a disk to go.
func (s *store) tidyImages(ctx context.Context) (warning string) {
	if _, err := s.imageKind(false).collect(ctx, false); err != nil {
		return fmt.Sprintf("An unused image was not removed: %v\nRemove it later with: msbtf prune", err)
	}
	return ""
}
