// Package hostfile keeps the provider's files on the host: private to the user,
// written atomically, versioned, and locked across processes.
package hostfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// MakeDir creates dir and its missing parents, private to the user.
func MakeDir(dir string) error {
	return os.MkdirAll(dir, 0o700)
}

// Absolute expands a leading "~" and makes path absolute, relative to dir, or to the
// working directory when dir is empty.
func Absolute(dir, path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand %q: %w", path, err)
		}
		return filepath.Join(home, path[1:]), nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// Abbreviate writes the home directory as "~", so that a path reads the same for every user.
func Abbreviate(path string) string {
	if home, err := os.UserHomeDir(); err == nil {
		if rest, ok := strings.CutPrefix(path, home+"/"); ok {
			return "~/" + rest
		}
	}
	return path
}

// Expire removes the files in dir that were last written longer ago than age. It is for caches
// and logs, where a file that cannot be removed does no harm.
func Expire(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Canonical resolves the links in as much of path as exists.
func Canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(Canonical(filepath.Dir(path)), filepath.Base(path))
}

// CacheName is our directory in the user's cache.
const CacheName = "terraform-provider-msb"

// CacheDir is the absolute path of our cache. given is empty for the one in the user's cache directory.
func CacheDir(given string) (string, error) {
	if given == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache directory (%w): set the provider's cache_dir, or XDG_CACHE_HOME", err)
		}
		given = filepath.Join(dir, CacheName)
	}
	return Absolute("", given)
}
