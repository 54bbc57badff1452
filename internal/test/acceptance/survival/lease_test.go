package survival_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// setLease sets the year in which msb's lease on its store ends. 2000 is the Troubleshooting guide's fix.
func setLease(t testing.TB, store testenv.Msb, year string) {
	database := filepath.Join(store.Home, "db", "msb.db")
	if _, err := os.Stat(database); os.IsNotExist(err) {
		return // a secret needs no msb
	}
	out, err := exec.Command("sqlite3", "-cmd", ".timeout 10000", database,
		"UPDATE maintenance_lease SET lease_expires_at = '"+year+"-01-01 00:00:00' WHERE name = 'install_exclusive'").CombinedOutput()
	assert.NoError(t, err, string(out))
}

func TestAStoreThatMsbHasLeased(t *testing.T) {
	t.Parallel()
	w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
	w.Write("main.tf", `resource "msb_volume" "v" { name = "data" }`)
	w.Apply()

	setLease(t, w.Store, "2999")
	testenv.RequireAll(t, w.Fail("plan"), "in progress until 2999-01-01", "was killed as it started", "Troubleshooting")

	defer time.AfterFunc(3*time.Second, func() { setLease(t, w.Store, "2000") }).Stop()
	w.RequireEmptyPlan()
	require.Contains(t, w.Store.Run(t, "volume", "ls"), "data")
}
