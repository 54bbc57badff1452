package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// ExitRefused is the status of a shell or exec that did not run its command.
const ExitRefused = 125

const shellName = "msb-shell"

// ShellPath is the executable that runs commands in id's sandbox. Each owner has its own, so
// that it never leads into another's sandbox of the same name.
func (m *Manager) ShellPath(id Identity) string {
	return filepath.Join(m.msb.RecordsDir(), "shells", fmt.Sprintf("%s-%.8s", id.Name, hostfile.Key(id.Owner)), shellName)
}

// programPath is a copy of this program, since Terraform's own goes with .terraform.
func (m *Manager) programPath(id Identity) string {
	return filepath.Join(filepath.Dir(m.ShellPath(id)), "terraform-provider-msb")
}

// HasShell reports whether id's shell is in place.
func (m *Manager) HasShell(id Identity) bool {
	_, scriptErr := os.Stat(m.ShellPath(id))
	_, programErr := os.Stat(m.programPath(id))
	return scriptErr == nil && programErr == nil
}

func (m *Manager) installShell(ctx context.Context, id Identity) error {
	binary, _, err := m.msb.Check(ctx)
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err == nil {
		err = copySelf(m.programPath(id))
	}
	if err != nil {
		return fmt.Errorf("installing the sandbox's shell: %w", err)
	}
	words := []string{m.programPath(id), "exec", "--shell", "--owner=" + id.Owner, "--msb-home=" + m.msb.Home(), "--msb-path=" + binary, id.Name}
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return m.msb.Files().Write(m.ShellPath(id), []byte("#!/bin/sh\nexec "+strings.Join(words, " ")+" -- \"$@\"\n"), 0o700)
}

// retireShell leaves a shell that refuses. An agent that found none could fall back to the host's.
func (m *Manager) retireShell(id Identity) error {
	script := fmt.Sprintf("#!/bin/sh\necho 'error: refusing to run the command: this sandbox does not exist. Run terraform apply.' >&2\nexit %d\n", ExitRefused)
	// The program goes first: that frees space, and without it a refresh sees that the shell is gone.
	if err := m.msb.Files().Remove(m.programPath(id)); err != nil {
		return err
	}
	return m.msb.Files().Write(m.ShellPath(id), []byte(script), 0o700)
}

func copySelf(target string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()
	info, err := self.Stat()
	if err != nil {
		return err
	}
	if have, err := os.Stat(target); err == nil && have.Size() == info.Size() && have.ModTime().Equal(info.ModTime()) {
		return nil
	}
	if err := hostfile.WriteFrom(target, self, 0o700); err != nil {
		return err
	}
	return os.Chtimes(target, info.ModTime(), info.ModTime())
}
