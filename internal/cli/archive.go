package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// withArchive replaces the output file only if write succeeds.
func withArchive(output string, stdout io.Writer, write func(io.Writer) error) error {
	switch output {
	case "":
		return write(nil)
	case "-":
		return write(stdout)
	}
	if info, err := os.Stat(output); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("--output: %s is not a regular file: name one, or use - for standard output", output)
	}
	file := &lateFile{path: output}
	if _, err := os.Stat(filepath.Dir(output)); err != nil {
		return fmt.Errorf("--output: %w: name a file in a directory that exists", err)
	}
	err := write(file)
	if file.pending == nil {
		return err
	}
	defer func() { _ = file.pending.Cleanup() }()
	if err != nil {
		return err
	}
	return file.pending.CloseAtomicallyReplace()
}

// lateFile is made only once the build is over, because it may lie in the context.
type lateFile struct {
	path    string
	pending *renameio.PendingFile
}

func (l *lateFile) Write(p []byte) (n int, err error) {
	if l.pending == nil {
		if l.pending, err = renameio.NewPendingFile(l.path, renameio.WithTempDir(filepath.Dir(l.path)), renameio.WithPermissions(0o644)); err != nil {
			return 0, err
		}
	}
	return l.pending.Write(p)
}
