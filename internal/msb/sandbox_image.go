package msb

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const fetchTimeout = time.Hour

// Defaults reads an image's defaults. It gives nil when msb says that it has no such image.
func (i Images) Defaults(ctx context.Context, reference string) (*microvm.ImageDefaults, error) {
	image, err := i.Inspect(ctx, reference)
	if image == nil || err != nil {
		return nil, err
	}
	// msb hands down neither these labels nor a variable that has no value.
	maps.DeleteFunc(image.Config.Labels, func(key, _ string) bool {
		return key == "" || slices.ContainsFunc(microvm.ReservedLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	defaults := &microvm.ImageDefaults{Env: map[string]string{}, Labels: image.Config.Labels, Workdir: image.Config.Workdir, User: image.Config.User}
	for _, variable := range image.Config.Env {
		if key, value, set := strings.Cut(variable, "="); set {
			defaults.Env[key] = value
		}
	}
	return defaults, nil
}

// Pull pulls an image from its registry, with the user's own settings for msb.
func (i Images) Pull(ctx context.Context, reference string) error {
	_, err := i.msb.run(ctx, call{args: []string{"pull", reference, "--quiet", layered}, timeout: fetchTimeout})
	return err
}
