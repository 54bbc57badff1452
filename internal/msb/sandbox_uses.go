package msb

import (
	"context"
)

// Uses is the part of a sandbox that bears on others: whose it is, and what it needs from the store.
type Uses struct {
	Labels map[string]string
	Digest string `json:"manifest_digest"`
	// Mounts have a name if they are volumes.
	Mounts []struct{ Name string }
}

// Uses visits every sandbox in the store, until visit gives false. It reads no other key, so a
// sandbox that a far older msb made for someone else stands in nobody's way.
func (s Sandboxes) Uses(ctx context.Context, visit func(name string, uses Uses) (more bool)) error {
	names, err := s.Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		report, err := inspect[struct{ Config Uses }](ctx, s.msb, name, func(report shape) { checkUsesShape(report.has("config").at("config")) })
		if err != nil || (report != nil && !visit(name, report.Config)) {
			return err
		}
	}
	return nil
}
