// Package msb is the only code that runs the msb program. Every call but Attach has a time limit and
// goes to one local store.
package msb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/mod/semver"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// MinVersion is the oldest msb that we drive. Older ones have no strict mode.
const MinVersion = "0.6.18"

const installCommand = "curl -fsSL https://install.microsandbox.dev | sh"

// Client runs one msb program on one store.
type Client struct {
	// These are msb's commands, by the kind of object.
	Sandboxes Sandboxes
	Volumes   Volumes
	Images    Images

	system  System
	home    string
	setting string
	// configFile is msb's config.json, and managedFile the administrator's overrides.
	configFile, managedFile string
	// trusted skips the runs of msb that tell its version and the user's backend.
	trusted bool

	mu       sync.Mutex
	binary   string
	version  string
	failure  error
	failedAt time.Time

	listings, sandboxListings hostfile.SharedReads[struct{}, map[string]string]
}

// New makes a client without running anything. An empty binary means MSB_PATH, then PATH, then
// the store's bin directory. An empty home means MSB_HOME, then ~/.microsandbox.
func New(system System, binary, home string) (*Client, error) {
	if binary == "" {
		binary = os.Getenv("MSB_PATH")
	}
	if home == "" {
		home = os.Getenv("MSB_HOME")
	}
	if home == "" {
		home = "~/.microsandbox"
	}
	home, err := hostfile.Absolute("", home)
	if err != nil {
		return nil, err
	}
	return withCommands(&Client{
		system: system, home: home, setting: binary,
		configFile: cmp.Or(os.Getenv("MSB_CONFIG_PATH"), filepath.Join(home, "config.json")), managedFile: managedFile,
	}), nil
}

func withCommands(c *Client) *Client {
	c.Sandboxes.msb, c.Volumes.msb, c.Images.msb = c, c, c
	return c
}

// Trusted is a client that runs msb without first checking it. It is for commands in a VM that a
// checked msb has booted, whose rules no later msb can change. Its Check gives no version.
func (c *Client) Trusted() *Client {
	return withCommands(&Client{system: c.system, home: c.home, setting: c.setting, configFile: c.configFile, managedFile: c.managedFile, trusted: true})
}

// Home is the store's directory, MSB_HOME. msb's config file can put its data elsewhere: ask
// Sandboxes.Dir and Volumes.Path.
func (c *Client) Home() string { return c.home }

// RecordsDir holds our records and locks. It is inside the store, so that all who share the
// store share them, and they go when the store goes.
func (c *Client) RecordsDir() string { return filepath.Join(c.home, "terraform") }

var versionOutput = lexical.Pattern(`^msb (\d+\.\d+\.\d+)`)

// Check finds msb and makes sure that it is new enough. It returns the program's path and version.
func (c *Client) Check(ctx context.Context) (binary, version string, err error) {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.binary != "" {
		return c.binary, c.version, nil
	}
	// Those who queued behind a check share its failure, or each would wait out an msb that hangs.
	if asked.Before(c.failedAt) {
		return "", "", c.failure
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			c.failure, c.failedAt = err, time.Now()
		}
	}()
	if binary, err = c.find(); err != nil || c.trusted {
		return binary, "", err
	}
	out, err := c.runOnce(ctx, binary, call{args: []string{"--version"}})
	if err != nil {
		return "", "", err
	}
	match := versionOutput().FindSubmatch(out)
	if match == nil {
		return "", "", fmt.Errorf("%s is not msb: `--version` printed %.80q. Set the provider's msb_path to the msb program", binary, out)
	}
	version = string(match[1])
	if !AtLeast(version, MinVersion) {
		return "", "", fmt.Errorf("%s is msb %s, and %s or later is needed. Upgrade it with: msb self update", binary, version, MinVersion)
	}
	if err := c.checkBackend(ctx, binary); err != nil {
		return "", "", err
	}
	c.binary, c.version = binary, version
	return binary, version, nil
}

// AtLeast compares two msb versions.
func AtLeast(version, wanted string) bool { return semver.Compare("v"+version, "v"+wanted) >= 0 }

func (c *Client) find() (string, error) {
	if c.setting != "" {
		path := c.setting
		if filepath.Base(path) != path {
			var err error
			if path, err = hostfile.Absolute("", path); err != nil {
				return "", err
			}
		}
		path, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("cannot run msb: %w. Correct the provider's msb_path or MSB_PATH, or install msb with: %s", err, installCommand)
		}
		return path, nil
	}
	for _, candidate := range []string{"msb", filepath.Join(c.home, "bin", "msb")} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("msb is not on PATH. For sandboxes on another machine, set the provider's host, or --host. Otherwise set msb_path, or install it with: " + installCommand)
}

// checkBackend stops when the user's own msb would talk to the cloud, because they would not
// find there what we make here. After this check every call is pinned to the local store.
func (c *Client) checkBackend(ctx context.Context, binary string) error {
	fix := "set MSB_BACKEND=local, which overrides MSB_PROFILE and the active_profile in " + c.configFile
	out, err := c.runOnce(ctx, binary, call{args: []string{"context", "--format", "json"}, usersBackend: true})
	if err != nil {
		return fmt.Errorf("%w\nThis provider drives only msb's local backend: %s", err, fix)
	}
	backend, err := parseJSON[struct{ Kind, Source string }]("context", out)
	if err != nil || backend.Kind == "local" {
		return err
	}
	if backend.Source == "managed" {
		fix = fmt.Sprintf("the active_profile in %s chooses it, so %s", c.managedFile, askAdministrator)
	}
	return fmt.Errorf("msb is set to its %q backend, and this provider drives only the local one: %s", backend.Kind, fix)
}
