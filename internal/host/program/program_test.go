package program

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	archiveName = project + "_1.2.3_plan9_arm.zip"
	sumsName    = project + "_1.2.3_SHA256SUMS"
)

// signedRelease gives the files of a release whose program has the content, and the key that has signed them.
func signedRelease(t *testing.T, content string) (files fstest.MapFS, key string) {
	var archive, signature, public bytes.Buffer
	zipped := zip.NewWriter(&archive)
	require.NoError(t, errors.Join(zipped.AddFS(fstest.MapFS{project + "_v1.2.3": {Data: []byte(content)}}), zipped.Close()))
	sums := fmt.Sprintf("%x  %s\n", sha256.Sum256(archive.Bytes()), archiveName)
	signer, err := openpgp.NewEntity("release", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(t, err)
	require.NoError(t, errors.Join(openpgp.DetachSign(&signature, signer, strings.NewReader(sums), nil), signer.Serialize(&public)))
	return fstest.MapFS{archiveName: {Data: archive.Bytes()}, sumsName: {Data: []byte(sums)}, sumsName + ".sig": {Data: signature.Bytes()}}, base64.StdEncoding.EncodeToString(public.Bytes())
}

func TestOnlyWhatTheReleaseHasSignedIsTaken(t *testing.T) {
	for want, forged := range map[string][]string{
		"":                           nil,
		"does not have the checksum": {archiveName},
		"is not signed with the key": {archiveName, sumsName},
		"SHA256SUMS is not signed":   {archiveName, sumsName, sumsName + ".sig"},
	} {
		files, key := signedRelease(t, "ours")
		others, _ := signedRelease(t, "theirs")
		for _, name := range forged {
			files[name] = others[name]
		}
		server := httptest.NewServer(http.StripPrefix("/v1.2.3", http.FileServerFS(files)))
		finder := Finder{Release: Release{Version: "1.2.3", URL: server.URL, Key: key}, CacheDir: t.TempDir()}
		found, err := finder.Find(t.Context(), "plan9/arm")
		server.Close()
		again, errAgain := finder.Find(t.Context(), "plan9/arm")
		if forged != nil {
			require.ErrorContains(t, err, want)
			require.Error(t, errAgain, "what was refused must not be kept")
			continue
		}
		require.NoError(t, errors.Join(err, errAgain))
		assert.Equal(t, File{found.Path, fmt.Sprintf("%x", sha256.Sum256([]byte("ours"))), 4}, again)
	}
}

func TestOldBuildsGoUnlessTheyRun(t *testing.T) {
	dir := t.TempDir()
	build := func(digit string, age time.Duration) string {
		at := filepath.Join(dir, strings.Repeat(digit, 64))
		require.NoError(t, errors.Join(os.MkdirAll(at, 0o700), os.Chtimes(at, time.Time{}, time.Now().Add(-age))))
		return filepath.Join(at, project)
	}
	defer Keep(t.Context(), build("1", 0))()
	build("1", 2*unusedFor)
	build("2", 2*unusedFor)
	build("3", 3*startingFor)
	build("4", 2*startingFor)
	build("5", 0)
	Keep(t.Context(), build("6", 0))()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var left string
	for _, entry := range entries {
		left += entry.Name()[:1]
	}
	assert.Equal(t, "1456", left)
}
