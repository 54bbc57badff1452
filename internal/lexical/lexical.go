// Package lexical works on text and on paths as they are written. It touches no file, so the pure
// packages may use it.
package lexical

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// Key turns any text into a file name of fixed length that is safe on a file system that ignores case.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// Within reports whether path is dir or lies below it. It follows no links.
func Within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// IsAnchored reports whether a path means the same in every working directory.
func IsAnchored(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/")
}

// Pattern compiles an expression at its first use. All of ours together take several milliseconds,
// which each command that an agent runs would otherwise pay.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
