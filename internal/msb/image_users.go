package msb

import "context"

// DigestsInUse is the manifest digest of every sandbox, whoever owns it and whether or not it runs.
func (c *Client) DigestsInUse(ctx context.Context) (map[string]bool, error) {
	out, err := c.run(ctx, call{args: []string{"ls", "--format", "json"}})
	if err != nil {
		return nil, err
	}
	sandboxes, err := parseJSON[[]struct{ Name string }]("ls", out)
	if err != nil {
		return nil, err
	}
	digests := map[string]bool{}
	for _, listed := range sandboxes {
		out, err := c.run(ctx, call{args: []string{"inspect", "--format", "json", "--", listed.Name}})
		if said(err, "sandbox not found") {
			continue
		}
		if err != nil {
			return nil, err
		}
		sandbox, err := parseJSON[struct {
			Config struct {
				Digest string `json:"manifest_digest"`
			}
		}]("inspect", out)
		if err != nil {
			return nil, err
		}
		digests[sandbox.Config.Digest] = true
	}
	return digests, nil
}
