// Package files copies a user's own files into a guest, and keeps the copies up to date. It runs on the caller's machine.
package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// The limits of one entry of files. All of it is read in each plan.
const (
	maxFiles = 10_000
	maxBytes = 100 << 20
)

// Tree is a file, or all the files in a directory.
type Tree struct {
	files []file
	// Links are the symbolic links that were followed on the way down.
	Links []string
	// LeftOut says what stays on the host, and why.
	LeftOut []string

	guard Guard
	bytes int64
}

type file struct {
	// below is the path in the tree, and "." for a tree that is one file.
	below      string
	content    []byte
	executable bool
}

// version names all that is copied of a file. It starts with what sha256sum prints.
func (f file) version() string {
	if f.executable {
		return fmt.Sprintf("%x+x", sha256.Sum256(f.content))
	}
	return fmt.Sprintf("%x", sha256.Sum256(f.content))
}

// Digest changes exactly when the copy would.
func (t *Tree) Digest() string {
	var all strings.Builder
	for _, f := range t.files {
		fmt.Fprintln(&all, f.version(), f.below)
	}
	return lexical.Key(all.String())
}

// Collect reads what an entry names. It follows links, as those of a dotfile manager. A file that must stay
// behind is an error if the entry names it, and is otherwise left out.
func Collect(top string, guard Guard) (*Tree, error) {
	t := &Tree{guard: guard}
	if _, err := os.Stat(top); err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w): correct the path", top, hostfile.WithoutPath(err))
	}
	why, err := t.add(top, ".", nil)
	switch {
	case why == holdsCredentials:
		return nil, fmt.Errorf("%s must not reach the guest, because %s. Hand a token over as an msb_secret", hostfile.Abbreviate(top), why)
	case why != "":
		return nil, fmt.Errorf("%s cannot be copied, because %s. Remove it from files", hostfile.Abbreviate(top), why)
	}
	return t, err
}

// add gives why a path is left out. above are the directories that lead to it.
func (t *Tree) add(at, below string, above []fs.FileInfo) (why string, err error) {
	info, err := os.Stat(at)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP):
		return "it is a link that leads nowhere", nil
	case err != nil:
		return "", err
	case strings.ContainsAny(below, "\r\n\\"):
		return "its name has a line break or a backslash", nil
	case info.IsDir():
		return t.addDir(at, below, info, above)
	case !info.Mode().IsRegular():
		return "it is not a regular file", nil
	}
	if why := t.guard.Withholds(at); why != "" {
		return why, nil
	}
	if t.bytes += info.Size(); t.bytes > maxBytes || len(t.files) >= maxFiles {
		return "", fmt.Errorf("it has more than %d files or %d MiB: name the parts that the agent needs, or use a mount", maxFiles, maxBytes>>20)
	}
	content, err := hostfile.ReadAtMost(at, maxBytes)
	if err != nil {
		return "", err
	}
	if settingsHoldCredentials(at, content) {
		return holdsCredentials, nil
	}
	t.files = append(t.files, file{below, content, info.Mode()&0o100 != 0})
	return "", nil
}

func (t *Tree) addDir(at, below string, info fs.FileInfo, above []fs.FileInfo) (why string, err error) {
	if why := t.guard.withholdsPlace(at, hostfile.Canonical(at)); why != "" {
		return why, nil
	}
	if slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
		return "it is a link to a directory that it lies in", nil
	}
	entries, err := os.ReadDir(at)
	for _, entry := range entries {
		// Nobody misses these, so they get no word.
		if slices.Contains([]string{".git", ".DS_Store", "__pycache__"}, entry.Name()) {
			continue
		}
		inner, why := filepath.Join(at, entry.Name()), "it is the agent's own state on this machine"
		if !agentState().MatchString(inner) {
			if why, err = t.add(inner, path.Join(below, entry.Name()), append(above, info)); err != nil {
				return "", err
			}
		}
		if why != "" {
			t.LeftOut = append(t.LeftOut, fmt.Sprintf("%q stays on the host, because %s.", hostfile.Abbreviate(inner), why))
		} else if entry.Type()&fs.ModeSymlink != 0 {
			t.Links = append(t.Links, inner)
		}
	}
	return "", err
}
