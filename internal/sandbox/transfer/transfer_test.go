package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// guestIn runs our scripts in a directory, which is its home too.
func guestIn(dir string) Guest {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		var complaint strings.Builder
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "HOME="+dir), stdin, stdout, &complaint
		if err := cmd.Run(); err != nil {
			return errors.New(complaint.String())
		}
		return nil
	}
}

const listing = `find . -mindepth 1 -printf '%p %y %l\n' | sort; find . -type f -perm -u+x; find . -type f -exec cksum {} + | sort`

func TestBothWaysDoWhatCpDoes(t *testing.T) {
	const prepare = `mkdir -p from/d/empty 'from/d/-a b' to/there/d && cd from && echo 1 >f && echo 2 >'d/-a b/$(x)' && echo 3 >d/run && chmod 555 d/run &&
		ln -s run d/link && ln d/run d/hard && ln -s ../run 'd/-a b/up' && ln -s d to-d && ln -s f to-f && echo old | tee ../to/old ../to/there/d/stays >../to/there/d/run`
	for _, c := range [][2]string{{"f", "new"}, {"f", "old"}, {"f", "there"}, {"to-f", "new"}, {"d", "new"}, {"d", "there"}, {"d/", "there/"}, {"d/.", "there"}, {"to-d", "new"}} {
		t.Run(c[0]+" to "+c[1], func(t *testing.T) {
			t.Parallel()
			byCp, in, out := t.TempDir(), t.TempDir(), t.TempDir()
			for _, dir := range []string{byCp, in, out} {
				sh(t, dir, prepare)
			}
			want := sh(t, byCp, "cp -RHp from/"+c[0]+" to/"+c[1]+"; cd to; "+listing)
			warnings, err := In(t.Context(), guestIn(in+"/to"), in+"/from/"+c[0], "~/"+c[1])
			require.NoError(t, err)
			more, err := Out(t.Context(), guestIn(out+"/from"), c[0], out+"/to/"+c[1])
			require.NoError(t, err)
			assert.Empty(t, append(warnings, more...))
			for _, dir := range []string{in, out} {
				assert.Equal(t, want, sh(t, dir+"/to", listing))
				assert.Empty(t, sh(t, dir+"/to", "find . -type f ! -perm -u+w"), "whoever gets a file can edit it")
			}
		})
	}
}

func TestACopyThatFailsSpoilsNoFile(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "echo old >kept; head -c 100000 /dev/zero >large")
	cutShort := func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		var all bytes.Buffer
		err := guestIn(dir)(ctx, args, io.LimitReader(stdin, 5000), &all)
		_, _ = io.CopyN(stdout, &all, 5000)
		return err
	}
	_, err := In(t.Context(), cutShort, dir+"/large", "kept")
	assert.ErrorContains(t, err, "only a part")
	_, err = Out(t.Context(), cutShort, "large", dir+"/kept")
	assert.ErrorContains(t, err, "cut short")
	_, err = Out(t.Context(), guestIn(dir), "missing", dir+"/kept")
	assert.ErrorContains(t, err, "the guest has no missing")
	assert.Equal(t, "kept\nlarge\nold", sh(t, dir, "ls -A; cat kept"))
}

func TestNoArchiveOfAGuestsLeavesItsTarget(t *testing.T) {
	t.Parallel()
	for seed := range uint64(testenv.Rounds(150, 20_000)) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), hostfile.Canonical(t.TempDir())
		target := dir + "/in/target"
		testenv.WriteFiles(t, dir, map[string]string{"in/a": "outside", "in/target/own": "own"})
		pathOf := func(parts ...string) string {
			var chosen []string
			for range 1 + random.IntN(3) {
				chosen = append(chosen, parts[random.IntN(len(parts))])
			}
			return strings.Join(chosen, "/")
		}
		// A second copy meets the links of the first.
		for range 3 {
			_, _ = Out(t.Context(), func(_ context.Context, _ []string, _ io.Reader, stdout io.Writer) error {
				archive := tar.NewWriter(stdout)
				_ = archive.WriteHeader(&tar.Header{Name: "./", Typeflag: tar.TypeDir})
				for range 12 {
					header := &tar.Header{Name: pathOf("a", "a", "a", "b", "b", "b", "c", ".Git"), Linkname: pathOf("..", "..", ".", "a", "b", ""), Mode: 0o6777}
					if header.Typeflag = []byte{tar.TypeDir, tar.TypeDir, tar.TypeReg, tar.TypeSymlink, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo}[random.IntN(7)]; random.IntN(40) == 0 {
						header.Name = []string{"../a", dir + "/in/a", "a/../../a"}[random.IntN(3)]
					}
					_ = archive.WriteHeader(header)
				}
				return archive.Close()
			}, "dir/.", target)
		}
		require.Equal(t, "outside", testenv.ReadFile(t, dir+"/in/a"))
		require.NoError(t, filepath.Walk(dir+"/in", func(at string, info fs.FileInfo, err error) error {
			require.NoError(t, err)
			require.True(t, lexical.Within(at, target) || at == dir+"/in" || at == dir+"/in/a", "seed %d: %s", seed, at)
			require.False(t, info.Name() == ".Git" || info.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeNamedPipe) != 0, "seed %d: %s", seed, at)
			if leadsTo, err := filepath.EvalSymlinks(at); err == nil && lexical.Within(at, target) {
				require.True(t, lexical.Within(leadsTo, target), "seed %d: %s leads to %s", seed, at, leadsTo)
			}
			return nil
		}))
	}
}
