package clone

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "a", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "a", "GIT_COMMITTER_EMAIL": "a@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs git hundreds of times")
	}
}

// world is a host's repository, and a guest that is a directory beside it.
type world struct {
	t    *testing.T
	root string
	Spec
	// programs comes first in the guest's PATH.
	programs string
	// instead replaces our scripts, by name, as a guest that has replaced its shell could.
	instead map[string]string
	wishes  Wishes
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	root := t.TempDir()
	w := &world{t: t, root: root, Spec: Spec{Host: root + "/host app", Guest: root + "/guest/work space"}, programs: root + "/bin", instead: map[string]string{}}
	// The real one would wait for all that this machine is writing.
	w.program("sync", "")
	// The scratch directory goes where there is most room, which must be inside this world.
	w.program("df", `echo; case $2 in "$TMPDIR") echo x 9 9 9 ;; *) echo x 1 1 1 ;; esac`)
	w.sh(root, `mkdir scratch && git init -qb main "host app" && cd "host app" && echo one >file && git add . && git commit -qm one`)
	return w
}

func (w *world) program(name, script string) {
	w.sh(w.root, `mkdir -p bin && printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"`, name, script)
}

func (w *world) Run(ctx context.Context, command Command) error {
	args := append([]string{}, command.Args...)
	if script, replaced := w.instead[args[3]]; replaced {
		args[2] = script
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "IN_GUEST=1", "TMPDIR="+w.root+"/scratch", "PATH="+w.programs+":"+os.Getenv("PATH"))
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", command.Stdin, command.Stdout, command.Stderr, time.Minute
	return cmd.Run()
}

func (w *world) sh(dir, script string, args ...string) string {
	w.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "ROOT="+w.root)
	out, err := cmd.Output()
	require.NoError(w.t, err, "%s\n%s", script, stderr.String())
	return strings.TrimSpace(string(out))
}

func (w *world) host(script string, args ...string) string {
	w.t.Helper()
	return w.sh(w.Host, script, args...)
}

func (w *world) guest(script string, args ...string) string {
	w.t.Helper()
	return w.sh(w.Guest, "export IN_GUEST=1\n"+script, args...)
}

func (w *world) place() []string {
	w.t.Helper()
	placed, err := w.Place(w.t.Context(), w, w.wishes)
	require.NoError(w.t, err)
	require.True(w.t, placed.Made)
	require.NoDirExists(w.t, filepath.Join(w.Guest, ".msb-clone"))
	return placed.Warnings
}

func (w *world) fetchAll() []Report {
	return Fetch(w.t.Context(), w, "dev", []spec.Clone{spec.Clone(w.Spec)}, DefaultMaxBytes)
}

// fetchSafely must save everything, and change nothing in the guest.
func (w *world) fetchSafely() []Report {
	w.t.Helper()
	const everything = "find guest -type f -exec cksum {} + | sort; find guest scratch | sort"
	before := w.sh(w.root, everything)
	reports := w.fetchAll()
	for _, report := range reports {
		require.Empty(w.t, report.Failures, report.Guest)
	}
	require.Equal(w.t, before, w.sh(w.root, everything))
	return reports
}

// fetch is fetchSafely for a guest with one repository.
func (w *world) fetch() Report {
	w.t.Helper()
	reports := w.fetchSafely()
	require.Len(w.t, reports, 1)
	return reports[0]
}

const (
	commit   = `echo "$1" >"$1" && git add "$1" && git commit -qm "$1" && git rev-parse HEAD`
	showHead = "git rev-parse HEAD"
	// snapshot prints all of a checkout but its objects and our refs.
	snapshot = `find . \( -path ./.git/objects -o -path ./.git/refs/remotes -o -path ./.git/logs/refs/remotes \) -prune -o -type f -exec cksum {} + | sort`
)
