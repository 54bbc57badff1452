package transfer

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const maxWarnings = 20

// Out copies a file or a directory from the guest. Whatever the guest sends, nothing is written outside the
// target, and no link that arrives leads out of it.
func Out(ctx context.Context, guest Guest, source, target string) (warnings []string, err error) {
	if info, err := os.Stat(target); (err == nil && info.IsDir()) || strings.HasSuffix(target, "/") {
		target = filepath.Join(target, nameOf(cmp.Or(source, ".")))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, out := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		// msb sends small pieces, and each would otherwise cost a switch to the reader and a write.
		batched := bufio.NewWriterSize(out, bufferSize)
		err := guest(ctx, []string{"/bin/sh", "-c", outScript, "out", source}, strings.NewReader(""), batched)
		_ = batched.Flush() // Only a reader that has given up makes this fail.
		sent <- err
		_ = out.Close()
	}()
	u := &unpacker{archive: tar.NewReader(bufio.NewReaderSize(archive, bufferSize)), buffer: make([]byte, bufferSize), dirs: map[string]bool{".": true}, files: map[string]bool{}}
	if err = u.unpack(target); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		cancel()
		_ = archive.Close()
		<-sent
		return u.warnings, hostfile.Explain(err)
	}
	// tar pads its archive. The guest's own failure is the cause of one that ends early.
	_, _ = io.CopyN(io.Discard, archive, bufferSize)
	_ = archive.Close()
	if failure := <-sent; failure != nil || err == nil {
		return u.warnings, failure
	}
	return u.warnings, errors.New("the guest's answer is cut short")
}

// unpacker writes one archive of the guest's.
type unpacker struct {
	archive *tar.Reader
	root    *os.Root
	buffer  []byte
	// dirs and files are those of this archive. Only such a directory, which is known to be no link, takes an entry.
	dirs, files map[string]bool
	warnings    []string
}

func (u *unpacker) leaveOut(name, why string) {
	if len(u.warnings) < maxWarnings {
		u.warnings = append(u.warnings, fmt.Sprintf("%.300q was left out, because %s", name, why))
	} else if len(u.warnings) == maxWarnings {
		u.warnings = append(u.warnings, "more was left out")
	}
}

func (u *unpacker) unpack(target string) error {
	first, err := u.archive.Next()
	if err != nil {
		return err
	}
	dir := target
	if first.Typeflag == tar.TypeReg {
		if target, err = hostfile.Target(target); err != nil {
			return err
		}
		dir = filepath.Dir(target)
	} else if first.Typeflag != tar.TypeDir {
		return errors.New("it is neither a file nor a directory")
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if u.root, err = os.OpenRoot(dir); err != nil {
		return err
	}
	defer u.root.Close()
	if first.Typeflag == tar.TypeReg {
		return u.file(filepath.Base(target), first)
	}
	for {
		header, err := u.archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = u.entry(path.Clean(header.Name), header)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) entry(name string, header *tar.Header) error {
	switch {
	case !filepath.IsLocal(name) || name == ".":
		return fmt.Errorf("the guest sent the path %.300q, which is not inside the directory", header.Name)
	// What lies in a directory that was left out needs no word of its own.
	case !u.dirs[path.Dir(name)]:
		if len(u.warnings) == 0 {
			u.leaveOut(name, "it is not in a directory of the copy")
		}
	case strings.EqualFold(path.Base(name), ".git"):
		u.leaveOut(name, "git would run what its settings name. Get commits with `msbtf fetch`")
	case header.Typeflag == tar.TypeDir:
		return u.dir(name, header)
	case header.Typeflag == tar.TypeReg:
		return u.file(name, header)
	case header.Typeflag == tar.TypeSymlink && staysInside(name, header.Linkname):
		return u.place(name, func(at string) error { return u.root.Symlink(header.Linkname, at) })
	case header.Typeflag == tar.TypeLink && u.isOwnFile(path.Clean(header.Linkname)):
		return u.place(name, func(at string) error { return u.root.Link(path.Clean(header.Linkname), at) })
	case header.Typeflag == tar.TypeSymlink || header.Typeflag == tar.TypeLink:
		u.leaveOut(name, "it is a link that leads out of the copy")
	default:
		u.leaveOut(name, "it is not a regular file")
	}
	return nil
}

// staysInside takes .. only at the start of a link, where it climbs real directories. After another link it could climb anywhere.
func staysInside(name, link string) bool {
	parts := slices.DeleteFunc(strings.Split(link, "/"), func(part string) bool { return part == "." || part == "" })
	for depth := strings.Count(name, "/"); depth > 0 && len(parts) > 0 && parts[0] == ".."; depth-- {
		parts = parts[1:]
	}
	return link != "" && !path.IsAbs(link) && !slices.Contains(parts, "..")
}

// isOwnFile looks again, because a hard link to what has become a symbolic link would have that link's text at another depth.
func (u *unpacker) isOwnFile(name string) bool {
	info, err := u.root.Lstat(name)
	return u.files[name] && err == nil && info.Mode().IsRegular()
}

func (u *unpacker) dir(name string, header *tar.Header) error {
	err := u.root.Mkdir(name, fs.FileMode(header.Mode).Perm()|0o700)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := u.root.Lstat(name); statErr != nil || !info.IsDir() {
			return fmt.Errorf("%.300q is a directory in the guest, and something else here: move that away", name)
		}
		err = nil
	}
	u.dirs[name] = true
	return err
}

func (u *unpacker) file(name string, header *tar.Header) error {
	err := u.place(name, func(at string) error {
		file, err := u.root.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm()|0o600)
		if err != nil {
			return err
		}
		// The wrapper keeps the copy from making a buffer of its own for each file.
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, u.archive, u.buffer)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = u.root.Remove(at)
			return err
		}
		return u.root.Chtimes(at, header.ModTime, header.ModTime)
	})
	u.files[name] = true
	return err
}

// place replaces what exists by a rename. So nothing is written through a link, and a copy that is cut short spoils no file.
func (u *unpacker) place(name string, create func(at string) error) error {
	if err := create(name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	partial := path.Join(path.Dir(name), hostfile.PartialPrefix+rand.Text())
	defer func() { _ = u.root.Remove(partial) }()
	if err := create(partial); err != nil {
		return err
	}
	return u.root.Rename(partial, name)
}
