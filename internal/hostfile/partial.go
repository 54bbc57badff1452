package hostfile

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// PartialPrefix starts the name of a file that is being written.
const PartialPrefix = ".msb-partial-"

// tidyTimeout outlasts a Tidy. A longer lock on a directory is another program's, as with `flock . make`.
const tidyTimeout = 2 * time.Second

// Partial is the next content of a file. No reader and no crash sees half of it at the file's path.
type Partial struct {
	file *os.File
	path string
	// unlock lets Tidy into the directory again.
	unlock func()
}

// newPartial also removes what killed writers left in the directory. The umask narrows mode.
func newPartial(path string, mode fs.FileMode) (*Partial, error) {
	dir := filepath.Dir(path)
	Tidy(dir)
	p := &Partial{path: path, unlock: keepFromTidy(dir)}
	var err error
	if p.file, err = os.OpenFile(filepath.Join(dir, PartialPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		p.unlock()
		return nil, err
	}
	return p, nil
}

// keepFromTidy cannot fail: where a writer cannot lock the directory, Tidy cannot either.
func keepFromTidy(path string) (unlock func()) {
	dir, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	_ = waitForLock(ctx, dir, unix.LOCK_SH)
	return func() { unlockAndClose(dir) }
}

func (p *Partial) Write(data []byte) (int, error) { return p.file.Write(data) }

// Commit puts what was written at the file's path, in one step.
func (p *Partial) Commit() error {
	if err := errors.Join(p.file.Sync(), p.file.Close()); err != nil {
		return err
	}
	return os.Rename(p.file.Name(), p.path)
}

// Close discards what was written, unless Commit has succeeded.
func (p *Partial) Close() {
	_ = p.file.Close()
	_ = os.Remove(p.file.Name())
	p.unlock()
}

// Tidy removes the partial files that a kill left in a directory, because one may hold a secret.
// Each writer shares a lock on the directory, so with that lock alone all are leftovers.
func Tidy(path string) {
	dir, err := os.Open(path)
	if err != nil {
		return
	}
	defer unlockAndClose(dir)
	if tryLock(dir, unix.LOCK_EX) != nil {
		return
	}
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if strings.HasPrefix(name, PartialPrefix) {
			_ = os.Remove(filepath.Join(path, name))
		}
	}
}
