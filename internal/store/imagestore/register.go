package imagestore

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/go-units"
	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// register gives msb a new image, and returns the digest that msb has for it. The fast route
// leans on behaviour that msb does not promise, so a full load is the fallback.
func (s *Store) register(ctx context.Context, request Request, built Answer) (string, error) {
	err := s.registerChanges(ctx, request, built)
	if err != nil && ctx.Err() == nil {
		hclog.FromContext(ctx).Warn("falling back to a full load", "error", err)
		request.Ask.notef("loading the whole image, because msb did not take single layers: %v", err)
		_, _ = s.dropLoopbackNames(ctx) // so that the load does not build on what a failed pull left
		err = s.loadArchive(ctx, request.Reference, request.Ask.writeArchive)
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
func (s *Store) registerChanges(ctx context.Context, request Request, built Answer) error {
	image := &built.Documents
	manifest, err := image.Parse()
	if err != nil {
		return err
	}
	started := time.Now()
	sent, err := s.pull(ctx, image, request.Ask)
	if err != nil {
		return err
	}
	var early string
	if built.Staged.Layers > 0 {
		sent, early = sent.Plus(built.Staged), fmt.Sprintf(", with %d of them sent during the build", built.Staged.Layers)
	}
	if err := s.loadArchive(ctx, request.Reference, image.writeStub); err != nil {
		return err
	}
	request.Ask.notef("registered %s: sent %d of %d layers to msb, %s in %.2fs%s",
		request.Reference, sent.Layers, len(manifest.Layers), units.HumanSize(float64(sent.Bytes)), time.Since(started).Seconds(), early)
	return nil
}

// Stage has msb convert some layers while the rest of their image is being built. They are held under a
// loopback name, so the registration or the collector lets go of them.
func (s *Store) Stage(ctx context.Context, layers Documents, ask Ask) (Traffic, error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return Traffic{}, err
	}
	defer unlock()
	return s.pull(ctx, &layers, ask)
}

// pull leaves the image in msb under a loopback name.
func (s *Store) pull(ctx context.Context, image *Documents, ask Ask) (Traffic, error) {
	registry, err := serve(ctx, image, ask)
	if err != nil {
		return Traffic{}, err
	}
	err = s.msb.Images.PullFromLoopback(ctx, registry.reference)
	return registry.close(), err
}

// loadArchive has msb spool into a directory of ours, so that a load that is cut short leaves nothing.
func (s *Store) loadArchive(ctx context.Context, reference string, write func(context.Context, io.Writer) error) error {
	if err := hostfile.MakeDir(s.spoolDir()); err != nil {
		return err
	}
	defer os.RemoveAll(s.spoolDir())
	return s.msb.Images.Load(ctx, reference, s.spoolDir(), write)
}

// spoolDir needs no unique name, because only the holder of the store's lock loads.
func (s *Store) spoolDir() string { return filepath.Join(s.msb.RecordsDir(), "spool") }

// dropLoopbackNames returns what the store held before.
func (s *Store) dropLoopbackNames(ctx context.Context) (digests map[string]string, err error) {
	// The tidying must finish after a Ctrl-C or a time-out too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if digests, err = s.msb.Images.Digests(ctx); err != nil {
		return nil, err
	}
	if err := s.removeLoopbackNames(ctx, digests); err != nil {
		hclog.FromContext(ctx).Warn("cannot remove a temporary name now; the next change to an image will", "error", err)
	}
	return digests, nil
}
