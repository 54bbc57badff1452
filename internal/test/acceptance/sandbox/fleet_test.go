package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestAPlanOfAFleetReadsTheStoreOnce(t *testing.T) {
	t.Parallel()
	store, calls := testenv.NewMsb(t, testenv.MsbVersions[0]), filepath.Join(testenv.Dir(t), "calls")
	w := testenv.NewWorkspace(t, store.Bootless(t).Behind(t, fmt.Sprintf(`echo "$1" >>%q`, calls)))
	w.Write("main.tf", `resource "msb_sandbox" "s" {
  count   = 30
  name    = "s${count.index}"
  image   = "absent:1"
  enabled = false
}`)
	w.Apply()
	records, err := filepath.Glob(store.Home + "/terraform/sandboxes/*.json")
	require.NoError(t, err)
	plan := func(written time.Duration) (inspections int) {
		for _, record := range records {
			require.NoError(t, os.Chtimes(record, time.Time{}, time.Now().Add(written)))
		}
		require.NoError(t, os.Remove(calls))
		w.RequireEmptyPlan()
		return strings.Count(testenv.ReadFile(t, calls), "inspect\n")
	}
	require.Zero(t, plan(-time.Hour))
	require.Less(t, strings.Count(testenv.ReadFile(t, calls), "ls\n"), 10)
	require.Equal(t, 30, plan(time.Hour), "another apply may have made a VM since the listing")
}
