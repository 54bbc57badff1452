package project

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// buildRequirements is a file beside the manifest of each package that uv builds in the sandbox.
const buildRequirements = ".msb-build-requirements"

func (r *reader) uv(lockfile string) error {
	var lock struct {
		Package []struct {
			Source struct{ Editable, Directory, Virtual string }
		}
		Conflicts [][]uvChoice
	}
	if err := keepTOML(r, lockfile, &lock); err != nil {
		return err
	}
	if _, err := r.keep(path.Join(r.dir, "pyproject.toml")); err != nil {
		return err
	}
	for _, optional := range []string{".python-version", "uv.toml"} {
		_, _ = r.keep(path.Join(r.dir, optional))
	}
	passes, err := uvPasses(lock.Conflicts)
	if err != nil {
		return fmt.Errorf("%s %w", lockfile, err)
	}
	r.Texts[path.Join(r.dir, ".msb-passes")] = []byte(passes)
	for _, locked := range lock.Package {
		source := locked.Source
		named := cmp.Or(source.Editable, source.Directory, source.Virtual)
		if named == "" {
			continue
		}
		dir, err := locate(r.dir, named)
		if err != nil {
			return err
		}
		var manifest struct {
			BuildSystem struct {
				Requires []string
				Backend  string `toml:"build-backend"`
			} `toml:"build-system"`
		}
		name := path.Join(dir, "pyproject.toml")
		// A package may have only a setup.py.
		if _, missing := r.Read(name); missing == nil {
			if err := keepTOML(r, name, &manifest); err != nil {
				return err
			}
		}
		// No lockfile has these, and uv needs them to install the project itself.
		requires := manifest.BuildSystem.Requires
		switch {
		case source.Virtual != "":
			continue
		case requires == nil:
			requires = []string{"setuptools>=40.8.0"}
		case strings.HasPrefix(manifest.BuildSystem.Backend, "hatchling") && source.Editable != "":
			requires = append(requires, "editables~=0.3")
		}
		if len(requires) > 0 {
			r.Texts[path.Join(dir, buildRequirements)] = []byte(strings.Join(requires, "\n") + "\n")
		}
	}
	return nil
}

// uvChoice is an extra or a group, which a project may declare to conflict with others.
type uvChoice struct{ Extra, Group string }

var pythonName = lexical.Pattern(`^([A-Za-z0-9][\w.-]*)?$`)

func (c uvChoice) leaveOut() string {
	if c.Extra != "" {
		return "--no-extra " + c.Extra
	}
	return "--no-group " + c.Group
}

// uvPasses has a line of flags for each install. No install has two choices that conflict, and together they have all.
func uvPasses(conflicts [][]uvChoice) (string, error) {
	var all []uvChoice
	for _, choice := range slices.Concat(conflicts...) {
		if !pythonName().MatchString(choice.Extra) || !pythonName().MatchString(choice.Group) {
			return "", errors.New("has a conflict whose name is not that of an extra or a group: run `uv lock`")
		}
		if choice != (uvChoice{}) && !slices.Contains(all, choice) {
			all = append(all, choice)
		}
	}
	clashes := func(choice uvChoice, taken []uvChoice) bool {
		return slices.ContainsFunc(conflicts, func(set []uvChoice) bool {
			return slices.Contains(set, choice) && slices.ContainsFunc(taken, func(other uvChoice) bool { return slices.Contains(set, other) })
		})
	}
	var passes []string
	for left := all; len(left) > 0; {
		var taken, later []uvChoice
		for _, choice := range left {
			if clashes(choice, taken) {
				later = append(later, choice)
			} else {
				taken = append(taken, choice)
			}
		}
		var flags []string
		for _, choice := range all {
			if !slices.Contains(taken, choice) {
				flags = append(flags, choice.leaveOut())
			}
		}
		passes, left = append(passes, strings.Join(flags, " ")), later
	}
	return strings.Join(passes, "\n") + "\n", nil
}
