// Package policyfile keeps an egress policy in a file that the user asks for, for `msb run --net-conf`.
package policyfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

// holderPrefix starts the line after egress.FileHeader. The claim is in the file itself, because the file is in no store.
const holderPrefix = "# holder: "

func fileFor(p egress.Policy, holder string) []byte {
	content, _ := p.NetConf()
	if holder == claim.Unknown {
		return content
	}
	return bytes.Replace(content, []byte(egress.FileHeader), []byte(egress.FileHeader+holderPrefix+holder+"\n"), 1)
}

// holderOf is empty for a file that no policy wrote. git may have changed its line ends.
func holderOf(content []byte) string {
	rest, ours := bytes.CutPrefix(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte(egress.FileHeader))
	if !ours {
		return ""
	}
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	if holder, named := bytes.CutPrefix(line, []byte(holderPrefix)); named && len(holder) > 0 {
		return string(holder)
	}
	return claim.Unknown
}

// DigestFor is the SHA-256 of the file that Move writes for a holder.
func DigestFor(p egress.Policy, holder string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fileFor(p, holder)))
}

// DigestAt is the SHA-256 of what is at path now, or empty when nothing is.
func DigestAt(path string) (string, error) {
	_, content, err := readFile(path)
	if content == nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(content)), nil
}

// Files keeps policies in the files that users ask for.
type Files struct{ Claims *claim.Registry }

// Create writes the file of a new resource, if that has a path.
func (f Files) Create(ctx context.Context, owner string, p egress.Policy, path string) (claim.Claim, error) {
	if path == "" {
		return claim.Claim{Owner: owner, Holder: claim.NewHolder()}, nil
	}
	return f.Claims.Create(ctx, claim.Creation{
		Object: claim.Object{Kind: claim.PolicyFile, Name: path}, Owner: owner,
		Make: func(who claim.Claimant, _ []string) error { return f.Move(ctx, who, p, "", path) },
		Left: func(who claim.Claimant) bool {
			_, found, _ := readFile(path)
			return holderOf(found) == who.Holder
		},
	})
}

// Move writes the policy to path, and removes the file at previous. Either path may be empty.
func (f Files) Move(ctx context.Context, who claim.Claimant, p egress.Policy, previous, path string) error {
	if path == "" {
		return f.Remove(who, previous)
	}
	// Two resources of one apply must not both find the place empty.
	unlock, err := hostfile.Lock(ctx, filepath.Join(f.Claims.Dir, "policy-files.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	absolute, found, err := readFile(path)
	switch holder := holderOf(found); {
	case holder != "":
		err = who.Acquire(claim.Object{Kind: claim.PolicyFile, Name: absolute}, claim.Claim{Owner: who.Owner, Holder: holder})
	// An edit of our file is undone. A link in its place may lead to any file of the user's.
	case len(found) > 0 && (path != previous || isLink(path)):
		err = fmt.Errorf("%s exists, and no msb_egress_policy wrote it: delete it, or choose another path", absolute)
	}
	if err != nil {
		return err
	}
	// The old file goes only once the new one is there.
	if err := f.Claims.Files.Write(absolute, fileFor(p, who.Holder), 0o644); err != nil || path == previous || sameFile(absolute, previous) {
		return err
	}
	return f.Remove(who, previous)
}

func isLink(path string) bool {
	absolute, _ := hostfile.Absolute("", path) // readFile has made it absolute before
	_, err := os.Readlink(absolute)
	return err == nil
}

func sameFile(absolute, other string) bool {
	other, err := hostfile.Absolute("", other)
	a, aErr := os.Stat(absolute)
	b, bErr := os.Stat(other)
	return errors.Join(err, aErr, bErr) == nil && os.SameFile(a, b)
}

// Remove deletes who's file, unless something else has taken its place. A link to the file is the user's, and stays.
func (f Files) Remove(who claim.Claimant, path string) error {
	if path == "" {
		return nil
	}
	absolute, found, err := readFile(path)
	if !who.Holds(claim.Claim{Holder: holderOf(found)}) {
		return err
	}
	return f.Claims.Files.Remove(absolute)
}

// readFile gives the file at the end of path's links. The content is nil for a file that does not exist.
func readFile(path string) (absolute string, content []byte, err error) {
	if absolute, err = hostfile.Absolute("", path); err != nil {
		return "", nil, err
	}
	content, err = hostfile.ReadAtMost(absolute, 4*egress.MaxEncoded)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		absolute, err = hostfile.Target(absolute)
	}
	if err != nil {
		return absolute, nil, fmt.Errorf("%w, so it is not a plain file of a policy's size that can be read: remove it, or choose another path", err)
	}
	return absolute, content, nil
}
