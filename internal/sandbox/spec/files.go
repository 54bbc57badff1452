package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// File is a file or a directory of the caller's that the guest has a copy of.
type File struct {
	// Host is absolute. Guest is absolute, or starts with Home.
	Host  string `json:"host"`
	Guest string `json:"guest"`
	// Digest names the content.
	Digest string `json:"digest"`
}

// files leaves Host as it is written, and Guest empty where it follows from Host, because only the caller's machine knows its home.
func (k *Checker) files(configs []FileConfig) (files []File) {
	for i, c := range configs {
		at, file := strict.Path("files").Index(i), File{Host: c.Host}
		if c.Host == "" {
			k.Addf(at.Key("host"), "is required: give the path of a file or a directory on the host")
		}
		if c.Guest != nil {
			file.Guest = k.fileTarget(at.Key("guest"), *c.Guest)
		}
		files = append(files, file)
	}
	return files
}

func (k *Checker) fileTarget(at strict.Path, text string) string {
	clean, isPath := inGuest(k.text(at, text))
	switch {
	case !isPath:
		k.Addf(at, "%q is not a path in the guest: start it with /, or with ~/ for one inside the home", text)
	case strings.ContainsAny(text, "\r\n\\"):
		k.Addf(at, "holds a line break or a backslash: choose another path")
	case clean == "/" || slices.ContainsFunc(guestOwnDirs, func(dir string) bool { return lexical.Within(clean, dir) }):
		k.Addf(at, "%s is the guest's own, and nothing can be put there: choose another path", clean)
	}
	return clean
}

// inGuest cleans a path that is absolute, or starts with Home and stays inside it.
func inGuest(text string) (clean string, isPath bool) {
	if below, inHome := strings.CutPrefix(text, Home); inHome && (below == "" || below[0] == '/') && !slices.Contains(strings.Split(below, "/"), "..") {
		return strings.TrimSuffix(Home+path.Join("/", below), "/"), true
	}
	return path.Clean(text), path.IsAbs(text)
}
