// Package doctor checks what a host needs to build images and to run sandboxes.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Status is how a check came out.
type Status string

// A warning is for what only some uses need.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// A small image needs the first, and the full agent image with its build cache the second.
const (
	leastSpace  = 1 * units.GB
	enoughSpace = 10 * units.GB
)

// Check is one finding. Unless it is OK, Detail gives the fix.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Examine runs every check. It starts the private buildkitd if that is the builder.
func Examine(ctx context.Context, client *msb.Client, finder builder.Finder, cacheDir string) []Check {
	return []Check{
		checkMsb(ctx, client),
		checkHypervisor(),
		checkBuilder(ctx, finder),
		checkDisk(client.Home(), "MSB_HOME"),
		checkDisk(cacheDir, "XDG_CACHE_HOME, or the provider's cache_dir"),
	}
}

func checkMsb(ctx context.Context, client *msb.Client) Check {
	binary, version, err := client.Check(ctx)
	if err == nil {
		_, err = client.ImageDigests(ctx)
	}
	if err != nil {
		return Check{"msb", Failed, err.Error()}
	}
	return Check{"msb", OK, fmt.Sprintf("%s at %s", version, binary)}
}

func checkHypervisor() Check {
	if err := msb.CheckHypervisor(); err != nil {
		return Check{"kvm", Warning, err.Error() + ". Images need none"}
	}
	return Check{"kvm", OK, "this user may use the hypervisor"}
}

func checkBuilder(ctx context.Context, finder builder.Finder) Check {
	connection, err := finder.Connect(ctx)
	if err != nil {
		return Check{"builder", Failed, err.Error()}
	}
	defer connection.Close()
	description, err := connection.Describe(ctx)
	if err != nil {
		return Check{"builder", Failed, fmt.Sprintf("%s: %v", connection.Address, err)}
	}
	return Check{"builder", OK, description}
}

func checkDisk(dir, setting string) Check {
	existing := dir
	for _, err := os.Stat(existing); os.IsNotExist(err); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	var disk unix.Statfs_t
	err := unix.Access(existing+"/", unix.W_OK)
	if err == nil {
		err = unix.Statfs(existing, &disk)
	}
	if err != nil {
		return Check{"disk", Failed, fmt.Sprintf("cannot write to %s (%v): make it a writable directory, or choose another with %s", dir, err, setting)}
	}
	free := float64(disk.Bavail) * float64(disk.Bsize)
	check := Check{"disk", OK, fmt.Sprintf("%s free for %s", units.HumanSize(free), dir)}
	if free < enoughSpace {
		check.Status, check.Detail = Warning, "only "+check.Detail+": make room with `prune --all`, or choose another disk with "+setting
	}
	if free < leastSpace {
		check.Status = Failed
	}
	return check
}
