package recipe2llb

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/tonistiigi/fsutil/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// lister is a state that has been built. It is nil for one that holds nothing.
type lister interface {
	ReadDir(context.Context, gateway.ReadDirRequest) ([]*types.Stat, error)
	ReadFile(context.Context, gateway.ReadRequest) ([]byte, error)
}

// files reads the directories of a state, which it builds when it is first asked.
type files struct {
	state  llb.State
	build  func(context.Context, llb.State) (lister, error)
	built  lister
	listed map[string][]*types.Stat
}

func (c *converter) files(state llb.State) *files { return &files{state: state, build: c.build} }

// list gives the entries of dir, in order.
func (f *files) list(ctx context.Context, dir string) (entries []*types.Stat, err error) {
	if f.listed == nil {
		if f.built, err = f.build(ctx, f.state); err != nil {
			return nil, err
		}
		f.listed = map[string][]*types.Stat{}
	}
	entries, known := f.listed[dir]
	if known || f.built == nil {
		return entries, nil
	}
	if entries, err = f.built.ReadDir(ctx, gateway.ReadDirRequest{Path: dir}); err == nil {
		f.listed[dir] = slices.SortedFunc(slices.Values(entries), func(a, b *types.Stat) int { return strings.Compare(a.Path, b.Path) })
	}
	return f.listed[dir], err
}

var patternCharacter = lexical.Pattern(`[^\w.-]`)

// lstat is nil for a name that is missing. name's directory must exist.
func (f *files) lstat(ctx context.Context, name string) (*types.Stat, error) {
	dir, base := path.Dir(name), path.Base(name)
	entries, err := f.list(ctx, dir)
	if isNotUTF8(err) {
		entries, err = f.built.ReadDir(ctx, gateway.ReadDirRequest{Path: dir, IncludePattern: patternCharacter().ReplaceAllString(base, "?")})
	}
	if i, found := slices.BinarySearchFunc(entries, base, func(entry *types.Stat, name string) int { return strings.Compare(entry.Path, name) }); found {
		return entries[i], nil
	}
	return nil, err
}

// isNotUTF8 tells that a directory holds a name that gRPC cannot carry.
func isNotUTF8(err error) bool { return err != nil && strings.Contains(err.Error(), "invalid UTF-8") }

func isDir(entry *types.Stat) bool { return entry != nil && fs.FileMode(entry.Mode).IsDir() }

func isLink(entry *types.Stat) bool {
	return entry != nil && fs.FileMode(entry.Mode)&fs.ModeSymlink != 0
}
