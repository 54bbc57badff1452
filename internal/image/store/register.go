package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/docker/go-units"
	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// register gives msb a new image, and returns the digest that msb has for it. The fast route
// leans on behaviour that msb does not promise, so a full load stands behind it.
func (s *Store) register(ctx context.Context, request Request, image *metadata, built *Built) (string, error) {
	err := s.registerChanges(ctx, request, image, built)
	if err != nil && ctx.Err() == nil {
		hclog.FromContext(ctx).Warn("falling back to a full load", "error", err)
		_, _ = fmt.Fprintf(request.Log, "loading the whole image, because msb did not take single layers: %v\n", err)
		_, _ = s.dropLoopbackNames(ctx) // so that the load does not build on what a failed pull left
		err = s.loadArchive(ctx, request.Reference, built.WriteArchive)
	}
	digests, listErr := s.dropLoopbackNames(ctx)
	switch {
	case err != nil:
		return "", fmt.Errorf("registering %s: %w", request.Reference, err)
	case listErr != nil:
		return "", listErr
	case digests[request.Reference] == "":
		return "", fmt.Errorf("msb loaded %s and then did not have it: apply again", request.Reference)
	}
	return digests[request.Reference], nil
}

// registerChanges lets msb pull the layers that it lacks, then names the result with an archive
// that has no layers in it, because msb has no command to tag an image.
func (s *Store) registerChanges(ctx context.Context, request Request, image *metadata, built *Built) error {
	manifest, err := image.parse()
	if err != nil {
		return err
	}
	started := time.Now()
	sent, err := s.pull(ctx, image, built.Image.Store)
	if err != nil {
		return err
	}
	var early string
	if ahead := built.Ahead; ahead != nil && ahead.sent.layers > 0 {
		sent, early = sent.plus(ahead.sent), fmt.Sprintf(", with %d of them sent during the build", ahead.sent.layers)
	}
	if err := s.loadArchive(ctx, request.Reference, image.writeStub); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(request.Log, "registered %s: sent %d of %d layers to msb, %s in %.2fs%s\n",
		request.Reference, sent.layers, len(manifest.Layers), units.HumanSize(float64(sent.bytes)), time.Since(started).Seconds(), early)
	return nil
}

// pull leaves the image in msb under a loopback name.
func (s *Store) pull(ctx context.Context, image *metadata, blobs content.Provider) (traffic, error) {
	registry, err := serve(ctx, image, blobs)
	if err != nil {
		return traffic{}, err
	}
	err = s.msb.PullFromLoopback(ctx, registry.reference)
	return registry.close(), err
}

// loadArchive has msb spool into a directory of ours, so that a load that is cut short leaves nothing.
func (s *Store) loadArchive(ctx context.Context, reference string, write func(context.Context, io.Writer) error) error {
	if err := hostfile.MakeDir(s.spoolDir()); err != nil {
		return err
	}
	defer os.RemoveAll(s.spoolDir())
	return s.msb.LoadImage(ctx, reference, s.spoolDir(), write)
}

// spoolDir needs no unique name, because only the holder of the store's lock loads.
func (s *Store) spoolDir() string { return filepath.Join(s.msb.RecordsDir(), "spool") }

// dropLoopbackNames returns what the store held before.
func (s *Store) dropLoopbackNames(ctx context.Context) (digests map[string]string, err error) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if digests, err = s.msb.ImageDigests(ctx); err != nil {
		return nil, err
	}
	if err := s.removeLoopbackNames(ctx, digests); err != nil {
		hclog.FromContext(ctx).Warn("cannot remove a temporary name now; the next change to an image will", "error", err)
	}
	return digests, nil
}

// cleanupContext lets tidying finish after a Ctrl-C or a time-out.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}
