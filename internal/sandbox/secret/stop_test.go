package secret_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// markChildren gives the entry that each process of this test has in its environment.
func markChildren(t *testing.T) string {
	t.Chdir(t.TempDir())
	mark := t.TempDir()
	t.Setenv("TEST_MARK", mark)
	return "TEST_MARK=" + mark
}

func TestACommandThatIsCutShortLeavesNoChild(t *testing.T) {
	mark := markChildren(t)
	for cause, source := range map[string]secret.Source{
		"did not end within 300ms": commandSource(t, "300ms", "sh", "-c", "sleep 600 | cat"),
		"too long":                 commandSource(t, "1h", "sh", "-c", "yes; sleep 600 | cat"),
	} {
		require.ErrorContains(t, source.Check(t.Context()), cause)
		require.Empty(t, testenv.ProcessesWith(mark), cause)
	}
}

func TestACancelStopsACommandAndThoseThatWaitForIt(t *testing.T) {
	mark := markChildren(t)
	source := commandSource(t, "1h", "sh", "-c", "[ -e asked ] && exec echo value; : >asked; sleep 600 | cat")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- source.Check(ctx) }()
	require.Eventually(t, func() bool { _, err := os.Stat("asked"); return err == nil }, time.Minute, 10*time.Millisecond)

	impatient, stop := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer stop()
	require.ErrorIs(t, source.Check(impatient), context.DeadlineExceeded)

	cancel()
	err := <-ended
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, secret.ErrUnavailable, "an update would go on without the value")
	require.Empty(t, testenv.ProcessesWith(mark))
	require.NoError(t, source.Check(t.Context()), "the cancel is not remembered")
}

func TestTakeOverRemovesOnlyASecretThatNoStateHasShown(t *testing.T) {
	store := secret.Store{Dir: filepath.Join(t.TempDir(), "secrets"), Files: hostfile.OS{}, Users: func(string) ([]string, error) { return nil, nil }}
	dir := t.TempDir()
	run := func(takeOver bool, owner string, names ...string) (made []secret.Revision) {
		claims := &claim.Registry{Dir: dir, Files: hostfile.OS{}, TakeOver: takeOver}
		for _, name := range names {
			revision, err := store.Create(t.Context(), claims, owner, name, secret.Source{Value: "value"})
			require.NoError(t, err)
			made = append(made, revision)
		}
		require.NoError(t, claims.Close())
		return made
	}
	kept := append(run(false, "me", "A", "B"), run(false, "another", "A")...)
	store.Confirm(t.Context(), kept[0])
	lost := append(run(false, "me", "A"), run(false, "me", "A")...)
	for _, revision := range lost {
		require.FileExists(t, filepath.Join(store.Dir, revision.ID()+".json"), "it may be in another state")
	}

	kept = append(kept, run(true, "me", "A", "A")...)
	var want []string
	for _, revision := range kept {
		want = append(want, revision.ID())
	}
	left, err := hostfile.RecordNames(store.Dir)
	require.NoError(t, err)
	require.ElementsMatch(t, want, left)
}
