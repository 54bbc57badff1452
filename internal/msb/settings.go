package msb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const (
	// maxHome leaves room in a Unix socket's address for the longest path that msb puts below its home.
	maxHome = len(syscall.RawSockaddrUnix{}.Path) - len("/run/sandboxes/0123456789abcdef01234567/control.sock\x00")

	askAdministrator = "ask this machine's administrator to change it"
)

// refuse names a setting, the file that it comes from, what is wrong with it, and the fix.
func (c *Client) refuse(managed bool, setting, problem, fix string) error {
	if managed {
		return fmt.Errorf("%s in %s %s: %s", setting, c.managedFile, problem, askAdministrator)
	}
	return fmt.Errorf("%s in %s %s: %s", setting, c.configFile, problem, fix)
}

// checkedConfig makes sure that we can tell where msb keeps its data.
func (c *Client) checkedConfig(ctx context.Context) (config, error) {
	if _, _, err := c.Check(ctx); err != nil {
		return config{}, err
	}
	config, err := c.config()
	absolute := func(key string, path, managed *string) {
		if path != nil && !filepath.IsAbs(*path) {
			err = errors.Join(err, c.refuse(managed != nil, fmt.Sprintf("%s = %q", key, *path),
				"is a relative path, which versions of msb take from different directories", "write it as an absolute path"))
		}
	}
	absolute("home", config.Home, config.managed.Home)
	absolute("paths.cache", config.Paths.Cache, config.managed.Paths.Cache)
	absolute("paths.sandboxes", config.Paths.Sandboxes, config.managed.Paths.Sandboxes)
	absolute("paths.volumes", config.Paths.Volumes, config.managed.Paths.Volumes)
	return config, err
}

// CheckSettings refuses a setting of msb's under which no sandbox would work. It reads files, and
// runs nothing beyond Check.
func (c *Client) CheckSettings(ctx context.Context) error {
	config, err := c.checkedConfig(ctx)
	if err != nil {
		return err
	}
	if home := c.DataDir(); len(home) > maxHome {
		problem := fmt.Sprintf("has %d bytes, and msb's sockets fit below no more than %d", len(home), maxHome)
		if config.Home != nil {
			return c.refuse(config.managed.Home != nil, fmt.Sprintf("home = %q", home), problem, "choose a shorter path")
		}
		return fmt.Errorf("the path of msb's store, %s, %s: set MSB_HOME, or the provider's msb_home, to a shorter one", home, problem)
	}
	if kind := config.managed.Defaults.OCI.RootDisk.Kind; kind != "" && kind != "managed" {
		return c.refuse(true, fmt.Sprintf("sandbox_defaults.oci.root_disk of kind %q", kind), "overrides the layered, lasting disk that a sandbox needs", "")
	}
	return nil
}

// CheckRootDiskFile says why msb would not boot from a root disk in DisksDir.
func (c *Client) CheckRootDiskFile() error {
	config, err := c.config()
	if err == nil && config.managed.Defaults.rootDiskSize() > 0 {
		err = fmt.Errorf("sandbox_defaults.oci in %s gives every VM a new one", c.managedFile)
	}
	return errors.Join(err, microvm.CheckMountPath(c.DisksDir()))
}

// WithOverrides gives settings the processors, memory and workdir that an administrator has fixed.
func (c *Client) WithOverrides(settings microvm.Settings) microvm.Settings {
	config, _ := c.config() // CheckSandbox reports that.
	forced := config.managed.Defaults
	settings.CPUs, settings.Memory = *cmp.Or(forced.CPUs, &settings.CPUs), *cmp.Or(forced.Memory, &settings.Memory)
	settings.Workdir = *cmp.Or(forced.Workdir, &settings.Workdir)
	return settings
}

// CheckSandbox is CheckSettings, and also refuses a setting under which msb would make another VM than this one.
func (c *Client) CheckSandbox(ctx context.Context, machine microvm.Machine, settings microvm.Settings) error {
	if err := c.CheckSettings(ctx); err != nil {
		return err
	}
	features, err := c.Features(ctx)
	if err != nil {
		return err
	}
	config, err := c.config()
	overridden := func(key, attribute, value string) {
		err = errors.Join(err, fmt.Errorf("sandbox_defaults.%s in %s overrides the sandbox's %s: set %s = %s, or %s",
			key, c.managedFile, attribute, attribute, value, askAdministrator))
	}
	forced := config.managed.Defaults
	if forced.CPUs != nil && *forced.CPUs != settings.CPUs {
		overridden("cpus", "cpus", fmt.Sprint(*forced.CPUs))
	}
	if forced.Memory != nil && *forced.Memory != settings.Memory {
		overridden("memory_mib", "memory", fmt.Sprintf("%q", *forced.Memory))
	}
	if forced.Workdir != nil && *forced.Workdir != settings.Workdir {
		overridden("workdir", "workdir", fmt.Sprintf("%q", *forced.Workdir))
	}
	if size := forced.rootDiskSize(); size > 0 && settings.RootDisk > 0 && size != settings.RootDisk {
		overridden("oci", "root_disk", fmt.Sprintf("%q", size))
	}
	multiTenant := config.Profile != nil && strings.HasPrefix(*config.Profile, "multi")
	if dropped := singleTenantOnly(machine, features); multiTenant && len(dropped) > 0 {
		err = errors.Join(err, c.refuse(config.managed.Profile != nil, fmt.Sprintf("deployment_profile = %q", *config.Profile),
			"makes msb ignore "+strings.Join(dropped, ", "), "remove that setting, or do without them"))
	}
	return err
}

// singleTenantOnly names the attributes that the deployment profile multi-tenant drops without an error.
func singleTenantOnly(m microvm.Machine, features Features) (attributes []string) {
	add := func(used bool, attribute string) {
		if used {
			attributes = append(attributes, attribute)
		}
	}
	add(len(m.Ports) > 0, "ports")
	add(len(m.Network.DNSServers) > 0, "dns_servers")
	add(m.Network.PrivateAnswers, "internal_hosts")
	add(m.Network.TrustHostCAs, "trust_host_cas")
	most := features.multiTenantConnections
	add(most > 0 && m.Network.Limits.Connections > most, fmt.Sprintf("a limit of more than %d connections", most))
	return attributes
}
