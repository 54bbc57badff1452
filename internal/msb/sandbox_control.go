package msb

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// shutdownSeconds is how long a guest has to write out its disks.
const shutdownSeconds = "60"

// Sandboxes are msb's commands for sandboxes.
type Sandboxes struct{ msb *Client }

func modifyFlags(m microvm.Modification, features Features) []string {
	flags := settingsFlags(m.Set, features)
	remove := func(flag string, names []string) {
		for _, name := range names {
			flags = append(flags, flag+"="+name)
		}
	}
	remove("--env-rm", m.RemoveEnv)
	remove("--label-rm", m.RemoveLabels)
	remove("--secret-rm", m.RemoveSecrets)
	return flags
}

// Modify changes a running sandbox live, or a stopped one for its next boot. It never
// restarts one. values must hold each secret that is set.
func (s Sandboxes) Modify(ctx context.Context, name string, change microvm.Modification, values SecretValues) error {
	features, err := s.msb.Features(ctx)
	if err != nil {
		return err
	}
	flags := modifyFlags(change, features)
	if len(flags) == 0 {
		return nil
	}
	err = s.runWithSecrets(ctx, call{args: slices.Concat([]string{"modify", name, "--format", "json"}, flags), timeout: diskTimeout}, values)
	return orIncomplete(name, orNeedsRepair(name, err))
}

// refusal finds the reasons in the report of a refused modify. The rest of it holds variables' values.
func refusal(report []byte) string {
	var plan struct {
		Conflicts []struct{ Message string }
		Changes   []struct{ Field, Disposition, Reason string }
	}
	_ = json.Unmarshal(report, &plan) // any other output gives no reasons
	var reasons []string
	for _, conflict := range plan.Conflicts {
		reasons = append(reasons, conflict.Message)
	}
	for _, change := range plan.Changes {
		reasons = append(reasons, strings.TrimSpace(change.Field+": "+change.Disposition+" "+change.Reason))
	}
	return strings.Join(reasons, "; ")
}

// Start boots a stopped or crashed sandbox. values must hold all of its secrets.
func (s Sandboxes) Start(ctx context.Context, name string, values SecretValues) error {
	err := s.runWithSecrets(ctx, call{args: []string{"start", name}, timeout: bootTimeout}, values)
	return orIncomplete(name, orNeedsRepair(name, err))
}

// Pause has the guest write out its disks, and then holds it still. It needs Features.Resume.
func (s Sandboxes) Pause(ctx context.Context, name string) error {
	_, err := s.msb.run(ctx, call{args: []string{"pause", name, "--guest-flush=required"}, timeout: diskTimeout})
	return err
}

// Resume lets a paused sandbox run on. It needs Features.Resume.
func (s Sandboxes) Resume(ctx context.Context, name string) error {
	_, err := s.msb.run(ctx, call{args: []string{"resume", name}})
	return err
}

// Stop shuts a sandbox down, and cuts its power if it does not comply in time.
func (s Sandboxes) Stop(ctx context.Context, name string) error {
	shutDown := call{args: []string{"stop", name, "--timeout=" + shutdownSeconds}}
	_, err := s.msb.run(ctx, shutDown)
	// A paused guest cannot write out its disks.
	if said(err, "cannot gracefully stop paused sandbox") && s.Resume(ctx, name) == nil {
		_, err = s.msb.run(ctx, shutDown)
	}
	if err != nil && ctx.Err() == nil {
		_, err = s.msb.run(ctx, call{args: []string{"stop", name, "--quiet", "--force"}})
	}
	return err
}

// Remove deletes a sandbox that is not running, with its root disk.
func (s Sandboxes) Remove(ctx context.Context, name string) error {
	_, err := s.msb.run(ctx, call{args: []string{"rm", name}, timeout: diskTimeout})
	if said(err, "sandbox not found") {
		return nil
	}
	return err
}

// Dir holds a sandbox's root disk. msb makes it before it lists the sandbox, and a create
// that ends in between leaves it there, where it blocks the name and no command of msb removes it.
func (s Sandboxes) Dir(name string) string { return filepath.Join(s.msb.layout().sandboxes, name) }

// NameTaken reports whether msb refused to make a sandbox or volume because it, or only its directory, exists.
func NameTaken(err error) bool {
	return said(err, "already exists") || said(err, "has an incomplete creation")
}

// DiskGone reports whether Sandboxes.Start found the sandbox half removed.
func DiskGone(err error) bool { return said(err, "sandbox state missing") }

// NeedsRestart reports whether Sandboxes.Modify changed nothing because a change cannot be made live.
func NeedsRestart(err error) bool { return said(err, "requires restart") }
