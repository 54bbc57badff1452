package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// verdict is how a check came out.
type verdict string

// A warning is for what only some uses need.
const (
	passed verdict = "ok"
	warned verdict = "warning"
	failed verdict = "failed"
)

// A small image needs the first, and the full agent image with its build cache the second.
const (
	leastSpace  = 1 * units.GB
	enoughSpace = 10 * units.GB
)

// finding is the result of one check. Unless that passed, Detail gives the fix.
type finding struct {
	Name   string  `json:"name"`
	Status verdict `json:"status"`
	Detail string  `json:"detail"`
}

// examine runs every check. It starts the private buildkitd if that is the builder.
func examine(ctx context.Context, client *msb.Client, finder builder.Finder, cacheDir string) []finding {
	return []finding{
		checkMsb(ctx, client),
		checkHypervisor(client),
		checkBuilder(ctx, finder),
		checkDisk(client.DataDir(), "MSB_HOME"),
		checkDisk(cacheDir, "XDG_CACHE_HOME, or the provider's cache_dir"),
	}
}

func checkMsb(ctx context.Context, client *msb.Client) finding {
	binary, version, err := client.Check(ctx)
	if err == nil {
		_, err = client.ImageDigests(ctx)
	}
	if err != nil {
		return finding{"msb", failed, err.Error()}
	}
	check := finding{"msb", passed, fmt.Sprintf("%s at %s", version, binary)}
	warn := func(text string) { check.Status, check.Detail = warned, check.Detail+"\n"+text }
	if !msb.FeaturesOf(version).Known() {
		warn(fmt.Sprintf("This provider knows msb up to %s, and drives a newer one the same way. If something fails, upgrade the provider", msb.NewestKnown))
	}
	if err := client.CheckSettings(ctx); err != nil {
		warn("Images work, and sandboxes do not: " + err.Error())
	}
	return check
}

func checkHypervisor(client *msb.Client) finding {
	if err := client.CheckHypervisor(); err != nil {
		return finding{"kvm", warned, err.Error() + ". Images need none"}
	}
	return finding{"kvm", passed, "this user may use the hypervisor"}
}

func checkBuilder(ctx context.Context, finder builder.Finder) finding {
	connection, err := finder.Connect(ctx)
	if err != nil {
		return finding{"builder", failed, err.Error()}
	}
	defer connection.Close()
	description, err := connection.Describe(ctx)
	if err != nil {
		return finding{"builder", failed, fmt.Sprintf("%s: %v", connection.Address, err)}
	}
	return finding{"builder", passed, description}
}

func checkDisk(dir, setting string) finding {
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
		return finding{"disk", failed, fmt.Sprintf("cannot write to %s (%v): make it a writable directory, or choose another with %s", dir, err, setting)}
	}
	free := float64(disk.Bavail) * float64(disk.Bsize)
	check := finding{"disk", passed, fmt.Sprintf("%s free for %s", units.HumanSize(free), dir)}
	if free < enoughSpace {
		check.Status, check.Detail = warned, "only "+check.Detail+": make room with `prune --all`, or choose another disk with "+setting
	}
	if free < leastSpace {
		check.Status = failed
	}
	return check
}
