package sandbox

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const (
	// answerTimeout is for a guest command that does next to nothing.
	answerTimeout = 3 * time.Minute
	// setUpTimeout is for seeding, and for Docker's daemon.
	setUpTimeout = 10 * time.Minute

	seedProgram   = "/usr/local/bin/msb-seed"
	dockerProgram = "/usr/local/bin/msb-start-docker"
)

//go:embed guest/*.sh
var guestScripts embed.FS

// guestScript runs one of our scripts. What a user wrote reaches it only as arguments.
func guestScript(sandbox, script string, args ...string) msb.GuestCommand {
	return msb.GuestCommand{Sandbox: sandbox, Args: append([]string{"/bin/sh", "-c", guestText(script), script}, args...)}
}

func guestText(script string) string {
	text, err := guestScripts.ReadFile("guest/" + script + ".sh")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// guestError is a failure that a command in the guest reported, as against one of msb itself.
type guestError struct{ error }

// inGuest runs a command, and words a failure as what was printed.
func (m *Manager) inGuest(ctx context.Context, command msb.GuestCommand, timeout time.Duration) (string, error) {
	out, err := m.msb.Exec(ctx, command, timeout)
	if failure, ok := errors.AsType[*msb.Error](err); ok && failure.Stderr != "" {
		if err = errors.New(failure.Stderr); len(failure.Stdout) > 0 {
			err = guestError{err}
		}
		return "", err
	}
	return out, err
}

// guestFacts is the answer of guest/hello.sh.
type guestFacts struct {
	bootID, user string
	programs     []string
}

// afterBoot does everything that stands between a booted VM and a usable sandbox.
func (a *applier) afterBoot(ctx context.Context) error {
	if err := a.checkBooted(ctx); err != nil {
		return err
	}
	guest, err := a.askGuest(ctx)
	if err != nil {
		return err
	}
	if err := a.handOverVolumes(ctx, guest); err != nil {
		return err
	}
	if err := a.setUpGit(ctx, guest.programs); err != nil {
		return err
	}
	if err := a.placeClones(ctx); err != nil {
		return err
	}
	if err := a.setUpTrust(ctx); err != nil {
		return err
	}
	if err := a.startDocker(ctx, guest); err != nil {
		return err
	}
	a.seed(ctx, guest)
	for _, command := range a.spec.OnStart {
		start := guestScript(a.id.Name, "start", command.Name, command.Run)
		start.User, start.Passthrough = command.User, a.spec.availablePassthrough()
		if _, err := a.inGuest(ctx, start, answerTimeout); err != nil {
			return fmt.Errorf("the on_start command %q could not be started: %w", command.Name, err)
		}
		if command.Ready != "" {
			if err := a.checkReady(ctx, a.id.Name, guest.bootID, command); err != nil {
				return err
			}
		}
	}
	a.record.VM.Boot = &bootRecord{ID: guest.bootID, Memory: a.spec.Memory, Secrets: a.spec.secretRevisions(), Git: a.spec.gitRevision(), OnStart: a.spec.OnStart, Clones: a.spec.Clones}
	return a.inspect(ctx)
}

// seed gives the workdir and the clones the image's prebaked dependencies.
func (a *applier) seed(ctx context.Context, guest guestFacts) {
	if !slices.Contains(guest.programs, seedProgram) {
		return
	}
	seed := msb.GuestCommand{Sandbox: a.id.Name, Args: append([]string{seedProgram, filepath.Join("/", a.vm.Workdir)}, a.spec.ClonePaths()...)}
	if _, err := a.inGuest(ctx, seed, setUpTimeout); err != nil {
		a.warn("The workspace was not seeded with the image's dependencies, so the agent will install them itself: %v", err)
	}
}

// checkBooted makes sure that nothing is started in a VM that msb set up otherwise than we asked.
func (a *applier) checkBooted(ctx context.Context) error {
	if a.vm.Status != microvm.StatusRunning {
		if err := a.inspect(ctx); err != nil {
			return err
		}
	}
	if a.vm.Status != microvm.StatusRunning {
		return fmt.Errorf("the VM is %s right after its boot. See why with: msb logs %s --source system", a.vm.Status, a.id.Name)
	}
	if c := a.compare(a.spec, a.id.Owner, a.record.VM, a.vm); c.cost == Recreate {
		return errors.Join(fmt.Errorf("msb did not make the VM as it was asked to, so it was stopped: %s. Look for overriding defaults in msb's config.json", c.why()), a.stop(ctx))
	}
	return nil
}

func (a *applier) askGuest(ctx context.Context) (guestFacts, error) {
	hello := guestScript(a.id.Name, "hello", filepath.Join("/", a.vm.Workdir), seedProgram, dockerProgram, gitProgram, gitHelper)
	hello.Workdir = "/"
	out, err := a.inGuest(ctx, hello, answerTimeout)
	if err != nil {
		return guestFacts{}, fmt.Errorf("the guest cannot run commands: %w", err)
	}
	fields := strings.Fields(out)
	if len(fields) < 2 {
		return guestFacts{}, fmt.Errorf("the guest answered %q to its first command: use an image with a POSIX shell and its usual tools", out)
	}
	return guestFacts{bootID: fields[0], user: fields[1], programs: fields[2:]}, nil
}

func (a *applier) handOverVolumes(ctx context.Context, guest guestFacts) error {
	args := []string{guest.user}
	for _, mount := range a.spec.Mounts {
		if mount.Volume != "" && !mount.ReadOnly && !a.spec.isDockerDisk(mount) {
			args = append(args, mount.Guest)
		}
	}
	if len(args) == 1 {
		return nil
	}
	command := guestScript(a.id.Name, "volumes", args...)
	command.User = "root"
	if _, err := a.inGuest(ctx, command, answerTimeout); err != nil {
		return fmt.Errorf("a new volume could not be given to the guest's user: %w", err)
	}
	return nil
}

func (a *applier) startDocker(ctx context.Context, guest guestFacts) error {
	if a.spec.DockerDisk == 0 {
		return nil
	}
	if !slices.Contains(guest.programs, dockerProgram) {
		return fmt.Errorf("docker is set, but the image %s has no Docker: add tools = { docker = {} } to its msb_image", a.vm.Image)
	}
	if _, err := a.inGuest(ctx, msb.GuestCommand{Sandbox: a.id.Name, User: "root", Args: []string{dockerProgram, "--timeout", "480"}}, setUpTimeout); err != nil {
		return fmt.Errorf("the Docker daemon did not start: %w", err)
	}
	return nil
}

// checkReady waits command.Seconds for its check to pass, and tries it once when that is zero.
func (m *Manager) checkReady(ctx context.Context, sandbox, bootID string, command StartCommand) error {
	check := guestScript(sandbox, "ready", bootID, command.Name, command.Ready, strconv.Itoa(command.Seconds))
	check.User = command.User
	_, err := m.inGuest(ctx, check, time.Duration(command.Seconds)*time.Second+answerTimeout)
	return err
}

// probe says why what we started after the given boot cannot be relied on any more.
func (m *Manager) probe(ctx context.Context, spec Spec, boot *bootRecord) error {
	checks := slices.DeleteFunc(slices.Clone(spec.OnStart), func(c StartCommand) bool { return c.Ready == "" })
	if len(checks) == 0 && (len(spec.OnStart) > 0 || spec.DockerDisk > 0) {
		checks = []StartCommand{{}} // It checks only that the boot is the same.
	}
	for _, check := range checks {
		check.Seconds = 0
		if err := m.checkReady(ctx, spec.Name, boot.ID, check); err != nil {
			return err
		}
	}
	return nil
}

// isUnready tells a probe that got an answer from one that did not. Only the first is a reason to restart.
func isUnready(probed error) bool {
	_, answered := errors.AsType[guestError](probed)
	return answered
}

// keepLog saves what explains a failed first boot before its VM goes. Its error says where.
func (a *applier) keepLog(cause error) error {
	const tailBytes = 256 << 10
	log := bytes.NewBufferString(cause.Error() + "\n")
	dir := a.msb.SandboxLogDir(a.id.Name)
	entries, _ := os.ReadDir(dir) // A VM that failed early has no logs.
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
			fmt.Fprintf(log, "\n==> %s <==\n%s", entry.Name(), content[max(0, len(content)-tailBytes):])
		}
	}
	path := filepath.Join(a.msb.RecordsDir(), "logs", "sandbox-"+a.id.Name+".log")
	if err := a.msb.Files().Write(path, log.Bytes(), 0o600); err != nil {
		return fmt.Errorf("the VM's log could not be kept: %w", err)
	}
	return fmt.Errorf("the failed VM's log is kept in %s", path)
}
