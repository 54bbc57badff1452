package hash

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// CopyTo writes the tree into the empty directory dir, with the modes that were hashed.
func (t *Tree) CopyTo(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i := range t.Entries {
		switch entry := &t.Entries[i]; {
		case entry.Mode&fs.ModeSymlink != 0:
			err = root.Symlink(entry.Link, entry.Path)
		case entry.Mode.IsDir():
			if err = root.Mkdir(entry.Path, 0o700); err == nil {
				err = root.Chmod(entry.Path, entry.Mode.Perm())
			}
		default:
			err = t.copyFile(root, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) copyFile(root *os.Root, entry *Entry) error {
	source, err := t.Open(entry)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := root.Create(entry.Path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Chmod(entry.Mode), file.Close())
}
