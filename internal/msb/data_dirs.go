package msb

import (
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// DataElsewhere lists the directories outside MSB_HOME in which msb's settings put sandboxes or volumes.
func (c *Client) DataElsewhere() (dirs []string) {
	l := c.layout()
	for _, dir := range []string{l.home, l.sandboxes, l.volumes} {
		covered := slices.ContainsFunc(append([]string{c.home}, dirs...), func(outer string) bool { return lexical.Within(dir, outer) })
		if filepath.IsAbs(dir) && !covered {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
