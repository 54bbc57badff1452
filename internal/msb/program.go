package msb

// Program is the path of msb, found without running it.
func (c *Client) Program() (string, error) { return c.find() }
