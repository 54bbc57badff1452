// Package project finds what a package manager needs of a project beside its lockfile. That is as
// little as will do, because all of it is hashed: an edit to anything else reinstalls nothing.
package project

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Context is the files that may be read, by their paths.
type Context interface {
	Read(name string) ([]byte, error)
	// Find lists the files below dir that one of the patterns matches. It looks into no node_modules.
	Find(dir string, patterns []string) ([]string, error)
}

// Inputs is what an install reads, by paths in the context.
type Inputs struct {
	// Whole is files and directories that go as they are.
	Whole []string
	// Texts go in the place of a file, or where there is none.
	Texts map[string][]byte
}

type reader struct {
	Context
	Inputs
	// dir holds the project's manifest.
	dir string
}

// Read finds the inputs of a project.
func Read(project recipe.Project, from Context) (Inputs, error) {
	r := &reader{Context: from, Inputs: Inputs{Texts: map[string][]byte{}}, dir: project.Dir}
	var err error
	switch project.Manager {
	case spec.PNPMManager:
		err = r.pnpm(project.Lockfile)
	case spec.YarnManager:
		err = r.yarn(project.Lockfile)
	case spec.BunManager:
		err = r.bun(project.Lockfile)
	case spec.PoetryManager:
		err = r.poetry(project.Lockfile)
	case spec.PipManager:
		err = r.requirements(project.Lockfile)
	case spec.CargoManager:
		err = r.cargo(project.Lockfile)
	case spec.UVManager:
		err = r.uv(project.Lockfile)
	case spec.GoManager:
		err = r.goSum(project.Lockfile)
	default:
		if project.FillsStore {
			err = r.npmCache(project)
		} else {
			err = r.npm(project)
		}
	}
	return r.Inputs, err
}

// keep reads a file that goes as it is.
func (r *reader) keep(name string) (text []byte, err error) {
	if text, err = r.Read(name); err != nil {
		return nil, err
	}
	// pnpm and yarn would resolve the conflict themselves, to packages that no lockfile names or to none.
	if before, _, found := bytes.Cut(append([]byte("\n"), text...), []byte("\n<<<<<<< ")); found {
		return nil, fmt.Errorf("%s:%d has the conflict markers of a merge: resolve the conflict, or have the package manager write the file again", name, 1+bytes.Count(before, []byte("\n")))
	}
	r.Texts[name] = text
	return text, nil
}

// text reads a file as people save it.
func (r *reader) text(name string) (string, error) {
	data, err := r.Read(name)
	if err != nil {
		return "", err
	}
	text, err := lexical.DecodeText(data)
	if err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	return text, nil
}

// takeWhole adds a file or a directory that a manifest in dir names.
func (r *reader) takeWhole(dir, named string) error {
	name, err := locate(dir, named)
	if err == nil {
		r.Whole = append(r.Whole, name)
	}
	return err
}

// locate gives the place in the context of a path that a manifest in dir names.
func locate(dir, named string) (string, error) {
	if name := path.Join(dir, named); !path.IsAbs(named) && filepath.IsLocal(name) {
		return name, nil
	}
	return "", fmt.Errorf("the project in %q depends on %q, which is outside the context: give it a relative path, and set context to a directory that holds both", dir, named)
}
