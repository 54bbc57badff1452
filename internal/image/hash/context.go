package hash

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher/ignorefile"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	maxIgnoreFileSize = 1 << 20
	maxIgnorePatterns = 5000
)

// Context is a directory that files may be selected from, with its ignore file.
type Context struct {
	dir        string
	ignoreFile string
	ignore     *filter
	hidden     []string
}

// OpenContext reads the ignore file of dir. As in Docker, SPEC.dockerignore beside a spec file
// takes the place of dir's .dockerignore. specFile may be empty.
func OpenContext(dir, specFile string) (*Context, error) {
	resolved, err := realPath(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the context (%w): set it to a directory that exists", err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the context %s is not a directory: set it to the directory that holds the files to copy", dir)
	}
	candidates := []string{filepath.Join(dir, ".dockerignore")}
	if specFile != "" {
		candidates = append([]string{specFile + ".dockerignore"}, candidates...)
	}
	for _, name := range candidates {
		ignore, err := readIgnoreFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use the ignore file %s: %w", name, err)
		}
		return &Context{dir: resolved, ignoreFile: name, ignore: ignore}, nil
	}
	return &Context{dir: resolved}, nil
}

// Hide keeps files, such as those that hold secrets, out of every selection.
func (c *Context) Hide(paths ...string) { c.hidden = append(c.hidden, paths...) }

// Unfiltered is the context without its ignore file.
func (c *Context) Unfiltered() *Context { return &Context{dir: c.dir, hidden: c.hidden} }

// Dir is the context's absolute path, free of links.
func (c *Context) Dir() string { return c.dir }

// Relative is a path, absolute or relative to the context, as seen from the context.
func (c *Context) Relative(path string) (relative string, inside bool) {
	if filepath.IsAbs(path) {
		// The context's own path is free of links, so the path's parents must be too.
		parent, _ := filepath.EvalSymlinks(filepath.Dir(path))
		path, _ = filepath.Rel(c.dir, filepath.Join(cmp.Or(parent, filepath.Dir(path)), filepath.Base(path)))
	}
	return filepath.Clean(path), filepath.IsLocal(path)
}

func readIgnoreFile(name string) (*filter, error) {
	text, err := hostfile.ReadAtMost(name, maxIgnoreFileSize)
	if err != nil {
		return nil, err
	}
	patterns, err := IgnorePatterns(text)
	if err != nil {
		return nil, err
	}
	return newFilter(patterns)
}

// IgnorePatterns reads an ignore file.
func IgnorePatterns(text []byte) ([]string, error) {
	// Misread, a file would ignore nothing, and what it names would be copied.
	decoded, err := lexical.DecodeText(text)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	patterns, err := ignorefile.ReadAll(strings.NewReader(decoded))
	if len(patterns) > maxIgnorePatterns {
		return nil, fmt.Errorf("it has %d patterns and the limit is %d: name directories, not each file", len(patterns), maxIgnorePatterns)
	}
	return patterns, err
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return hostfile.RealPath(absolute)
}
