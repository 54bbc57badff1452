package model_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
)

// verdict is what the test itself saw of the sandbox's last apply. Nothing in it comes from the provider's records.
type verdict struct {
	// standing is false when that apply failed, or there was none.
	standing bool
	told     module
	// machine is the creation time of the VM that it left.
	machine string
}

// operation is one create, update or destroy.
type operation struct {
	address           string
	existed, removing bool
	// machine is the creation time of the VM that it found.
	machine string
	// work names the disk that it found.
	work  string
	wrote bool
}

func (w *world) machine() *machine { return w.msb.Machines[name] }

func (w *world) machineID() string {
	if vm := w.machine(); vm != nil {
		return vm.CreatedAt
	}
	return ""
}

func (w *world) host() *host.Host {
	return must(host.Open(w.system(), host.Settings{MsbPath: standIn, MsbHome: w.msb.Home})).Host
}

func (w *world) shellPath() string {
	return shell.Script{Msb: must(msb.New(w.system().System, standIn, w.msb.Home)), Sandbox: name, Owner: owner}.Path()
}

func (w *world) programPath() string {
	return filepath.Join(filepath.Dir(w.shellPath()), "terraform-provider-msb")
}

func (w *world) beginOperation(address string, existed bool, planned instance) *operation {
	removing := planned.value.IsNull()
	w.operation = &operation{address: address, existed: existed, removing: removing, machine: w.machineID(), work: w.work()}
	return w.operation
}

func (w *world) endOperation(op *operation, prior instance, err error) {
	w.operation = nil
	result, inState := w.state[op.address]
	killed := errors.Is(err, errKilled)
	if err != nil && !op.existed {
		require.False(w.t, inState, "honest status: a failed create returned state")
	}
	if op.address == dev && !op.removing {
		if w.requireWorkKept(op); op.existed && err != nil && ((!killed && w.fault.at == 0) || (errors.Is(err, errCut) && op.wrote)) {
			w.requireNoWider()
		}
	}
	switch {
	case op.address != dev, killed && !op.wrote, op.removing && err != nil:
	case op.removing:
		w.verdict = verdict{}
	case err == nil || killed:
		// After a kill the apply may be complete. It is judged by the VM alone.
		w.verdict = verdict{true, w.wanted, w.machineID()}
	case op.existed:
		w.verdict = verdict{}
		require.False(w.t, result.active(), "honest status: active after a failed update")
		if applied := result.text("applied_revision"); applied != "" {
			require.Equal(w.t, prior.text("applied_revision"), applied, "honest status: a failed update is recorded as applied")
		}
	default:
		w.verdict = verdict{}
		if op.machine == "" && !w.fault.lasting {
			require.Nil(w.t, w.machine(), "honest status: a failed first boot left its VM")
		}
	}
}

// requireNoWider is the rule "off means off", after an update that failed while msb worked.
func (w *world) requireNoWider() {
	vm := w.machine()
	if vm == nil || vm.Foreign || vm.Status != "Running" {
		return
	}
	require.True(w.t, w.wanted.Enabled, "off means off: a disabled sandbox runs")
	for _, host := range hosts {
		require.False(w.t, vm.Active.reaches(host, 443) && !w.wanted.reaches(host, 443), "off means off: it still reaches %s", host)
	}
	for secret := range vm.Values {
		require.Contains(w.t, w.wanted.secrets(), secret, "off means off: it still has a secret")
	}
}

func (w *world) requireNoSecret(where, text string) {
	require.NotContains(w.t, text, mark, "hidden secrets: a secret's value is in %s", where)
	for _, value := range w.wanted.secrets() {
		require.NotContains(w.t, text, fmt.Sprintf("%.6x", sha256.Sum256([]byte(value))), "hidden secrets: a secret's hash is in %s", where)
	}
}

func locked(path string) bool {
	unlock := must(hostfile.TryLock(path))
	if unlock != nil {
		unlock()
	}
	return unlock == nil
}

func (w *world) checkWrite(path string) {
	switch dir := filepath.Dir(path); dir {
	case w.records("sandboxes"):
		require.True(w.t, locked(strings.TrimSuffix(path, "json")+"lock"), "one writer: %s is written with no lock", path)
	case w.records("secrets"), w.records("volumes"):
		require.True(w.t, locked(dir+".lock"), "one writer: %s is written with no lock", path)
	}
}

