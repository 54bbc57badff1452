package shell

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

const (
	// Name is the name of the executable that an agent uses as its shell.
	Name = "msb-shell"
	// ExitRefused is the status of a shell or exec that did not run its command.
	ExitRefused = 125

	programName = "terraform-provider-msb"
)

// Script is the executable that runs commands in one sandbox. Each owner has its own, so that it
// never leads into another's sandbox of the same name.
//
// It runs a link beside it, to a copy of this program, since Terraform's own goes with .terraform.
// The store has one copy of each version that some link leads to.
type Script struct {
	Msb            *msb.Client
	Sandbox, Owner string
	// Store names the sandbox's store if that is on another machine, and Flags lead the program there.
	Store string
	Flags []string
}

// Path is where the script is.
func (s Script) Path() string {
	return filepath.Join(s.Msb.RecordsDir(), "shells", fmt.Sprintf("%s-%.8s", s.Sandbox, lexical.Key(s.Owner+s.Store)), Name)
}

func (s Script) link() string { return filepath.Join(filepath.Dir(s.Path()), programName) }

func (s Script) programsDir() string { return filepath.Join(s.Msb.RecordsDir(), "programs") }

// Installed reports whether the script and its program are in place.
func (s Script) Installed() bool {
	_, scriptErr := os.Stat(s.Path())
	_, programErr := os.Stat(s.link())
	return scriptErr == nil && programErr == nil
}

// Install makes the script run this version of the program.
func (s Script) Install(ctx context.Context) error {
	var err error
	if s.Store == "" {
		s.Flags, err = s.ownFlags(ctx)
	}
	if err == nil {
		err = s.linkProgram(ctx)
	}
	if err != nil {
		return fmt.Errorf("installing the sandbox's shell: %w", hostfile.Explain(err))
	}
	return s.Msb.Files().Write(s.Path(), []byte(s.text()), 0o700)
}

// Current reports whether the script is installed with its Flags.
func (s Script) Current() bool {
	text, _ := os.ReadFile(s.Path())
	return string(text) == s.text() && s.Installed()
}

func (s Script) ownFlags(ctx context.Context) ([]string, error) {
	binary, _, err := s.Msb.Check(ctx)
	if err != nil {
		return nil, err
	}
	return LocalFlags(s.Msb.Home(), binary)
}

// LocalFlags lead our program to a store of this machine and its msb, from any directory.
func LocalFlags(home, binary string) ([]string, error) {
	binary, err := filepath.Abs(binary)
	return []string{"--host=local", "--msb-home=" + home, "--msb-path=" + binary}, err
}

func (s Script) text() string {
	words := slices.Concat([]string{s.link(), "exec", "--shell", "--owner=" + s.Owner}, s.Flags, []string{s.Sandbox})
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return "#!/bin/sh\nexec " + strings.Join(words, " ") + " -- \"$@\"\n"
}

// Retire leaves a script that refuses. An agent that found none could fall back to the host's shell.
func (s Script) Retire(ctx context.Context) error {
	unlock, err := hostfile.Lock(ctx, s.programsDir()+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	// The program goes first: that frees space, and without it a refresh sees that the shell is gone.
	if err := errors.Join(s.Msb.Files().Remove(s.link()), s.removeUnusedPrograms()); err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\necho 'error: refusing to run the command: this sandbox does not exist. Run terraform apply.' >&2\nexit %d\n", ExitRefused)
	return s.Msb.Files().Write(s.Path(), []byte(script), 0o700)
}

func (s Script) linkProgram(ctx context.Context) error {
	unlock, err := hostfile.Lock(ctx, s.programsDir()+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	version, err := s.copyProgram()
	if err != nil {
		return err
	}
	target := filepath.Join("../../programs", version, programName)
	if current, _ := os.Readlink(s.link()); current != target {
		// The rename keeps a running agent from ever finding no program.
		next := filepath.Join(filepath.Dir(s.link()), hostfile.PartialPrefix+"link")
		if err := errors.Join(hostfile.MakeDir(filepath.Dir(next)), hostfile.Remove(next)); err != nil {
			return err
		}
		if err := os.Symlink(target, next); err != nil {
			return err
		}
		if err := os.Rename(next, s.link()); err != nil {
			return err
		}
	}
	return s.removeUnusedPrograms()
}

// CopyProgram gives the store's copy of this program, for a process that outlives the directory that this one runs from.
func CopyProgram(ctx context.Context, client *msb.Client) (string, error) {
	s := Script{Msb: client}
	unlock, err := hostfile.Lock(ctx, s.programsDir()+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	version, err := s.copyProgram()
	return filepath.Join(s.programsDir(), version, programName), err
}

// copyProgram names the copy by its content, because every build from a checkout has the same version number.
func (s Script) copyProgram() (version string, err error) {
	path, err := s.Msb.Executable()
	if err != nil {
		return "", err
	}
	self, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer self.Close()
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, self)
	if err != nil {
		return "", err
	}
	version = fmt.Sprintf("%08x-%d", sum.Sum32(), size)
	target := filepath.Join(s.programsDir(), version, programName)
	if have, err := os.Stat(target); err == nil && have.Size() == size {
		return version, nil
	}
	return version, hostfile.WriteFrom(target, io.NewSectionReader(self, 0, size), 0o700)
}

func (s Script) removeUnusedPrograms() error {
	shellsDir := filepath.Join(s.Msb.RecordsDir(), "shells")
	shells, err := os.ReadDir(shellsDir)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	used := map[string]bool{}
	for _, shell := range shells {
		target, _ := os.Readlink(filepath.Join(shellsDir, shell.Name(), programName)) // A retired shell has no link.
		used[filepath.Base(filepath.Dir(target))] = true
	}
	versions, _ := os.ReadDir(s.programsDir())
	for _, version := range versions {
		if !used[version.Name()] {
			if err := os.RemoveAll(filepath.Join(s.programsDir(), version.Name())); err != nil {
				return hostfile.Explain(err)
			}
		}
	}
	return nil
}
