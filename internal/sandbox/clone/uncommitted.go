package clone

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/transfer"
)

// checkCheckedOut makes sure that the checkout's changes are changes to the commit that the clone starts at.
func (r *repository) checkCheckedOut(ctx context.Context, at start) error {
	if inside, err := r.run(ctx, "rev-parse", "--is-inside-work-tree"); err != nil || inside != "true" {
		return cmp.Or(err, fmt.Errorf("%s is a bare repository, which has no files that are not committed: remove uncommitted", r.dir))
	}
	head, err := r.resolve(ctx, "")
	if err == nil && head.commit != at.commit {
		return fmt.Errorf("%s has another commit checked out than the clone starts at, so its changes would not fit: check that commit out, or remove ref or uncommitted", r.dir)
	}
	return err
}

// sendUncommitted gives the staged clone the checkout's edited and untracked files, and takes the deleted ones from it.
func (p *placer) sendUncommitted(ctx context.Context, r *repository, at start, below string) error {
	if err := r.checkCheckedOut(ctx, at); err != nil && below != "." {
		p.warn("What is not committed in the submodule %s stays behind, because the host has another of its commits checked out.", printable(below))
		return nil
	} else if err != nil {
		return err
	}
	status, err := r.with("GIT_OPTIONAL_LOCKS=0").run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
	if err != nil || status == "" {
		return err
	}
	var removed, changed, withheld []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(status, "\x00"), "\x00") {
		name := entry[len("XY "):]
		switch why, exists := p.examine(r.dir, name); {
		case why != "":
			withheld = append(withheld, fmt.Sprintf("%s (%s)", printable(path.Join(below, name)), why))
		case exists:
			changed = append(changed, name)
		default:
			removed = append(removed, name)
		}
	}
	if len(withheld) > 0 {
		p.warn("Of what is not committed in %s, this stays on the host: %s.", p.spec.Host, atMost(maxNamedRefs, withheld))
	}
	return sendFiles(ctx, p.guest, script("uncommitted", path.Join(p.spec.Guest, stage, below)), r.dir, removed, changed)
}

// examine says why a path of git's status stays behind, and whether it is a file or a link now.
func (p *placer) examine(dir, name string) (why string, exists bool) {
	file := filepath.Join(dir, name)
	info, err := os.Lstat(file)
	switch {
	case strings.HasSuffix(name, "/"):
		return "it is a repository of its own", false
	case strings.Contains(name, "\n"):
		return "its name has a line break", false
	// A link may have taken the place of a directory, and what lies behind that link is not the checkout's.
	case err != nil || info.IsDir() || hostfile.Canonical(filepath.Dir(file)) != filepath.Dir(file):
		return "", false
	case info.Mode()&fs.ModeSymlink != 0:
		return "", true
	case !info.Mode().IsRegular():
		return "it is not a regular file", false
	}
	return p.Withholds(file), true
}

func sendFiles(ctx context.Context, guest Guest, receive Command, dir string, removed, changed []string) error {
	files, out := io.Pipe()
	written := make(chan error, 1)
	go func() {
		archive := tar.NewWriter(out)
		var err error
		for i := 0; i < len(changed) && err == nil; i++ {
			err = transfer.AddFile(archive, filepath.Join(dir, changed[i]), "./"+changed[i])
		}
		if err == nil {
			err = archive.Close()
		}
		written <- err
		_ = out.Close()
	}()
	receive.Stdin = io.MultiReader(asLines(append(removed, "")), files)
	_, err := Answer(ctx, guest, receive)
	_ = files.Close()
	// The host's own failure is the cause of the guest's.
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}
