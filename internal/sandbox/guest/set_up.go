package guest

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

const (
	seedProgram   = "/usr/local/bin/msb-seed"
	dockerProgram = "/usr/local/bin/msb-start-docker"
	gitProgram    = "/usr/bin/git"
)

// Facts are the guest's answer to hello.sh.
type Facts struct {
	BootID        string
	user, workdir string
	programs      []string
}

// HasGit reports whether the image has git.
func (f Facts) HasGit() bool { return slices.Contains(f.programs, gitProgram) }

// HasGitSettings reports whether an earlier boot has left our settings for git on the disk.
func (f Facts) HasGitSettings() bool { return slices.Contains(f.programs, spec.GitHelper) }

// Greet is the first command after a boot. It makes sure that the workdir exists, and learns what the image has.
func (g Guest) Greet(ctx context.Context, workdir string) (Facts, error) {
	workdir = path.Join("/", workdir)
	hello := g.script("hello", workdir, seedProgram, dockerProgram, gitProgram, spec.GitHelper)
	hello.Workdir = "/"
	out, err := g.run(ctx, hello, answerTimeout)
	if err != nil {
		return Facts{}, fmt.Errorf("the guest cannot run commands: %w", err)
	}
	fields := strings.Fields(out)
	if len(fields) < 2 {
		return Facts{}, fmt.Errorf("the guest answered %q to its first command: use an image with a POSIX shell and its usual tools", out)
	}
	return Facts{BootID: fields[0], user: fields[1], workdir: workdir, programs: fields[2:]}, nil
}

// HandOverVolumes gives the writable volumes to the guest's user, because a new volume belongs to root.
func (g Guest) HandOverVolumes(ctx context.Context, facts Facts, s spec.Spec) error {
	args := []string{facts.user}
	for _, mount := range s.Mounts {
		if mount.Volume != "" && !mount.ReadOnly && !s.IsDockerDisk(mount) {
			args = append(args, mount.Guest)
		}
	}
	if len(args) == 1 {
		return nil
	}
	command := g.script("volumes", args...)
	command.User = "root"
	if _, err := g.run(ctx, command, answerTimeout); err != nil {
		return fmt.Errorf("a new volume could not be given to the guest's user: %w", err)
	}
	return nil
}

// SetUpGit writes our settings, also where the guest has no git yet. A guest whose disk is full must
// still boot, so its refusal is only a warning.
func (g Guest) SetUpGit(ctx context.Context, settings string) (warning string, err error) {
	command := g.script("git", textOf("git-credential"))
	command.User, command.Workdir, command.Input = "root", "/", settings
	switch _, err := g.run(ctx, command, answerTimeout); {
	case Answered(err):
		return fmt.Sprintf("git in the guest has neither its logins nor its name, because /etc/gitconfig could not be changed: %v", err), nil
	case err != nil:
		return "", fmt.Errorf("git could not be set up in the guest: %w", err)
	}
	return "", nil
}

// SetUpTrust makes the guest's programs accept msb's certificate. As with git, the guest's refusal is only a warning.
func (g Guest) SetUpTrust(ctx context.Context) (warning string, err error) {
	err = trust.SetUp(func(script trust.Script) (string, error) {
		args := append([]string{"/bin/sh", "-c", script.Text, script.Name}, script.Args...)
		return g.run(ctx, msb.GuestCommand{Sandbox: g.Name, User: script.User, Workdir: "/", Input: script.Input, Args: args}, setUpTimeout)
	})
	switch {
	case Answered(err):
		return fmt.Sprintf("The guest's certificate authorities are not up to date, so HTTPS may fail in its containers, in Chromium and in Java. The next boot tries again: %v", err), nil
	case err != nil:
		return "", fmt.Errorf("the guest's certificate authorities could not be set up: %w", err)
	}
	return "", nil
}

// StartDocker waits until the daemon answers. image is for a message.
func (g Guest) StartDocker(ctx context.Context, facts Facts, image string) error {
	if !slices.Contains(facts.programs, dockerProgram) {
		return fmt.Errorf("docker is set, but the image %s has no Docker: add tools = { docker = {} } to its msb_image", image)
	}
	if _, err := g.run(ctx, msb.GuestCommand{Sandbox: g.Name, User: "root", Args: []string{dockerProgram, "--timeout", "480"}}, setUpTimeout); err != nil {
		return fmt.Errorf("the Docker daemon did not start: %w", err)
	}
	return nil
}

// Seed gives the workdir and the clones the image's prebaked dependencies.
func (g Guest) Seed(ctx context.Context, facts Facts, clones []spec.Clone) (warning string) {
	if !slices.Contains(facts.programs, seedProgram) {
		return ""
	}
	seed := msb.GuestCommand{Sandbox: g.Name, Args: append([]string{seedProgram, facts.workdir}, spec.GuestPaths(clones)...)}
	if _, err := g.run(ctx, seed, setUpTimeout); err != nil {
		return fmt.Sprintf("The workspace was not seeded with the image's dependencies, so the agent will install them itself: %v", err)
	}
	return ""
}
