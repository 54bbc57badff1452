package msb

import (
	"context"
	"io"
	"math"
	"os"
)

// AuthorizeSSH lets a public key into the SSH server of every sandbox in the store. A key that is there already stays.
func (s Sandboxes) AuthorizeSSH(ctx context.Context, publicKey string) error {
	_, err := s.msb.run(ctx, call{args: []string{"ssh", "authorize", "--key=" + publicKey}})
	return err
}

// ServeSSH serves one connection. The caller must know that the sandbox is running, because msb boots a stopped one.
// stdin is a file, so that the call ends with msb, and not only at the next byte of its input.
func (s Sandboxes) ServeSSH(ctx context.Context, name string, stdin *os.File, stdout io.Writer) error {
	_, err := s.msb.run(ctx, call{args: []string{"ssh", "serve", name, "--stdio", "--no-inactivity-timeout"}, stdin: stdin, stdout: stdout, timeout: math.MaxInt64})
	return err
}
