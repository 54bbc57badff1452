package hostfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// mostLinks is the kernel's limit on the links in one path.
const mostLinks = 40

// RealPath is filepath.EvalSymlinks, whose own error for a loop of links names no path.
func RealPath(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, syscall.ELOOP) {
		return "", fmt.Errorf("the links in %s lead in a circle: correct them", path)
	}
	return filepath.EvalSymlinks(path)
}

// followLinks resolves an absolute path, and lists the links that it passes. It follows a link that
// leads nowhere too, and gives up on a loop where the kernel would.
func followLinks(path string) (resolved string, links []string) {
	resolved = "/"
	for ahead := strings.Split(path, "/"); len(ahead) > 0; {
		next := filepath.Join(resolved, ahead[0])
		ahead = ahead[1:]
		target, err := os.Readlink(next)
		if err != nil || len(links) == mostLinks {
			resolved = next
			continue
		}
		if links = append(links, next); filepath.IsAbs(target) {
			resolved = "/"
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return resolved, links
}
