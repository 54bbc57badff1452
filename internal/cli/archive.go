package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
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
	target, err := hostfile.Target(output)
	if err == nil {
		_, err = os.Stat(filepath.Dir(target))
	}
	if err != nil {
		return fmt.Errorf("--output: %w: name a file in a directory that exists", err)
	}
	file := &lateFile{path: output}
	if err = write(file); file.partial == nil {
		return err
	}
	defer file.partial.Close()
	if err != nil {
		return err
	}
	return file.explain(file.partial.Commit())
}

// lateFile is made only once the build is over, so that a kill during the build leaves nothing.
type lateFile struct {
	path    string
	partial *hostfile.Partial
}

func (l *lateFile) Write(p []byte) (n int, err error) {
	if l.partial == nil {
		if l.partial, err = hostfile.BeginUserFile(l.path, 0o644); err != nil {
			return 0, l.explain(err)
		}
	}
	n, err = l.partial.Write(p)
	return n, l.explain(err)
}

func (l *lateFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return hostfile.Explain(fmt.Errorf("cannot write %s: %w", l.path, hostfile.WithoutPath(err)))
}
