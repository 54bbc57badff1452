package survival_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// A BuildKit that dies while it receives files keeps the new files with the checksums of the old.
func TestABuilderThatIsKilledWhileItReceivesFilesGivesNoStaleImage(t *testing.T) {
	t.Parallel()
	k := newKiller(t, testenv.NewMsb(t, testenv.MsbVersions[0]), 0)
	k.usePrivateBuilder()
	k.Write("main.tf", imageOf(t, `steps = [{ copy = "src", to = "/src" }]`))
	k.Write("src/edited", "old")
	k.Apply()

	// The large file keeps the transfer going after the edited file has arrived.
	large := filepath.Join(k.Dir, "src", "large")
	k.Write("src/edited", "new")
	k.Write("src/large", "")
	require.NoError(t, os.Truncate(large, 512<<20))
	killed := make(chan bool, 1)
	k.run(applyArgs, func(step int, ended *atomic.Bool) {
		if step != 0 {
			return
		}
		go func() {
			for !ended.Load() && !k.builderHas("edited", "new") {
				time.Sleep(5 * time.Millisecond)
			}
			killed <- !ended.Load() && k.kill(buildkitd)
		}()
	})
	require.True(t, <-killed, "the edited file was not seen to arrive")
	k.requireNoProcessLeft()

	require.NoError(t, os.Remove(large))
	k.Apply()
	require.Equal(t, "new", k.Store.ReadFile(t, k.Output("reference"), "src/edited"))

	// The builder's copy is used again once a build has ended well.
	copies := k.builderCopies("edited")
	k.Write("src/edited", "newer")
	k.Apply()
	require.Equal(t, copies, k.builderCopies("edited"))
	require.True(t, k.builderHas("edited", "newer"))
}

// builderCopies lists the private buildkitd's copies of a file at the top of what a step reads.
func (k *killer) builderCopies(name string) (copies []string) {
	// An overlay's snapshot has its files in fs, and a native snapshot at its top.
	for _, snapshot := range []string{"*/fs", "*"} {
		found, _ := filepath.Glob(fmt.Sprintf("%s/*/buildkit/*/runc-*/snapshots/snapshots/%s/%s", k.cache, snapshot, name))
		copies = append(copies, found...)
	}
	return copies
}

// builderHas reports whether a copy is complete. It then has the time that was sent with it, and not the present time.
func (k *killer) builderHas(name, content string) bool {
	for _, path := range k.builderCopies(name) {
		data, _ := os.ReadFile(path)
		if info, err := os.Stat(path); err == nil && string(data) == content && time.Since(info.ModTime()).Abs() > time.Hour {
			return true
		}
	}
	return false
}
