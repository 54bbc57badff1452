package store

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// worthAPull is the size below which a layer costs less than a run of msb.
const worthAPull = 1 << 20

// Ahead has msb convert layers while the rest of their image is being built. They are held under
// loopback names, so the registration or any sweep lets go of them.
type Ahead struct {
	store *Store
	used  bool
	sent  traffic
}

// Ahead is for one build. Its methods must not be called side by side.
func (s *Store) Ahead() *Ahead { return &Ahead{store: s} }

// Pull gives msb the layers, as an image of their own.
func (a *Ahead) Pull(ctx context.Context, layers oci.Layers) error {
	if layers.Size() < worthAPull {
		return nil
	}
	unlock, err := a.store.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	a.used = true
	var image metadata
	image.Manifest, image.Config = layers.Documents()
	sent, err := a.store.pull(ctx, &image, layers.Store)
	a.sent = a.sent.plus(sent)
	return err
}

// Abandon removes what was pulled for a build that has failed.
func (a *Ahead) Abandon(ctx context.Context) {
	if !a.used {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if err := a.store.Sweep(ctx); err != nil {
		hclog.FromContext(ctx).Warn("cannot remove the layers of a failed build now; the next change to an image will", "error", err)
	}
}
