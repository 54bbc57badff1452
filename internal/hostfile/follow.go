package hostfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxLinks is the kernel's limit on the links in one path.
const MaxLinks = 40

// RealPath is filepath.EvalSymlinks, whose own error for a loop of links names no path.
func RealPath(path string) (string, error) {
	if _, err := os.Stat(path); errors.Is(err, syscall.ELOOP) {
		return "", fmt.Errorf("the links in %s lead in a circle: correct them", path)
	}
	return filepath.EvalSymlinks(path)
}

// FollowLinks resolves a path from the root of any tree of files, and lists the links that the path
// passes. readLink says whether a path is a link. The last link may lead nowhere. After MaxLinks,
// where the kernel reports a loop, no more links are followed.
func FollowLinks(path string, readLink func(path string) (target string, isLink bool)) (resolved string, links []string) {
	resolved = "/"
	for ahead := strings.Split(path, "/"); len(ahead) > 0; {
		next := filepath.Join(resolved, ahead[0])
		ahead = ahead[1:]
		target, isLink := readLink(next)
		if !isLink || len(links) == MaxLinks {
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

func readLink(path string) (target string, isLink bool) {
	target, err := os.Readlink(path)
	return target, err == nil
}
