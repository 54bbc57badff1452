package msb

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// configValues are the keys of msb's config files that bear on us. Null is the same as absent.
type configValues struct {
	Home  *string
	Paths struct{ Cache, Sandboxes, Snapshots, Volumes *string }
	// Profile overrides the flag --deployment-profile.
	Profile  *string         `json:"deployment_profile"`
	Defaults sandboxDefaults `json:"sandbox_defaults"`
}

type sandboxDefaults struct {
	CPUs    *int
	Memory  *microvm.MiB `json:"memory_mib"`
	Workdir *string
	OCI     struct {
		UpperSize microvm.MiB `json:"upper_size_mib"`
		RootDisk  struct {
			Kind string
			Size microvm.MiB `json:"size_mib"`
		} `json:"root_disk"`
	}
}

// rootDiskSize is zero when none is set. That of a tmpfs is a share of the memory, and no disk's.
func (d sandboxDefaults) rootDiskSize() microvm.MiB {
	if d.OCI.RootDisk.Kind == "tmpfs" {
		return 0
	}
	return max(d.OCI.RootDisk.Size, d.OCI.UpperSize)
}

// config is the user's file with the administrator's on top, as msb reads them on each run.
type config struct {
	configValues
	// managed is the administrator's part, which overrides flags too.
	managed configValues
}

func (c *Client) config() (config, error) {
	var merged config
	if err := readConfig(c.configFile, &merged.configValues); err != nil {
		return config{}, err
	}
	c.mu.Lock()
	version := c.version
	c.mu.Unlock()
	if version != "" && !FeaturesOf(version).managedConfig {
		return merged, nil
	}
	for _, values := range []*configValues{&merged.configValues, &merged.managed} {
		if err := readConfig(c.managedFile, &struct{ Overrides *configValues }{values}); err != nil {
			return config{}, err
		}
	}
	return merged, nil
}

// readConfig leaves alone what the file does not mention.
func readConfig[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read msb's settings in %s: %w. Correct the file", path, err)
	}
	return nil
}

// layout is where msb keeps its data.
type layout struct{ home, cache, sandboxes, snapshots, volumes string }

func (c *Client) layout() layout {
	// msb too goes by its defaults when it cannot read its config file.
	config, _ := c.config()
	or := func(set *string, otherwise string) string {
		if set != nil {
			return *set
		}
		return otherwise
	}
	home := or(config.Home, c.home)
	return layout{
		home:      home,
		cache:     or(config.Paths.Cache, filepath.Join(home, "cache")),
		sandboxes: or(config.Paths.Sandboxes, filepath.Join(home, "sandboxes")),
		snapshots: or(config.Paths.Snapshots, filepath.Join(home, "snapshots")),
		volumes:   or(config.Paths.Volumes, filepath.Join(home, "volumes")),
	}
}

// DataDir is where msb keeps its database, and by default its images and disks.
func (c *Client) DataDir() string { return c.layout().home }
