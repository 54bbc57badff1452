package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/imagestore"
)

// images keeps a record of each resource's image, and no layers. Those are in a registry, or on this machine's shelf.
// A pod gets its own copy when it needs one, so no sandbox ever waits for an image, nor an image for a sandbox.
type images struct{ *Cluster }

type imageRecord struct {
	claim.Claim
	Reference string `json:"reference"`
	// Digest is the one that the resource was told. It stays if the image is pushed later, with other compression.
	Digest    string         `json:"digest"`
	Documents host.Documents `json:"documents"`
	// From is empty unless the image is in a registry.
	From string `json:"from,omitempty"`
	// Kept means that its resource has gone, with keep_on_destroy.
	Kept bool `json:"kept,omitempty"`
}

func (r imageRecord) Validate() error {
	_, err := r.Documents.Parse()
	return err
}

func idOf(held claim.Claim) string { return lexical.Key(held.Owner + " " + held.Holder) }

func (i images) load(ctx context.Context, held claim.Claim) (note[imageRecord], error) {
	return loadNote[imageRecord](ctx, i.Cluster, claim.Image, idOf(held))
}

// usable leaves out the images whose layers only another machine has.
func (i images) usable(ctx context.Context, key string) ([]note[imageRecord], error) {
	notes, err := listNotes[imageRecord](ctx, i.Cluster, claim.Image, key)
	return slices.DeleteFunc(notes, func(n note[imageRecord]) bool { return !i.has(n.record) }), err
}

func (i images) has(r imageRecord) bool { return r.From != "" || i.shelfOf(r.Claim).has(r.Documents) }

func (i images) find(ctx context.Context, reference string) (imageRecord, error) {
	notes, err := i.usable(ctx, lexical.Key(reference))
	if err != nil || len(notes) == 0 {
		return imageRecord{}, cmp.Or(err, fmt.Errorf("%s has no image %q that is pushed, or whose layers are on this machine. Apply its msb_image here, or give it push", i.Near.Address, reference))
	}
	// One that is pushed serves a pod best.
	return notes[max(slices.IndexFunc(notes, func(n note[imageRecord]) bool { return n.record.From != "" }), 0)].record, nil
}

// Digests has one digest for each reference, so a later resource takes that of an earlier one.
func (i images) Digests(ctx context.Context) (map[string]string, error) {
	notes, err := i.usable(ctx, "")
	digests := map[string]string{}
	for _, n := range notes {
		digests[n.record.Reference] = n.record.Digest
	}
	return digests, err
}

func (i images) Lookup(ctx context.Context, reference string) (host.Image, error) {
	r, err := i.find(ctx, reference)
	if err != nil {
		return host.Image{}, err
	}
	var config ocispec.Image
	manifest, err := r.Documents.Parse()
	if err = errors.Join(err, json.Unmarshal(r.Documents.Config, &config)); err != nil {
		return host.Image{}, fmt.Errorf("the record of the image %s is damaged: %w", reference, err)
	}
	image := host.Image{Registered: true, ExportVersion: digest.FromBytes(r.Documents.Manifest).String(), Pulled: host.ImageAnswer{Documents: r.Documents, From: r.From}}
	image.Reference, image.Digest, image.OS, image.Architecture, image.Layers = reference, r.Digest, config.OS, config.Architecture, int64(len(manifest.Layers))
	image.Config.User, image.Config.Workdir, image.Config.Env, image.Config.Labels = config.Config.User, config.Config.WorkingDir, config.Config.Env, config.Config.Labels
	for _, layer := range manifest.Layers {
		image.Size += layer.Size
	}
	return image, nil
}

func (images) Observe(_ context.Context, ref host.Ref) (claim.Claim, error) { return ref.Claim, nil }

var errNoImport = errors.New("a cluster keeps no image that could be imported: declare the msb_image, and apply. If it has pull_from, nothing is built")

func (images) Import(context.Context, string, string) (host.Ref, host.Image, error) {
	return host.Ref{}, host.Image{}, errNoImport
}

