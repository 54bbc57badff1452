package egress

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// FileDigest is the SHA-256 of the file that MoveFile writes.
func (p Policy) FileDigest() string {
	content, _ := p.NetConf()
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

// DigestOfFile is the SHA-256 of what is at path now, or empty when nothing is.
func DigestOfFile(path string) (string, error) {
	_, content, err := readFile(path)
	if content == nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), nil
}

// MoveFile keeps the policy at path, where it was kept at previous. Either may be empty. In a
// new place it overwrites only a file that a policy wrote.
func (p Policy) MoveFile(files hostfile.FS, previous, path string) error {
	if path == "" {
		return RemoveFile(files, previous)
	}
	absolute, found, err := readFile(path)
	if err != nil {
		return err
	}
	if path != previous && len(found) > 0 && !bytes.HasPrefix(found, []byte(fileHeader)) {
		return fmt.Errorf("%s exists, and no msb_egress_policy wrote it: delete it, or choose another path", absolute)
	}
	// The old file goes only once the new one is there.
	content, _ := p.NetConf()
	if err := files.Write(absolute, content, 0o644); err != nil || path == previous || sameFile(absolute, previous) {
		return err
	}
	return RemoveFile(files, previous)
}

func sameFile(absolute, other string) bool {
	other, err := hostfile.Absolute("", other)
	a, aErr := os.Lstat(absolute)
	b, bErr := os.Lstat(other)
	return errors.Join(err, aErr, bErr) == nil && os.SameFile(a, b)
}

// RemoveFile deletes a policy's file, unless something else has taken its place.
func RemoveFile(files hostfile.FS, path string) error {
	if path == "" {
		return nil
	}
	absolute, found, err := readFile(path)
	if !bytes.HasPrefix(found, []byte(fileHeader)) {
		return err
	}
	return files.Remove(absolute)
}

// readFile gives nil content for a file that does not exist.
func readFile(path string) (absolute string, content []byte, err error) {
	if absolute, err = hostfile.Absolute("", path); err != nil {
		return "", nil, err
	}
	if content, err = hostfile.ReadAtMost(absolute, 4*maxEncoded); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return absolute, nil, fmt.Errorf("%w, so it is not a plain file of a policy's size that can be read: remove it, or choose another path", err)
	}
	return absolute, content, nil
}