// checkCall judges what the provider asks of msb, before msb does it.
func (w *world) checkCall(ctx context.Context, call invocation) {
	t, command := w.t, call.command()
	w.requireNoSecret("argv", strings.Join(call.args, " "))
	_, limited := ctx.Deadline()
	require.True(t, limited, "one holder: `msb %s` has no time limit", command)
	w.checkDiskCall(call)
	switch command {
	case "exec":
		if vm := w.msb.Machines[call.args[1]]; vm != nil {
			require.True(t, vm.Status == "Running" && !vm.Foreign, "exec would boot a stopped VM, or enter another's")
		}
	case "volume create":
		require.FileExists(t, w.records("volumes", lexical.Key(call.args[2])+".json"), "one holder: a volume is made before its claim")
	case "volume rm":
		volume := call.args[2]
		require.NotEqual(t, theirs, volume, "one holder: another's volume is removed")
		require.False(t, volume == "data" && w.wanted.Volume, "a volume that the configuration has is removed")
		for _, vm := range w.msb.Machines {
			require.False(t, slices.ContainsFunc(vm.Config.Mounts, func(m mount) bool { return m.Name == volume }), "late removal: a volume in use is removed")
		}
	case "create", "start", "resume", "stop", "modify", "rm":
		require.NotNil(t, w.operation, "`msb %s` outside an apply", command)
		target := call.args[1]
		if command == "create" {
			target = strings.TrimPrefix(call.args[2], "--name=")
		}
		helped, _, _ := strings.Cut(target, "-disk-")
		require.True(t, locked(w.records("sandboxes", helped+".lock")), "one writer: `msb %s` with no lock", command)
		vm := w.msb.Machines[target]
		if vm == nil {
			return
		}
		require.False(t, vm.Foreign, "one holder: `msb %s` of another's sandbox", command)
		require.Contains(t, []string{"Running", "Paused", "Stopped", "Crashed"}, vm.Status, "one holder: `msb %s` in doubt", command)
	}
}

// requireRuns shows that the VM does all that m says. started includes what runs in the guest.
func (w *world) requireRuns(m module, started bool, why string) {
	t, vm := w.t, w.machine()
	require.True(t, vm != nil && !vm.Foreign && vm.Status == "Running", "%s, but our VM does not run", why)
	c := vm.Active
	for _, host := range hosts {
		for _, port := range []int64{80, 443} {
			require.Equal(t, m.reaches(host, port), c.reaches(host, port), "%s, but the network is not closed for %s:%d", why, host, port)
		}
	}
	require.True(t, maps.Equal(m.secrets(), vm.Values), "%s, but it has the secrets %v in place of %v", why, vm.Values, m.secrets())
	for _, use := range c.Network.Secrets.Secrets {
		for _, host := range hosts {
			require.Equal(t, m.hasSecretFor(host), slices.Contains(use.Passthrough, hostPattern{Exact: host}), "%s, but %s passes through wrongly to %s", why, use.Name, host)
		}
	}
	require.True(t, c.Network.Strict && c.Network.TLS.Enabled, "%s, but it is not strict, or has no TLS interception", why)
	require.True(t, m.KeepImage || m.Image == c.Image.Oci.Reference, "%s, but on another image", why)
	root := w.msb.rootDisk(*c)
	require.Equal(t, c.Image.Oci.Reference, readDisk(root).Image, "%s, but its disk shadows its image with another's files", why)
	mounted := func(guest string) bool {
		return slices.ContainsFunc(c.Mounts, func(m mount) bool { return m.Guest == guest })
	}
	require.Equal(t,
		fmt.Sprint(m.CPUs, mebibytes(m.Memory), mebibytes(m.RootDisk), m.Mode, m.Volume, m.Docker),
		fmt.Sprint(c.Resources.CPUs, c.Resources.Memory, must(os.Stat(root)).Size()>>20, c.variable("MODE"), mounted(m.volumeGuest()), mounted("/var/lib/docker")), "%s, but with other settings", why)
	if started {
		require.Equal(t, m.OnStart, slices.Contains(vm.Started, "agent"), "%s, but on_start differs", why)
		require.Equal(t, m.Docker, slices.Contains(vm.Started, "/usr/local/bin/msb-start-docker"), "%s, but Docker differs", why)
	}
}

func (w *world) requireMayBeActive(started bool, who string) {
	why := "honest status: " + who + " takes the sandbox for active"
	require.True(w.t, w.verdict.standing, "%s, but its last apply failed", why)
	require.True(w.t, w.verdict.told.Enabled, "%s, but it is disabled", why)
	require.Equal(w.t, w.verdict.machine, w.machineID(), "%s, but the VM is another", why)
	w.requireRuns(w.verdict.told, started, why)
}

type place string

const (
	nowhere place = "nowhere"
	onHost  place = "on the host"
	inGuest place = "in the guest"
)

// shell says where a command would run. The host lacks its program, so that this process stays.
func (w *world) shell() place {
	_, err := caller.Run(w.ctx, w.host(), host.Command{Sandbox: name, Owner: owner, Args: []string{"no-such-program"}})
	require.Error(w.t, err)
	w.requireNoSecret("the shell's error", err.Error())
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return onHost
	case strings.Contains(err.Error(), guestMark):
		return inGuest
	}
	return nowhere
}