func (images) Adopt(context.Context, host.Ref, []string) error { return errNoImport }

func (images) CheckAliases(_ context.Context, _ host.Ref, aliases []string) error {
	if len(aliases) > 0 {
		return errors.New("a cluster has no store in which an alias could be used: give each sandbox the image's reference, and use push.tags for other names")
	}
	return nil
}

func (i images) Publish(ctx context.Context, request host.PublishRequest) *host.Exchange[host.ImageNeed, host.ImageAnswer, host.Published] {
	return host.Begin(func(ask func(host.ImageNeed, io.Writer) host.ImageAnswer) (done host.Published, err error) {
		done.Claim = claim.Claim{Owner: request.Owner, Holder: cmp.Or(request.Holder, claim.NewHolder())}
		n, err := i.load(ctx, done.Claim)
		if err = errors.Join(err, i.CheckAliases(ctx, request.Ref, request.Aliases)); err != nil {
			return done, err
		}
		if n.record.Reference != request.Name {
			n.record = imageRecord{Reference: request.Name}
		}
		r := &n.record
		r.Claim = done.Claim
		if request.Pushed != "" {
			i.point(ctx, r, request.Pushed)
		}
		if !i.has(*r) {
			if request.NoBuild {
				return done, nil
			}
			if err := i.obtain(ctx, r, ask); err != nil {
				return done, err
			}
		}
		// The hash is the same, so two resources that have built it apart have one image.
		if other, err := i.find(ctx, r.Reference); err == nil {
			r.Digest = other.Digest
		}
		r.Digest = cmp.Or(r.Digest, digest.FromBytes(r.Documents.Manifest).String())
		n.object.Labels[keyLabel], done.Digest = lexical.Key(r.Reference), r.Digest
		if err := n.save(ctx, i.Cluster); err != nil {
			return done, err
		}
		if err := i.shelfOf(r.Claim).tidy(*r); err != nil {
			done.Leftover = err.Error()
		}
		return done, nil
	})
}

// point notes that a registry has the image. If it does not, the record stays as it is.
func (i images) point(ctx context.Context, r *imageRecord, pushed string) {
	if _, documents, err := i.openPushed(ctx, pushed); err == nil {
		r.Documents, r.From = documents, pushed
	}
}

func (i images) obtain(ctx context.Context, r *imageRecord, ask func(host.ImageNeed, io.Writer) host.ImageAnswer) error {
	built := ask(host.ImageNeed{Image: true}, nil)
	if built.Error != "" {
		return errors.New(built.Error)
	}
	if r.Documents, r.From = built.Documents, built.From; r.From != "" {
		return nil
	}
	return i.shelfOf(r.Claim).fill(ctx, r.Documents, ask)
}

// Stage has nothing to convert.
func (images) Stage(context.Context, host.Documents) *host.Exchange[host.ImageNeed, host.ImageAnswer, host.Traffic] {
	return host.Begin(func(func(host.ImageNeed, io.Writer) host.ImageAnswer) (host.Traffic, error) {
		return host.Traffic{}, nil
	})
}

func (i images) Remove(ctx context.Context, ref host.Ref, keep bool) (host.Removal, error) {
	n, err := i.load(ctx, ref.Claim)
	switch {
	case err != nil:
	case keep && n.exists():
		n.record.Kept = true
		err = n.save(ctx, i.Cluster)
	default:
		err = errors.Join(n.delete(ctx, i.Cluster), i.shelfOf(ref.Claim).remove())
	}
	return host.Removal{}, err
}

func (i images) Prune(ctx context.Context, all, dryRun bool) (removed []string, err error) {
	notes, err := listNotes[imageRecord](ctx, i.Cluster, claim.Image, "")
	for _, n := range notes {
		if r := n.record; all && (r.Kept || imagestore.IsCommandLine(r.Claim)) {
			if removed = append(removed, r.Reference); !dryRun {
				err = errors.Join(err, n.delete(ctx, i.Cluster), i.shelfOf(r.Claim).remove())
			}
		}
	}
	slices.Sort(removed)
	return removed, err
}
