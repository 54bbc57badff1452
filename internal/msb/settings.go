package msb

import "context"

// CheckSettings refuses a setting of msb's under which a sandbox or a volume would not be what we ask for.
func (c *Client) CheckSettings(ctx context.Context) error {
	_, _, err := c.Check(ctx)
	return err
}
