package hash

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// isPattern takes a path that exists for itself, whatever characters it has.
func isPattern(dir, given string) bool {
	if !strings.ContainsAny(given, "*?[") {
		return false
	}
	_, err := os.Lstat(filepath.Join(dir, given))
	return err != nil
}

// glob lists what a pattern matches. No wildcard stands for what our defaults leave out.
func (w *walker) glob(pattern string) ([]string, error) {
	matches, err := fs.Glob(os.DirFS(w.from.dir), pattern)
	if err != nil {
		return nil, fmt.Errorf("%q is not a pattern (%w): close its brackets, or escape them with \\", pattern, err)
	}
	written := strings.Split(pattern, "/")
	return slices.DeleteFunc(matches, func(match string) bool {
		for i, parts := 0, strings.Split(match, "/"); i < len(parts); i++ {
			if w.omitsMatch(path.Join(parts[:i+1]...), written[min(i, len(written)-1)]) {
				return true
			}
		}
		return false
	}), nil
}
