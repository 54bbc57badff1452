package disk

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// pruned runs the script on an upper layer and an image that setUp makes, and lists what is left apart from directories.
func pruned(t *testing.T, setUp string, keep ...string) (upper string, left []string) {
	t.Helper()
	dir := t.TempDir()
	upper = filepath.Join(dir, "upper")
	sh := func(args ...string) string {
		cmd := exec.Command("/bin/sh", args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	sh("-ec", `mkdir upper image; cd upper; f() { for p; do mkdir -p "./$(dirname -- "$p")"; touch "./$p"; done; }; `+setUp)
	for range 2 {
		require.Equal(t, "pruned\n", sh(append([]string{"-c", pruneScript, "prune", upper, filepath.Join(dir, "image")}, keep...)...))
	}
	require.NoError(t, filepath.WalkDir(upper, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			left = append(left, strings.TrimPrefix(path, upper))
		}
		return err
	}))
	return upper, left
}

func TestPruneLeavesOnlyTheKeptPaths(t *testing.T) {
	for name, c := range map[string]struct {
		setUp      string
		keep, left []string
	}{
		"neighbours and hidden files": {
			`f home/agent/.a home/agent2/b home/.c ..d var/lib/dpkg/status work/e`, []string{"/home/agent", "/work", "/absent"},
			[]string{"/home/agent/.a", "/work/e"},
		},
		"names that a shell would act on": {
			`f '$(x) */a' '$(x) y/b' -rf "$(printf 'line\nbreak')"`, []string{"/$(x) *"}, []string{"/$(x) */a"},
		},
		"a link of the guest's on the way": {
			`f data/real/a data/other/b; ln -s /data/real work`, []string{"/work"}, []string{"/data/real/a", "/work"},
		},
		"a link of the image's on the way": {
			`f var/home/agent/a var/b; ln -s var/home ../image/home`, []string{"/home/agent"}, []string{"/var/home/agent/a"},
		},
		"the worktrees of a kept repository": {
			`f w/.git/worktrees/a/gitdir w/.git/worktrees/b/gitdir srv/a/1 srv/b/2 srv/c/3; cd w/.git/worktrees; echo /srv/a/.git >a/gitdir; echo ../../../../srv/b/.git >b/gitdir`,
			[]string{"/w"}, []string{"/srv/a/1", "/srv/b/2", "/w/.git/worktrees/a/gitdir", "/w/.git/worktrees/b/gitdir"},
		},
		"a loop": {`f a; ln -s loop loop`, []string{"/loop/x"}, []string{"/loop"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, left := pruned(t, c.setUp, c.keep...)
			assert.Equal(t, c.left, left)
		})
	}
}

func TestPruneFollowsNoLinkOutOfTheDisk(t *testing.T) {
	upper, left := pruned(t, `f ../image/a; ln -s ../image out; ln -s "$PWD/../image" absolute`, "/home")
	assert.Empty(t, left)
	assert.FileExists(t, upper+"/../image/a")
}

func TestADirectoryAboveAKeptPathGetsTheImagesMode(t *testing.T) {
	if exec.Command("stat", "-c", "%a", "/").Run() != nil {
		t.Skip("the script runs in a Linux guest, and this machine's stat is another")
	}
	upper, _ := pruned(t, `f home/agent/a; chmod 2777 home; chmod 700 home/agent; mkdir -m 755 ../image/home ../image/home/agent`, "/home/agent")
	for path, mode := range map[string]fs.FileMode{"/home": 0o755, "/home/agent": 0o700} {
		info, err := os.Stat(upper + path)
		require.NoError(t, err)
		assert.Equal(t, fs.ModeDir|mode, info.Mode(), path)
	}
}

func TestTheHomeAndWorkdirOfBothImagesAreKept(t *testing.T) {
	before, after := Origin{Home: "/home/agent", Workdir: "/workspace"}, Origin{Home: "/root"}
	assert.Equal(t, []string{"/home/agent", "/root", "/workspace"}, keptPaths(plan.DiskTarget{Keep: []string{spec.Home}, Workdirs: true}, before, after))
	assert.Equal(t, []string{"/a", "/home/agent/.b"}, keptPaths(plan.DiskTarget{Keep: []string{"~/.b", "/a"}}, before, Origin{}))
	assert.Empty(t, keptPaths(plan.DiskTarget{Keep: []string{spec.Home}, Workdirs: true}, Origin{Home: "/", Workdir: "/"}), "the whole disk is never kept")
}
