package hash

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Paths selects files for a hash that no recipe is part of. Each of include is a path or a
// pattern, and must select a file. exclude is written as in .dockerignore. The order of include
// does not matter, and naming a directory comes to the same as naming all that it holds.
func (h *Hasher) Paths(ctx context.Context, from *Context, include, exclude []string) (*Tree, error) {
	excluded, err := newFilter(exclude)
	if err != nil {
		return nil, err
	}
	cache := h.statCache(from.dir)
	defer cache.save(ctx)
	var entries []Entry
	for _, pattern := range include {
		found, err := h.filesOf(ctx, from, cache, readOf(pattern, exclude), excluded)
		if err != nil {
			return nil, err
		}
		files := slices.DeleteFunc(found, func(entry Entry) bool {
			return entry.Mode.IsDir() || (excluded != nil && excluded.matchFromTop(entry.Path).excluded)
		})
		if len(files) == 0 {
			return nil, fmt.Errorf("%q selects no file in %s: correct it, or what excludes its files", pattern, from.dir)
		}
		entries = joined(entries, files)
	}
	return newTree(from.dir, inOrderOnce(entries), false), nil
}

// joined lets the longer list take the other in, so that a large tree is not copied.
func joined(a, b []Entry) []Entry {
	if len(b) > len(a) {
		return append(b, a...)
	}
	return append(a, b...)
}

// readOf turns a pattern with ** into a walk of the directory before its first wildcard. It
// passes on what it can of exclude, so that an excluded directory is not read at all.
func readOf(pattern string, exclude []string) recipe.Read {
	read := recipe.Read{Path: path.Clean(pattern)}
	if strings.Contains(read.Path, "**") {
		dir, _ := path.Split(read.Path[:strings.IndexAny(read.Path, "*?[")])
		read = recipe.Read{Path: path.Clean(dir), Include: []string{read.Path[len(dir):]}}
	}
	if slices.ContainsFunc(exclude, func(p string) bool { return strings.HasPrefix(strings.TrimSpace(p), "!") }) {
		return read
	}
	for _, excluded := range exclude {
		if below, ok := strings.CutPrefix(excluded, read.Path+"/"); ok && !strings.HasPrefix(below, "!") {
			read.Exclude = append(read.Exclude, below)
		} else if read.Path == "." || strings.HasPrefix(excluded, "**/") {
			read.Exclude = append(read.Exclude, excluded)
		}
	}
	return read
}

// filesOf gives each file at its place in the context, with the links that lead to the file.
func (h *Hasher) filesOf(ctx context.Context, from *Context, cache *statCache, read recipe.Read, excluded *filter) (entries []Entry, err error) {
	matches, expanded := []string{read.Path}, isPattern(from.dir, read.Path)
	if expanded {
		if matches, err = (&walker{from: from}).glob(read.Path); err != nil {
			return nil, err
		}
	}
	found := false
	for _, match := range matches {
		w, err := h.newWalker(from, cache, read.Include, read.Exclude)
		if err != nil {
			return nil, err
		}
		// A walk of its own, because a shared tree would have to be copied, and hashed twice.
		files, _, err := w.selectPath(ctx, match, "")
		if expanded && err != nil && (errors.Is(err, errLeftOut) || w.leavesOutLink(match, excluded.matchFromTop(match))) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for i := range files {
			files[i].Path = files[i].Source
		}
		found, entries = true, joined(entries, append(files, linksTo(from.dir, match)...))
	}
	if !found {
		return nil, fmt.Errorf("%q matches no file that may be read from %s: correct the pattern", read.Path, from.dir)
	}
	return entries, nil
}

// linksTo lists the links that a path passes until it leaves dir. The path is known to end inside dir.
func linksTo(dir, given string) (entries []Entry) {
	at, ahead := ".", strings.Split(given, "/")
	for len(ahead) > 0 && len(entries) <= hostfile.MaxLinks {
		next := path.Join(at, ahead[0])
		ahead = ahead[1:]
		if !filepath.IsLocal(next) {
			break
		}
		target, err := os.Readlink(filepath.Join(dir, next))
		if err != nil {
			at = next
			continue
		}
		entries = append(entries, Entry{Path: next, Source: next, Mode: fs.ModeSymlink | 0o777, Link: target})
		if path.IsAbs(target) {
			at, target = ".", strings.TrimPrefix(target, dir)
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return entries
}

// FileSums maps each file to its SHA-256, and each link to the SHA-256 of its text.
func (t *Tree) FileSums() map[string]string {
	sums := make(map[string]string, len(t.Entries))
	for _, entry := range t.Entries {
		switch {
		case entry.Mode&fs.ModeSymlink != 0:
			sums[lexical.Printable(entry.Source)] = digest.FromString(entry.Link).Encoded()
		case !entry.Mode.IsDir():
			sums[lexical.Printable(entry.Source)] = hex.EncodeToString(entry.Sum[:])
		}
	}
	return sums
}

// Holds reports whether a file of this host is in the tree, under any name.
func (t *Tree) Holds(hostPath string) bool {
	resolved, err := realPath(hostPath)
	source, _ := filepath.Rel(t.contextDir, resolved)
	id, _ := hostfile.Identify(resolved)
	identity := fileID(id).fingerprint()
	return err == nil && slices.ContainsFunc(t.Entries, func(entry Entry) bool { return entry.Source == source || entry.identity == identity })
}

// WithoutIgnoreFile is the same directory, read as if it had no ignore file.
func (c *Context) WithoutIgnoreFile() *Context { return &Context{dir: c.dir, hidden: c.hidden} }
