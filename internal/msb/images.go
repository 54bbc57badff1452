package msb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// transferTimeout bounds one pull or load. Most callers have a shorter limit of their own.
const transferTimeout = 2 * time.Hour

// layered keeps a pull from preparing a flat disk, as msb's config file can ask, in place of what we boot.
const layered = "--materialize=layered"

// ErrImageInUse is msb's refusal to remove an image while a sandbox, even a stopped one, has the same digest.
var ErrImageInUse = errors.New("a sandbox uses the image")

// Images are msb's commands for images.
type Images struct{ msb *Client }

// Digests maps each reference in the store to its manifest's digest. Callers that ask at
// the same time share one run of msb.
func (i Images) Digests(ctx context.Context) (map[string]string, error) {
	digests, err := i.msb.listings.Do(ctx, struct{}{}, func() (map[string]string, error) { return i.list(ctx) })
	return maps.Clone(digests), err
}

func (i Images) list(ctx context.Context) (map[string]string, error) {
	out, err := i.msb.run(ctx, call{args: []string{"images", "--format", "json"}})
	if err != nil {
		return nil, err
	}
	images, err := parseJSON[[]microvm.Image]("images", out)
	if err != nil {
		return nil, err
	}
	digests := make(map[string]string, len(images))
	for _, image := range images {
		if image.Reference == "" || image.Digest == "" {
			return nil, errors.New("cannot read the output of `msb images`: an image has no reference or no digest")
		}
		digests[image.Reference] = image.Digest
	}
	return digests, nil
}

// Inspect describes one image. It is nil only when msb says that there is no such image.
func (i Images) Inspect(ctx context.Context, reference string) (*microvm.Image, error) {
	out, err := i.msb.run(ctx, call{args: []string{"image", "inspect", "--format", "json", "--", reference}})
	if said(err, "image not found") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	image, err := parseReport[microvm.Image]("image inspect", out, func(image shape) {
		image.has("digest").lists("config").at("config").lists("user", "working_dir", "env", "labels")
	})
	if err == nil && image.Digest == "" {
		err = fmt.Errorf("cannot read the output of `msb image inspect`: %s has no digest", reference)
	}
	return &image, err
}

// Require is Inspect for an image that must exist.
func (i Images) Require(ctx context.Context, reference string) (*microvm.Image, error) {
	image, err := i.Inspect(ctx, reference)
	if err == nil && image == nil {
		err = fmt.Errorf("msb has no image %q in %s. See what it has with: msb images", reference, i.msb.Home())
	}
	return image, err
}

// Save writes an image as an OCI archive.
func (i Images) Save(ctx context.Context, reference, file string) error {
	_, err := i.msb.run(ctx, call{args: []string{"save", "--format", "oci", "--output", file, "--", reference}, timeout: transferTimeout})
	return err
}

// PullFromLoopback pulls, over plain HTTP, the layers that the store lacks.
func (i Images) PullFromLoopback(ctx context.Context, reference string) error {
	_, err := i.msb.run(ctx, call{
		args:    []string{"pull", "--quiet", layered, "--insecure", "--", reference},
		env:     []string{"NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"},
		timeout: transferTimeout,
	})
	return err
}

// Load registers the OCI archive that write produces. msb spools it into tempDir.
func (i Images) Load(ctx context.Context, reference, tempDir string, write func(context.Context, io.Writer) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		// Stop msb first, so that it does not take half an archive for the whole.
		if err := write(ctx, writer); err != nil {
			cancel(err)
		}
		_ = writer.Close()
	}()
	_, err := i.msb.run(ctx, call{
		args:    []string{"load", "--quiet", "--tag=" + reference},
		env:     []string{"TMPDIR=" + tempDir},
		stdin:   reader,
		timeout: transferTimeout,
	})
	cancel(nil)
	_ = reader.Close()
	<-written
	return err
}

// Remove removes references. An image's layers go with its last reference. A reference that is gone is no error.
func (i Images) Remove(ctx context.Context, references ...string) error {
	return i.remove(ctx, append([]string{"--"}, references...)...)
}

// Untag removes a reference even if a sandbox has its digest. Another reference must have that
// digest too, or the sandbox loses its layers.
func (i Images) Untag(ctx context.Context, reference string) error {
	return i.remove(ctx, "--force", "--", reference)
}

func (i Images) remove(ctx context.Context, args ...string) error {
	_, err := i.msb.run(ctx, call{args: append([]string{"image", "rm"}, args...)})
	switch {
	case said(err, "image not found"):
		return nil
	case said(err, "image in use"):
		return ErrImageInUse
	}
	return err
}
