package hash

import (
	"fmt"
	"io/fs"
	"os"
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

// glob lists what a pattern matches. With skipGit no wildcard stands for .git, which only its
// name may ask for: a clone's configuration can hold a token.
func glob(dir, pattern string, skipGit bool) ([]string, error) {
	matches, err := fs.Glob(os.DirFS(dir), pattern)
	if err != nil {
		return nil, fmt.Errorf("%q is not a pattern (%w): close its brackets, or escape them with \\", pattern, err)
	}
	written := strings.Split(pattern, "/")
	return slices.DeleteFunc(matches, func(match string) bool {
		for i, name := range strings.Split(match, "/") {
			if skipGit && name == ".git" && (i >= len(written) || written[i] != name) {
				return true
			}
		}
		return false
	}), nil
}
