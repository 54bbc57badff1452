package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Verdict is how a check came out.
type Verdict string

// A warning is for what only some uses need.
const (
	Passed Verdict = "ok"
	Warned Verdict = "warning"
	Failed Verdict = "failed"
)

// A small image needs leastSpace. The full agent image, with its build cache, needs enoughSpace.
const (
	leastSpace  = 1 * units.GB
	enoughSpace = 10 * units.GB
)

// Finding is the result of one check. Unless that passed, Detail gives the fix.
type Finding struct {
	Name   string  `json:"name"`
	Status Verdict `json:"status"`
	Detail string  `json:"detail"`
}

func (w wholeStore) Examine(ctx context.Context) ([]Finding, error) {
	findings := []Finding{checkMsb(ctx, w.store.Msb), checkHypervisor(w.store.Msb)}
	setting := "MSB_HOME"
	if w.store.served {
		findings, setting = append(findings, checkLogout("/")), "a path in the host's address"
	}
	return append(findings, CheckDisk(w.store.Msb.DataDir(), setting)), nil
}

func (w wholeStore) Check(ctx context.Context) error {
	_, _, err := w.store.Msb.Check(ctx)
	return err
}

func checkMsb(ctx context.Context, client *msb.Client) Finding {
	binary, version, err := client.Check(ctx)
	if err == nil {
		_, err = client.Images.Digests(ctx)
	}
	if err != nil {
		return Finding{"msb", Failed, err.Error()}
	}
	check := Finding{"msb", Passed, fmt.Sprintf("%s at %s", version, binary)}
	warn := func(text string) { check.Status, check.Detail = Warned, check.Detail+"\n"+text }
	if !msb.FeaturesOf(version).Known() {
		warn(fmt.Sprintf("This provider knows msb up to %s, and drives a newer one the same way. If something fails, upgrade the provider", msb.NewestKnown))
	}
	if err := client.CheckSettings(ctx); err != nil {
		warn("Images work, and sandboxes do not: " + err.Error())
	}
	return check
}

func checkHypervisor(client *msb.Client) Finding {
	if err := client.CheckHypervisor(); err != nil {
		return Finding{"kvm", Warned, err.Error() + ". Images need none"}
	}
	return Finding{"kvm", Passed, "this user may use the hypervisor"}
}

// CheckDisk checks a directory of the machine that it runs on. setting is how a user chooses another directory.
func CheckDisk(dir, setting string) Finding {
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
		return Finding{"disk", Failed, fmt.Sprintf("cannot write to %s (%v): make it a writable directory, or choose another with %s", dir, err, setting)}
	}
	free := float64(disk.Bavail) * float64(disk.Bsize)
	check := Finding{"disk", Passed, fmt.Sprintf("%s free for %s", units.HumanSize(free), dir)}
	if free < enoughSpace {
		check.Status, check.Detail = Warned, "only "+check.Detail+": make room with `prune --all`, or choose another disk with "+setting
	}
	if free < leastSpace {
		check.Status = Failed
	}
	return check
}