// checkRules holds at any moment between two steps.
func (w *world) checkRules() (active bool, shell place) {
	switch shell = w.shell(); shell {
	case onHost:
		told := w.verdict.told
		require.True(w.t, w.verdict.standing && !told.Enabled && told.HostWhenOff, "honest status: the shell runs on the host, and was not told to")
	case inGuest:
		w.requireMayBeActive(false, "the shell")
	}
	if _, inState := w.state[dev]; inState {
		fresh, err := w.refresh(dev)
		if active = err == nil && fresh.active(); active {
			w.requireMayBeActive(true, "a refresh")
			require.Equal(w.t, fresh.text("desired_revision"), fresh.text("applied_revision"), "honest status: active with another revision")
			shown := must(egress.Decode(fresh.text("effective_policy")))
			for _, host := range hosts {
				require.Equal(w.t, w.machine().Active.reaches(host, 443), must(shown.Allows(host, 443)), "closed network: effective_policy is wrong about %s", host)
			}
		}
	}
	w.requireNoSecret("the log", w.log.String())
	w.log.Reset()
	for _, f := range w.files() {
		if filepath.Dir(f.path) != w.records("secrets") {
			w.requireNoSecret(f.path, string(f.content))
		}
		require.NotContains(w.t, string(f.content), mark+"file", "hidden secrets: a file's value is stored")
		if f.mode&os.ModeSymlink == 0 {
			require.Zero(w.t, f.mode.Perm()&0o077, "one writer: %s is not private", f.path)
		}
		if filepath.Ext(f.path) == ".lock" {
			require.False(w.t, locked(f.path), "%s is still held", f.path)
		}
	}
	return active, shell
}

// converge applies m, which must take one apply and leave an empty plan.
func (w *world) converge(m module) {
	require.NoError(w.t, w.apply(w.configure(m)))
	w.requireConverged()
}

func (w *world) requireConverged() {
	m := w.wanted
	active, shell := w.checkRules()
	wanted := nowhere
	switch vm := w.machine(); {
	case m.Sandbox && m.Enabled:
		wanted = inGuest
		w.requireRuns(m, true, "the apply succeeded")
	case m.Sandbox:
		require.True(w.t, vm == nil || vm.Active == nil, "a disabled sandbox runs")
		if m.HostWhenOff {
			wanted = onHost
		}
	}
	if m.Sandbox {
		require.Equal(w.t, wanted, shell)
		require.Equal(w.t, m.Enabled, active)
		require.FileExists(w.t, w.state[dev].text("shell"))
	}
	changes, err := w.plan(w.configure(m))
	require.NoError(w.t, err)
	require.Empty(w.t, changes, "the plan after an apply is not empty")
}

// requireNoOrphans shows that the host has what the state names, and no more.
func (w *world) requireNoOrphans(spared ...string) {
	kept := slices.Concat(spared, []string{w.shellPath(), w.records("logs", "sandbox-"+name+".log"), w.msb.dir("volumes", theirs), w.records("store.json")})
	var volumes []string
	for address, resource := range w.state {
		switch kindOf(address) {
		case "msb_secret":
			id, _, _ := strings.Cut(resource.text("revision"), ".")
			kept = append(kept, w.records("secrets", id+".json"))
		case "msb_volume":
			volumes = append(volumes, resource.text("name"))
		case "msb_sandbox":
			kept = append(kept, w.records("sandboxes", name+".json"), w.programPath(), must(filepath.EvalSymlinks(w.programPath())))
			kept = append(kept, w.records("sandboxes", name+".waiting"), w.records("journals", name, "events.jsonl"), w.records("journals", name, "refusals.json"))
			if roots := must(filepath.Glob(w.records("disks", name, "root-*.img"))); len(roots) > 0 {
				kept = append(kept, roots[0], w.records("disks", name, "disk.json"), w.records("disks", name, disk.PinFile))
			}
		}
	}
	for volume := range w.msb.Volumes {
		if w.wanted.Sandbox && w.wanted.Docker && strings.HasPrefix(volume, name+"-docker-") {
			volumes = append(volumes, volume)
		}
	}
	for _, volume := range volumes {
		kept = append(kept, w.records("volumes", lexical.Key(volume)+".json"), w.msb.dir("volumes", volume))
	}
	if w.machine() != nil {
		require.Contains(w.t, w.state, dev, "a VM is orphaned")
		kept = append(kept, w.msb.dir("sandboxes", name), w.msb.rootDisk(w.machine().Config))
	}
	for _, f := range w.files() {
		msbs := slices.Contains([]string{w.msb.dir("sandboxes", ""), w.msb.dir("volumes", "")}, filepath.Dir(f.path))
		if (msbs || !f.mode.IsDir()) && filepath.Ext(f.path) != ".lock" {
			require.True(w.t, slices.Contains(kept, f.path), "%s is orphaned", f.path)
		}
	}
}
