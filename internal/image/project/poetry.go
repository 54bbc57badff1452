package project

import "path"

func (r *reader) poetry(lockfile string) error {
	var lock struct {
		Package []struct {
			Source struct{ Type, URL string }
		}
	}
	if err := keepTOML(r, lockfile, &lock); err != nil {
		return err
	}
	if err := keepTOML(r, path.Join(r.dir, "pyproject.toml"), new(struct{})); err != nil {
		return err
	}
	for _, locked := range lock.Package {
		switch source := locked.Source; source.Type {
		case "file":
			if err := r.takeWhole(r.dir, source.URL); err != nil {
				return err
			}
		case "directory":
			// It is installed in the sandbox, and must only be there.
			dir, err := locate(r.dir, source.URL)
			if err != nil {
				return err
			}
			if _, missing := r.keep(path.Join(dir, "pyproject.toml")); missing != nil {
				r.Texts[path.Join(dir, "setup.py")] = []byte{}
			}
		}
	}
	return nil
}
