// Package scaffold writes a first configuration for a repository.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The files that are written.
const (
	MainFile = "main.tf"
	LockFile = "agent.lock.json"
)

// Options are the user's own choices.
type Options struct {
	Repository, Agent, Sandbox string
	// Base replaces the default one, and the dev container's.
	Base string
	// CondaForge is the URL of the channel to take the languages from, in place of their makers' sites.
	CondaForge string
	Machine    Machine
}

// New reads the repository, and needs neither BuildKit nor the network. dir is where the files will go.
func New(ctx context.Context, images *image.Manager, dir string, options Options) (*Config, error) {
	for _, name := range []string{MainFile, LockFile} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is already here, and no file is overwritten: run this in an empty directory, or move that file away", name)
		}
	}
	top, err := hostfile.Absolute("", options.Repository)
	if err != nil {
		return nil, err
	}
	if !lexical.IsPlain(top) {
		return nil, fmt.Errorf("Terraform would change the path %+q, which has a control character or a letter in two parts: rename it, or give a link to it", top) //nolint:staticcheck // a name
	}
	project, err := detect.Read(top)
	if err != nil {
		return nil, err
	}
	c := &Config{options: options, project: project, dir: dir, top: top, Omitted: project.Omitted}
	c.chooseImage(func(lockfile string) error { return images.CheckSet(ctx, top, lockfile) })
	c.chooseSandbox()
	return c, errors.Join(ctx.Err(), c.image.Validate(nil).Err(), c.checkSandbox())
}

// Lock works out the lock, and asks the image's package managers for their registries.
func (c *Config) Lock(ctx context.Context, images *image.Manager, console *builder.Console) error {
	source, locked, err := c.lockOf(ctx, images, c.image, console)
	if err != nil {
		return err
	}
	c.lock = locked
	if c.image.Base != c.options.Base {
		// Whoever can edit the repository decides what that base's clients say, so ask the same tools on one that we trust.
		trusted := spec.Image{Base: c.options.Base, Tools: c.image.Tools, Contexts: c.image.Contexts, LockFile: LockFile}
		if source, _, err = c.lockOf(ctx, images, trusted, console); err != nil {
			return err
		}
	}
	c.asked, err = images.ToolRegistries(ctx, source, console)
	return err
}

func (c *Config) lockOf(ctx context.Context, images *image.Manager, of spec.Image, console *builder.Console) (*image.Source, []byte, error) {
	source := image.NewSource(of, &strict.Document{}, c.dir)
	if err := images.DefaultPlatform(ctx, source); err != nil {
		return nil, nil, err
	}
	source.Validate()
	result, err := resolve.Lock(ctx, images, source, resolve.Options{Console: console})
	return source, result.Content, err
}

// IsLocked reports whether Write writes a lock too.
func (c *Config) IsLocked() bool { return c.lock != nil }

// Write makes the files, and fails if one has appeared since New.
func (c *Config) Write() error {
	if err := create(filepath.Join(c.dir, MainFile), c.HCL()); err != nil || c.lock == nil {
		return err
	}
	return create(filepath.Join(c.dir, LockFile), c.lock)
}

func create(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return hostfile.Explain(err)
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be in the way of the next try.
		return errors.Join(hostfile.Explain(err), os.Remove(path))
	}
	return nil
}
