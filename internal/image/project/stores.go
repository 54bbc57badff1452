package project

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	// A lockfile of pnpm's is read in every plan, and takes a YAML parser most of a second.
	pnpmLocal = regexp.MustCompile(`(?m)^ +resolution: \{.*?(?:tarball: '?file:|(directory): '?)([^,'}]+)`)
	goSumLine = regexp.MustCompile(`^[A-Za-z0-9][\w.~/+-]* v[\w.+-]+(/go\.mod)? h1:[A-Za-z0-9+/=]+$`)
)

// pnpmSettings are those that `pnpm fetch` heeds.
type pnpmSettings struct {
	Packages      []string            `json:"packages,omitempty" yaml:"-"`
	Patches       map[string]string   `json:"patchedDependencies,omitempty" yaml:"patchedDependencies"`
	Architectures map[string][]string `json:"supportedArchitectures,omitempty" yaml:"supportedArchitectures"`
}

func (r *reader) pnpm(lockfile string) error {
	lock, err := r.keep(lockfile)
	if err != nil {
		return err
	}
	if !bytes.Contains(lock, []byte("lockfileVersion:")) {
		return fmt.Errorf("%s is not a lockfile of pnpm's in UTF-8: run `pnpm install --lockfile-only`", lockfile)
	}
	// pnpm keeps its settings in either file, by its version. Both may be missing.
	var manifest struct {
		PNPM pnpmSettings `json:"pnpm"`
	}
	var workspace pnpmSettings
	manifestName, workspaceName := path.Join(r.dir, "package.json"), path.Join(r.dir, "pnpm-workspace.yaml")
	_ = r.decode(manifestName, &manifest)
	r.Texts[manifestName], _ = json.Marshal(manifest)
	text, _ := r.Read(workspaceName)
	if err := yaml.Unmarshal(text, &workspace); err != nil {
		return fmt.Errorf("%s cannot be read (%w): correct it", workspaceName, err)
	}
	if len(workspace.Patches)+len(workspace.Architectures) > 0 {
		workspace.Packages = []string{"."}
		r.Texts[workspaceName], _ = json.Marshal(workspace)
	}

	whole := slices.AppendSeq(slices.Sorted(maps.Values(manifest.PNPM.Patches)), maps.Values(workspace.Patches))
	for _, found := range pnpmLocal.FindAllSubmatch(lock, -1) {
		if found[1] == nil {
			whole = append(whole, string(found[2]))
			continue
		}
		// A directory is not kept in the store, so it need only be there.
		dir, err := locate(r.dir, string(found[2]))
		if err != nil {
			return err
		}
		if dir != r.dir {
			r.Texts[path.Join(dir, "package.json")] = []byte(`{"name": "local", "version": "0.0.0"}`)
		}
	}
	for _, named := range whole {
		name, err := locate(r.dir, named)
		if err != nil {
			return err
		}
		r.Whole = append(r.Whole, name)
	}
	return nil
}

// buildRequirements is a file beside the manifest of each package that uv builds in the sandbox.
const buildRequirements = ".msb-build-requirements"

func (r *reader) uv(lockfile string) error {
	var lock struct {
		Package []struct {
			Source struct{ Editable, Directory, Virtual string }
		}
	}
	if err := r.keepTOML(lockfile, &lock); err != nil {
		return err
	}
	if _, err := r.keep(path.Join(r.dir, "pyproject.toml")); err != nil {
		return err
	}
	_, _ = r.keep(path.Join(r.dir, ".python-version")) // it may be missing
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
			if err := r.keepTOML(name, &manifest); err != nil {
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

func (r *reader) keepTOML(name string, into any) error {
	text, err := r.keep(name)
	if err != nil {
		return err
	}
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("%s cannot be read (%w): correct it, and save it as UTF-8", name, err)
	}
	return nil
}

// goSum needs no go.mod: go.sum lists each file that a build may fetch.
func (r *reader) goSum(name string) error {
	data, err := r.Read(name)
	if err != nil {
		return err
	}
	text, err := lexical.DecodeText(data)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	r.Texts[name] = []byte{}
	for n, line := range strings.Split(text, "\n") {
		switch line = strings.Join(strings.Fields(line), " "); {
		case goSumLine.MatchString(line):
			r.Texts[name] = append(r.Texts[name], line+"\n"...)
		case line != "":
			return fmt.Errorf("%s:%d is not a module, a version and a checksum: run `go mod tidy`", name, n+1)
		}
	}
	return nil
}
