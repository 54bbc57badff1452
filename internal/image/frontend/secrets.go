package frontend

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/mask"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// SecretsCommand is the argument that makes the frontend run a step that has secrets. On a host we
// tidy a secret's value and mask it in the log. Here another client does neither, and only the step sees the value.
const SecretsCommand = "with-secrets"

func (in *invocation) secretsRunner(platform string) (*recipe2llb.Runner, error) {
	self, err := in.self()
	if err != nil {
		return nil, err
	}
	// For a platform that it does not list, BuildKit starts each command in its own emulator, which runs only that platform's programs.
	if target := platforms.MustParse(platform); !recipe2llb.ListsPlatform(in.ui, target) && target.Architecture != in.ui.BuildPlatforms[0].Architecture {
		self = llb.Image(in.ui.BuildOpts().Opts["source"], llb.Platform(target))
	}
	return &recipe2llb.Runner{Image: self, Program: Program, Args: func(secrets []recipe.Mount) []string {
		args := []string{SecretsCommand}
		for _, mount := range secrets {
			switch {
			case !mount.Secret.AsEnv:
				args = append(args, "-file", mount.Target)
			case in.image.BuildSecrets[mount.Secret.ID].FromFile != "":
				args = append(args, "-saved-env", mount.Target)
			default:
				args = append(args, "-env", mount.Target)
			}
		}
		return append(args, "--")
	}}, nil
}

// WithSecrets runs the command that follows the flags in args, and gives its exit status.
func WithSecrets(args []string, stdout, stderr io.Writer) (status int, err error) {
	var values []string
	flags := flag.NewFlagSet(SecretsCommand, flag.ContinueOnError)
	flags.Func("file", "a file that holds a secret", func(path string) error {
		content, err := os.ReadFile(path)
		values = append(values, string(content), lexical.DecodeSecret(content))
		return err
	})
	flags.Func("env", "a variable that holds a secret", func(name string) error {
		values = append(values, os.Getenv(name))
		return nil
	})
	flags.Func("saved-env", "a variable that holds a secret as a person saved it in a file", func(name string) error {
		value := lexical.DecodeSecret([]byte(os.Getenv(name)))
		values = append(values, value)
		return os.Setenv(name, value)
	})
	if err := flags.Parse(args); err != nil {
		return 0, err
	}
	secrets := mask.New(values)
	out, log := &maskedStream{secrets: secrets, to: stdout}, &maskedStream{secrets: secrets, to: stderr}
	defer out.end()
	defer log.end()
	cmd := exec.Command(flags.Arg(0), flags.Args()[1:]...)
	// A step may leave a server behind, which keeps the output open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, log, time.Second
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot start the step: %w", err)
	}
	defer func() { _ = cmd.Wait() }() // only for the rest of the output, because reapUntil has the status
	return reapUntil(cmd.Process.Pid)
}

// reapUntil gives the exit status of a child. A container's first process must also collect the
// orphans, or a step that stops its server would wait for ever for the server to go.
func reapUntil(child int) (int, error) {
	for {
		var ended syscall.WaitStatus
		switch id, err := syscall.Wait4(-1, &ended, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case id == child && ended.Signaled():
			return 128 + int(ended.Signal()), nil
		case id == child:
			return ended.ExitStatus(), nil
		}
	}
}

type maskedStream struct {
	secrets *mask.Secrets
	to      io.Writer
	held    []byte
}

func (s *maskedStream) Write(data []byte) (int, error) {
	var safe []byte
	safe, s.held = s.secrets.Split(string(s.held) + string(data))
	_, err := s.to.Write(safe)
	return len(data), err
}

func (s *maskedStream) end() { _, _ = s.to.Write(mask.Last(s.held)) }
