//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func benchHash(t *testing.T) {
	var warm, cold [2]timings
	for i, files := range []int{smallTree, largeTree} {
		t.Run(strconv.Itoa(files), func(t *testing.T) { measureHash(t, files, &warm[i], &cold[i]) })
	}
	if len(cold[0].wall) > 0 && len(cold[1].wall) > 0 {
		growth("time of an unchanged hash", warm[0].median(), warm[1].median())
		growth("time of a first hash", cold[0].median(), cold[1].median())
	}
}

func measureHash(t *testing.T, files int, warm, cold *timings) {
	w, _ := newWorkspace(t)
	cache := filepath.Join(testenv.Dir(t), "cache")
	w.Env = append(w.Env, "XDG_CACHE_HOME="+cache, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	writeTree(t, w.Dir, files, sourceFileSize)
	w.Write(".gitignore", ignored)
	w.Write(".dockerignore", ignored)
	// `git status` reads no file's object, so none is written.
	run(t, w.Command("sh", "-ec", `git init --quiet
		git ls-files --others -z | git update-index --add --info-only -z --stdin
		git update-ref HEAD "$(git -c user.name=a -c user.email=a@example.com commit-tree -m all "$(git write-tree --missing-ok)")"
		sleep 1; git update-index --really-refresh --force-write-index`))

	hash := func() string { return run(t, w.Command(testenv.Provider(t), "hash", ".")) }
	want := hash()
	var status, sums timings
	for range 21 {
		warm.measure(t, func() { require.Equal(t, want, hash()) })
		status.measure(t, func() { require.Empty(t, run(t, w.Command("git", "status", "--porcelain"))) })
	}
	atMostTimes(1.3, fmt.Sprintf("hash of %d unchanged files", files), warm, "git status", &status)

	for range 5 {
		require.NoError(t, os.RemoveAll(cache))
		cold.measure(t, func() { require.Equal(t, want, hash()) })
		sums.measure(t, func() {
			lines := run(t, w.Command("sh", "-c", `find package-* -type f -print0 | xargs -0 -n 1000 -P "$0" sha256sum | wc -l`, strconv.Itoa(runtime.NumCPU())))
			require.Equal(t, strconv.Itoa(files), strings.TrimSpace(lines))
		})
	}
	timesFaster(1.5, fmt.Sprintf("hash of %d files with an empty stat cache", files), cold, "parallel sha256sum", &sums)
}
