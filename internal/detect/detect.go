// Package detect finds what a repository asks for: its tools, its lockfiles and its dev container.
// An agent can edit a repository, so this package only reads, and only below the repository's top.
package detect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	maxFileSize = 64 << 20
	// maxDepth reaches a project such as services/billing/api.
	maxDepth = 3
)

// Project is what was found. Each path is relative to the repository.
type Project struct {
	Tools []Tool
	Sets  []Set
	// Packages are the distribution's, for the dev container's Features.
	Packages []string
	// Docker is the file that shows the need for Docker, if one does.
	Docker string
	// Downloads are the presets for what the project fetches.
	Downloads []Download
	// Puppeteer is the file that has that package, whose install fetches a browser from a bucket.
	Puppeteer string
	// Registries are those that the repository itself names.
	Registries []Registry
	// GitServer is the URL of the remote's host, with no login and no path.
	GitServer string
	Container Container
	// Omitted says what was found and cannot be used, in a sentence each.
	Omitted []string
}

// repository is the files that have been listed, and what has been found in them so far.
type repository struct {
	Project
	top string
	// files are the nearest to the top first.
	files []string
}

// Read takes the top of a checkout.
func Read(top string) (Project, error) {
	if err := checkTop(top); err != nil {
		return Project{}, err
	}
	r := &repository{top: top}
	if err := r.list(); err != nil {
		return Project{}, err
	}
	r.readContainer()
	r.findRegistries()
	r.findSets()
	r.findTools()
	r.findNeeds()
	r.noteUncommitted()
	r.GitServer = r.gitServer()
	return r.Project, nil
}

func checkTop(top string) error {
	if info, err := os.Stat(top); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory: give the top of a git checkout on this machine. For a URL, clone it first", top)
	}
	for dir := top; ; dir = filepath.Dir(dir) {
		switch _, err := os.Stat(filepath.Join(dir, ".git")); {
		case err == nil && dir == top:
			return nil
		case err == nil:
			return fmt.Errorf("%s is inside the checkout %s, and the sandbox gets a clone of the whole: give that", top, dir)
		case dir == filepath.Dir(dir):
			return fmt.Errorf("%s is not a git checkout, and the sandbox works in a clone: run `git init` there, and commit the files", top)
		}
	}
}

// sideDirs hold what is installed or built, or projects that the repository's own build does not need.
var sideDirs = lexical.Pattern(`(?i)^(\..*|_.*|node_modules|vendor|third[_-]?party|target|dist|build|out|venv|tests?|testdata|fixtures?|examples?|samples?|templates?|playgrounds?|docs?|website|fuzz|bench(es|marks?)?|perf([_-].*)?)$`)

func (r *repository) list() error {
	ignored := r.untracked("--ignored", "--directory")
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := os.ReadDir(filepath.Join(r.top, dirs[0]))
		if err != nil && dirs[0] == "." {
			return err
		}
		if dirs[0] != "." && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
			continue // A submodule is not in the clone.
		}
		for _, entry := range entries {
			switch name := path.Join(dirs[0], entry.Name()); {
			case !lexical.IsPlain(name) || slices.Contains(ignored, name) || slices.Contains(ignored, name+"/"):
			case !entry.IsDir():
				r.files = append(r.files, name)
			case !sideDirs().MatchString(entry.Name()) && strings.Count(name, "/") < maxDepth:
				dirs = append(dirs, name)
			}
		}
	}
	return nil
}

// named lists the files that have one of these names.
func (r *repository) named(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(r.files), func(file string) bool { return !slices.Contains(names, path.Base(file)) })
}

// text is empty for a file that is missing, or that cannot be read. The second is noted.
func (r *repository) text(name string) string {
	data, err := hostfile.ReadBelow(r.top, name, maxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.omit("%s cannot be read (%v).", name, hostfile.WithoutPath(err))
	}
	text, err := lexical.DecodeText(data)
	if err != nil && path.Ext(name) != ".lockb" {
		r.omit("%s %v.", name, err)
	}
	return text
}

func (r *repository) omit(format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !slices.Contains(r.Omitted, sentence) {
		r.Omitted = append(r.Omitted, sentence)
	}
}
