package backup

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"github.com/containerd/continuity/sysx"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var manifest = Manifest{Sandbox: "dev", RootSize: 4096, Origin: disk.Origin{Image: "a:1"}, Volumes: []Volume{{Guest: "/data"}}}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func backUp(t *testing.T) (dir string, file []byte) {
	dir = t.TempDir()
	sh(t, dir, `truncate -s 4G root.img && for at in 0 70000 4194303; do head -c 1024 /dev/urandom | dd of=root.img bs=1K seek=$at conv=notrunc; done
		mkdir -p volume-0/d volume-0/locked && cd volume-0 && echo a >d/a && ln d/a hard && ln -s /etc link && : >empty && truncate -s 9M holes && echo b >locked/b@0
		chmod 500 locked && chmod 751 d/a && touch -d 2020-01-01 d/a d`)
	require.NoError(t, sysx.Setxattr(dir+"/volume-0/d/a", "user.msb.override_stat", []byte("\x01\x00\xe8"), 0))
	var out bytes.Buffer
	require.NoError(t, Write(t.Context(), &out, manifest, dir+"/root.img", []string{dir + "/volume-0"}))
	t.Cleanup(func() { _ = os.Chmod(dir+"/volume-0/locked", 0o700) })
	return dir, out.Bytes()
}

func restore(t *testing.T, file []byte) (dir string, err error) {
	dir = t.TempDir()
	t.Cleanup(func() { _ = os.Chmod(dir+"/volume-0/locked", 0o700) })
	reader, err := Open(bytes.NewReader(file))
	if err != nil {
		return dir, err
	}
	defer reader.Close()
	return dir, reader.Unpack(t.Context(), dir, dir)
}

func decompress(t *testing.T, file []byte) []byte {
	content, err := zstd.DecodeTo(nil, file)
	require.NoError(t, err)
	return content
}

func TestABackupIsSmallAndComesBackAsItWas(t *testing.T) {
	from, file := backUp(t)
	assert.Less(t, len(file), 20<<10)
	to, err := restore(t, file)
	require.NoError(t, err)
	const describe = `for at in 0 69999 4194302; do dd if=root.img bs=1K skip=$at count=2 2>/dev/null | cksum; done; wc -c root.img
		find volume-0 ! -type l -printf '%p %y %m %n %Ts\n' | sort; find volume-0 -type f -exec cksum {} + | sort; readlink volume-0/link; test $(du -sk . | cut -f1) -lt 1000`
	assert.Equal(t, sh(t, from, describe), sh(t, to, describe))
	owner, err := sysx.Getxattr(to+"/volume-0/hard", "user.msb.override_stat")
	require.NoError(t, err)
	assert.Equal(t, "\x01\x00\xe8", string(owner))
}

func TestADamagedBackupIsRefused(t *testing.T) {
	_, file := backUp(t)
	random := rand.New(rand.NewPCG(1, 0))
	for range testenv.Rounds(20, 1000) {
		_, err := restore(t, file[:random.IntN(len(file))])
		require.Error(t, err)
		flipped := bytes.Clone(file)
		flipped[10+random.IntN(len(file)-10)] ^= 0x10
		// A bit can be flipped to no effect, as in a reference to an earlier run of zeros.
		if _, err = restore(t, flipped); err == nil {
			require.True(t, bytes.Equal(decompress(t, file), decompress(t, flipped)), "other content has been restored")
		}
	}
	_, err := restore(t, file[:len(file)-1])
	assert.ErrorContains(t, err, "not a whole backup")
}

func TestABackupWritesOnlyItsOwnParts(t *testing.T) {
	outside := t.TempDir()
	forge := func(m Manifest, entries ...*tar.Header) []byte {
		var out bytes.Buffer
		packed, err := zstd.NewWriter(&out)
		require.NoError(t, err)
		w := writer{Writer: tar.NewWriter(packed), buffer: make([]byte, 512)}
		text, _ := json.Marshal(m)
		require.NoError(t, w.entry(&tar.Header{Name: manifestName}, bytes.NewReader(text), int64(len(text))))
		for _, header := range append([]*tar.Header{{Name: RootName, PAXRecords: map[string]string{sizeRecord: fmt.Sprint(4 << 30)}}, {Name: "volume-0", Typeflag: tar.TypeDir, Mode: 0o700}}, entries...) {
			require.NoError(t, w.entry(header, nil, 0))
		}
		require.NoError(t, errors.Join(w.Close(), packed.Close()))
		return out.Bytes()
	}
	m := manifest
	m.Version = formatVersion
	_, err := restore(t, forge(m))
	require.NoError(t, err)
	for _, entries := range [][]*tar.Header{
		{{Name: outside + "/a"}}, {{Name: "volume-0/../../a"}}, {{Name: "other"}},
		{{Name: "volume-0/l", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "volume-0/l/a"}},
		{{Name: "volume-0/l", Typeflag: tar.TypeLink, Linkname: "../../../../etc/passwd"}},
		{{Name: "volume-0/l", Typeflag: tar.TypeLink, Linkname: RootName}},
	} {
		_, err := restore(t, forge(m, entries...))
		assert.Error(t, err, entries[0].Name)
		assert.NoFileExists(t, outside+"/a")
	}
	m.Version++
	_, err = restore(t, forge(m))
	assert.ErrorContains(t, err, "upgrade terraform-provider-msb")
}
