// Package transfer copies files and directories between the caller's machine and a guest, as cp -R would.
package transfer

import (
	"archive/tar"
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const bufferSize = 256 << 10

var (
	//go:embed in.sh
	inScript string
	//go:embed out.sh
	outScript string
)

// Guest runs a program as the guest's user, in its workdir. Nothing that the program prints is trusted.
type Guest func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error

// nameOf is what a source is called inside a directory. It is "." for a source such as DIR/., which stands for its content.
func nameOf(source string) string {
	if name := filepath.Base(source); name != ".." && name != "/" && source != "~" && source != "~/" {
		return name
	}
	return "."
}

// In copies a file or a directory into the guest, where it belongs to the guest's user. A link inside a directory stays a link.
func In(ctx context.Context, guest Guest, source, target string) (warnings []string, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, err
	}
	args := []string{"/bin/sh", "-c", inScript, "in", target, nameOf(source)}
	if !info.IsDir() {
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is neither a file nor a directory", source)
		}
		file, err := os.Open(source)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return nil, guest(ctx, append(args, fmt.Sprint(info.Size()), fmt.Sprintf("%o", editable(info))), io.LimitReader(file, info.Size()), io.Discard)
	}
	archive, out := io.Pipe()
	written := make(chan error, 1)
	go func() {
		var err error
		warnings, err = writeTree(out, source)
		written <- err
		_ = out.Close()
	}()
	err = guest(ctx, args, archive, io.Discard)
	_ = archive.Close()
	// The host's own failure is the cause of the guest's.
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		err = writeErr
	}
	return warnings, err
}

func writeTree(out io.Writer, dir string) (warnings []string, err error) {
	buffered := bufio.NewWriterSize(out, bufferSize)
	archive := tar.NewWriter(buffered)
	// The slash follows a link that the user has named.
	err = filepath.WalkDir(dir+"/", func(at string, entry fs.DirEntry, err error) error {
		below, _ := filepath.Rel(dir, at) // The walk stays below dir.
		switch {
		case err != nil || below == ".":
			return err
		case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			warnings = append(warnings, fmt.Sprintf("%q was left out, because it is not a regular file", at))
			return nil
		}
		return AddFile(archive, at, "./"+below)
	})
	if err != nil {
		return warnings, err
	}
	return warnings, errors.Join(archive.Close(), buffered.Flush())
}

// editable is a file's mode, with the rights that its new owner needs.
func editable(info fs.FileInfo) fs.FileMode {
	if info.IsDir() {
		return info.Mode().Perm() | 0o700
	}
	return info.Mode().Perm() | 0o600
}

// AddFile writes one file, directory or link, with no owner.
func AddFile(archive *tar.Writer, path, name string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(editable(info)), ModTime: info.ModTime(), Format: tar.FormatGNU}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case !info.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(path); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s has changed during the copy: try again", path)
	}
	return err
}
