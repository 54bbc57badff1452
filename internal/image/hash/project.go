package hash

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"path"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/project"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// maxManifestSize is far above any real lockfile.
const maxManifestSize = 64 << 20

// projectFiles shows package project a context as every selection sees it.
type projectFiles struct {
	selectTree func(selection recipe.Selection, include ...string) (*Tree, error)
}

func (f projectFiles) Read(name string) ([]byte, error) {
	tree, err := f.selectTree(recipe.Selection{Path: name, OneFile: true})
	if err != nil {
		return nil, err
	}
	return tree.ReadFile(&tree.Entries[0])
}

func (f projectFiles) Find(dir string, patterns []string) (names []string, err error) {
	tree, err := f.selectTree(recipe.Selection{Path: dir, Exclude: []string{"**/node_modules"}}, patterns...)
	if err != nil {
		return nil, err
	}
	for _, entry := range tree.Entries {
		if !entry.Mode.IsDir() {
			names = append(names, path.Join(dir, entry.Path))
		}
	}
	return names, nil
}

// ofProject is one tree of what a package manager reads, each file at the place that the project names.
func (h *Hasher) ofProject(ctx context.Context, from *Context, cache *statCache, of recipe.Project) (*Tree, error) {
	files := projectFiles{func(selection recipe.Selection, include ...string) (*Tree, error) {
		return h.selectTree(ctx, from, cache, &selection, include...)
	}}
	inputs, err := project.Read(of, files)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	var omitted []string
	addDirectories := func(dir string) {
		for ; dir != "."; dir = path.Dir(dir) {
			entries = append(entries, Entry{Path: dir, Source: dir, Mode: fs.ModeDir | 0o755})
		}
	}
	for name, text := range inputs.Texts {
		entries = append(entries, Entry{Path: name, Source: name, Mode: 0o644, Size: int64(len(text)), Sum: sha256.Sum256(text)})
		addDirectories(path.Dir(name))
	}
	for _, name := range inputs.Whole {
		// An .npmrc may hold a token.
		tree, err := files.selectTree(recipe.Selection{Path: name, Exclude: []string{"**/node_modules", "**/.npmrc"}})
		if err != nil {
			return nil, err
		}
		if tree.OneFile {
			name = path.Dir(name)
		}
		addDirectories(name)
		for _, entry := range tree.Entries {
			if entry.Path = path.Join(name, entry.Path); inputs.Texts[entry.Path] == nil {
				entries = append(entries, entry)
			}
		}
		omitted = append(omitted, tree.omitted...)
	}
	tree := newTree(from.dir, inOrderOnce(entries), false).without(omitted)
	tree.texts = inputs.Texts
	return tree, nil
}
