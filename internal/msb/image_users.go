package msb

import "context"

// DigestsInUse is the manifest digest of every sandbox, whoever owns it and whether or not it runs.
func (c *Client) DigestsInUse(ctx context.Context) (map[string]bool, error) {
	names, err := c.SandboxNames(ctx)
	if err != nil {
		return nil, err
	}
	digests := map[string]bool{}
	for _, name := range names {
		report, err := c.inspect(ctx, name)
		if err != nil {
			return nil, err
		}
		if report != nil && report.Config != nil {
			digests[report.Config.Digest] = true
		}
	}
	return digests, nil
}
