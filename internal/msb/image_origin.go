package msb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const pullNever = "--pull=never"

// runCreate runs a create of image. From 0.8.2 msb boots a cached image unchecked only if it has
// noted the image as public or as loaded. It has no such note of what an earlier release cached,
// nor of what was pulled with a login. That refusal comes before msb makes anything.
func (s Sandboxes) runCreate(ctx context.Context, features Features, image string, request call, values SecretValues) error {
	refusal := s.runWithSecrets(ctx, request, values)
	if !features.notesImageOrigin || !said(refusal, "image not cached") {
		return refusal
	}
	cached, err := s.msb.Images.Require(ctx, image)
	if err != nil {
		return err
	}
	if documents, loaded := s.msb.Images.loadedDocuments(cached.Digest); loaded {
		err = s.msb.Images.loadAgain(ctx, image, documents)
	} else {
		err = s.msb.Images.checkWithRegistry(ctx, *cached, image)
		request.args[slices.Index(request.args, pullNever)] = "--pull=if-missing"
	}
	if err != nil {
		return fmt.Errorf("msb %s does not boot the image %s until it knows where that came from, and could not be shown: %w", features.Version, image, err)
	}
	return s.runWithSecrets(ctx, request, values)
}

// cachedDocuments are an image's entry in msb's cache.
type cachedDocuments struct {
	Digest   string `json:"manifest_digest"`
	Manifest string `json:"raw_manifest_json"`
	Config   string `json:"raw_config_json"`
}

// loadedDocuments finds those of an image that came from an archive. msb keeps an archive's manifest
// byte for byte, and encodes a registry's anew.
func (i Images) loadedDocuments(imageDigest string) (documents cachedDocuments, found bool) {
	dir := filepath.Join(i.msb.layout().cache, "manifests")
	entries, _ := os.ReadDir(dir) // A cache that cannot be read has none.
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil && json.Unmarshal(data, &documents) == nil && documents.Digest == imageDigest {
			if digest.FromString(documents.Manifest).String() == imageDigest {
				return documents, true
			}
		}
	}
	return cachedDocuments{}, false
}

// loadAgain keeps the image's digest, which `msb save` and a load of its archive would not.
func (i Images) loadAgain(ctx context.Context, image string, documents cachedDocuments) error {
	err := i.Load(ctx, image, os.TempDir(), func(_ context.Context, w io.Writer) error {
		return WriteStub(w, []byte(documents.Manifest), []byte(documents.Config))
	})
	if err != nil {
		return fmt.Errorf("%w\n\nA disk that the sandbox had is kept. Load the image's archive again. For an msb_image, run `msb image rm %s`. The next plan then says how much of the disk a new build keeps", err, image)
	}
	return nil
}

// checkWithRegistry lets msb ask the registry with the user's login, and makes sure that the tag has not moved.
func (i Images) checkWithRegistry(ctx context.Context, cached microvm.Image, image string) error {
	if err := i.Pull(ctx, image); err != nil {
		return err
	}
	fetched, err := i.Require(ctx, image)
	if err == nil && fetched.Digest != cached.Digest {
		err = errors.New("its registry now has another image of that name. A disk that the sandbox had is kept: make a new plan")
	}
	return err
}
