package msb

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

const fetchTimeout = time.Hour

// ReservedLabels are the prefixes that msb keeps for itself.
var ReservedLabels = []string{"sandbox.", "microsandbox.", "service."}

// ImageDefaults are the settings that a sandbox inherits from its image.
type ImageDefaults struct {
	Env     map[string]string `json:"env"`
	Labels  map[string]string `json:"labels"`
	Workdir string            `json:"workdir"`
	User    string            `json:"user,omitempty"`
}

// DefaultsOf reads an image's defaults. It gives nil when msb says that it has no such image.
func (c *Client) DefaultsOf(ctx context.Context, reference string) (*ImageDefaults, error) {
	image, err := c.InspectImage(ctx, reference)
	if image == nil || err != nil {
		return nil, err
	}
	// msb hands down neither these labels nor a variable that has no value.
	maps.DeleteFunc(image.Config.Labels, func(key, _ string) bool {
		return key == "" || slices.ContainsFunc(ReservedLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	defaults := &ImageDefaults{Env: map[string]string{}, Labels: image.Config.Labels, Workdir: image.Config.Workdir, User: image.Config.User}
	for _, variable := range image.Config.Env {
		if key, value, set := strings.Cut(variable, "="); set {
			defaults.Env[key] = value
		}
	}
	return defaults, nil
}

// FetchImage pulls an image from its registry, with the user's own settings for msb.
func (c *Client) FetchImage(ctx context.Context, reference string) error {
	_, err := c.run(ctx, call{args: []string{"pull", reference, "--quiet", layered}, timeout: fetchTimeout})
	return err
}
