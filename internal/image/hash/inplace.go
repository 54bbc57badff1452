package hash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// inPlace is one tree of all that reads select, each file at its place in the context, with
// the directories and links that lead to it.
func (h *Hasher) inPlace(ctx context.Context, from *Context, cache *statCache, reads []recipe.Read) (*Tree, error) {
	entries, err := h.entriesInPlace(ctx, from, cache, reads...)
	if err != nil {
		return nil, err
	}
	return newTree(from.dir, inOrderOnce(entries), false), nil
}

func (h *Hasher) entriesInPlace(ctx context.Context, from *Context, cache *statCache, reads ...recipe.Read) (entries []Entry, err error) {
	for _, read := range reads {
		matches, expanded := []string{read.Path}, isPattern(from.dir, read.Path)
		if expanded {
			if matches, err = glob(from.dir, read.Path, !from.ignore.asksForGit()); err != nil {
				return nil, err
			}
		}
		found := false
		for _, match := range matches {
			tree, err := h.selectTree(ctx, from, cache, &recipe.Selection{Path: match, Exclude: read.Exclude})
			if expanded && errors.Is(err, errLeftOut) {
				continue
			}
			if err != nil {
				return nil, err
			}
			found, entries = true, slices.Grow(append(entries, wayTo(from.dir, match)...), len(tree.Entries))
			for _, entry := range tree.Entries {
				entry.Path = entry.Source
				entries = append(entries, entry)
			}
		}
		if !found && !read.MayMiss {
			return nil, fmt.Errorf("%q matches no file that may be read from %s: correct the pattern", read.Path, from.dir)
		}
	}
	return entries, nil
}

func inOrderOnce(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return inWalkOrder(a.Path, b.Path) })
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Path == b.Path })
}

// inWalkOrder compares paths name by name. A walk's entries are in this order already, and cost little to sort.
func inWalkOrder(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// wayTo is the directories and links that a path passes. It is known to end inside dir.
func wayTo(dir, given string) (entries []Entry) {
	at, ahead := ".", strings.Split(given, "/")
	for links := 0; len(ahead) > 0 && links <= maxLinks; {
		next := path.Join(at, ahead[0])
		ahead = ahead[1:]
		if !filepath.IsLocal(next) {
			break
		}
		if target, err := os.Readlink(filepath.Join(dir, next)); err == nil {
			entries = append(entries, Entry{Path: next, Source: next, Mode: fs.ModeSymlink | 0o777, Link: target})
			if path.IsAbs(target) {
				at, target = ".", strings.TrimPrefix(target, dir)
			}
			ahead, links = append(strings.Split(target, "/"), ahead...), links+1
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, next)); err == nil && info.IsDir() && next != "." {
			entries = append(entries, Entry{Path: next, Source: next, Mode: fs.ModeDir | 0o755})
		}
		at = next
	}
	return entries
}
