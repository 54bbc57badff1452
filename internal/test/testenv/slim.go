package testenv

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	notInSlimBase = regexp.MustCompile(`^\./(usr/share/.|var/cache/.|var/lib/(apt|dpkg)/.|usr/bin/perl5|usr/lib/apt/.|` +
		`usr/lib/[^/]+/(gconv|perl-base/[^s]|engines|lib(perl|crypto|ssl|gnutls|apt|stdc|db-|unistring|p11|gcrypt|systemd|zstd)))`)
	slimBase struct {
		once sync.Once
		err  error
	}
)

// SlimBase is the path of a small part of the stand-in base: enough for a shell and an account,
// and not for apt to run. Tests that move whole images around are several times quicker on it.
func SlimBase(t testing.TB) string {
	t.Helper()
	full, slim := Tool(t, "base.tar"), filepath.Join(shared.dir, "slim.tar")
	slimBase.once.Do(func() { slimBase.err = writeSlimBase(full, slim) })
	require.NoError(t, slimBase.err)
	return slim
}

func writeSlimBase(full, slim string) error {
	file, err := os.Open(full)
	if err != nil {
		return err
	}
	defer file.Close()
	var kept bytes.Buffer
	for from, to := tar.NewReader(file), tar.NewWriter(&kept); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return errors.Join(to.Close(), os.WriteFile(slim, kept.Bytes(), 0o644))
		}
		if err == nil && !notInSlimBase.MatchString(header.Name) {
			if err = to.WriteHeader(header); err == nil {
				_, err = io.Copy(to, from)
			}
		}
		if err != nil {
			return err
		}
	}
}
