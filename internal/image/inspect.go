package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/platforms"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/inventory"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Inventory reads an OCI archive, an image in msb, or one in the registry that its reference names.
func (m *Manager) Inventory(ctx context.Context, reference, platform string) (*inventory.Inventory, error) {
	dir, remove, err := m.scratchDir(ctx)
	if err != nil {
		return nil, err
	}
	defer remove()
	image, err := m.open(ctx, reference, dir)
	wanted := spec.Image{Platform: platform}.WithDefaults().Platform
	if err == nil {
		image, err = image.Platform(ctx, wanted) // which also refuses a name that is no platform
	}
	var contents *inventory.Inventory
	if err == nil {
		contents, err = inventory.Read(ctx, image, dir)
	}
	// An image with no index has one platform, whichever was asked for.
	if err == nil && platform != "" && !platforms.OnlyStrict(platforms.MustParse(wanted)).Match(contents.Config.Platform) {
		err = fmt.Errorf("it is for %.60q, and has no %s variant", platforms.Format(contents.Config.Platform), wanted)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the image %s: %w", reference, err)
	}
	return contents, nil
}

func (m *Manager) open(ctx context.Context, reference, dir string) (oci.Image, error) {
	if info, err := os.Stat(reference); (err == nil && !info.IsDir()) || strings.HasSuffix(reference, ".tar") {
		return m.openArchive(ctx, reference, dir)
	}
	reference, err := m.complete(ctx, reference)
	if err != nil {
		return oci.Image{}, err
	}
	_, err = m.host.Images.Lookup(ctx, reference)
	// A bare name is never sent to Docker Hub.
	if host, _, hosted := strings.Cut(reference, "/"); err != nil && hosted && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return m.registry.Open(ctx, reference)
	} else if err != nil && spec.HashTag(reference) != "" {
		return oci.Image{}, fmt.Errorf("%w\nA rebuild removes the image that it replaces. To keep one for a diff, first run: msb save --format oci --output before.tar REFERENCE", err)
	} else if err != nil {
		return oci.Image{}, err
	}
	saved, err := m.bases.Save(ctx, spec.Base{Kind: spec.FromMsb, Location: reference}, dir)
	if err != nil {
		return oci.Image{}, err
	}
	return oci.OpenLayout(ctx, dir, saved.Digest)
}

// complete gives the reference of the one image in msb that has a bare name. Any other text stays as it is.
func (m *Manager) complete(ctx context.Context, name string) (string, error) {
	if strings.ContainsAny(name, ":@") {
		return name, nil
	}
	digests, _ := m.host.Images.Digests(ctx) // The lookup that follows reports an msb that fails.
	byDigest := map[string]string{}
	for _, reference := range slices.Sorted(maps.Keys(digests)) {
		if reference == name || reference == name+":latest" {
			return reference, nil
		}
		if strings.HasPrefix(reference, name+":") && !strings.Contains(reference[len(name):], "/") && byDigest[digests[reference]] == "" {
			byDigest[digests[reference]] = reference
		}
	}
	found := slices.Sorted(maps.Values(byDigest))
	if len(found) > 1 {
		return "", fmt.Errorf("msb has several images of that name: give one of %s", strings.Join(found, ", "))
	}
	return append(found, name)[0], nil
}

func (m *Manager) openArchive(ctx context.Context, file, dir string) (oci.Image, error) {
	image, err := oci.UnpackFile(ctx, dir, file)
	switch {
	case errors.Is(err, oci.ErrNoArchive):
		err = fmt.Errorf("it is a file, and %w: give one that `msb save --format oci` or `build --output` wrote", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		err = fmt.Errorf("the cache %s has no room to unpack it (%w): free some space there, or set XDG_CACHE_HOME to a larger disk", m.cacheDir, err)
	}
	return image, err
}
