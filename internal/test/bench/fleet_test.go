//go:build bench

package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// stoppedFleet has sandboxes named of-COUNT-N. Each is made by a boot that finds no KVM, and then imported, which keeps its disk and removes its VM.
func stoppedFleet(t *testing.T, built storeWithImage, count int) *testenv.Workspace {
	store := built.Store.WithoutKVM(t)
	for n := range count {
		name := fmt.Sprintf("of-%d-%d", count, n)
		require.NotZero(t, testenv.Run(t, store.Command("create", "--name", name, "--pull", "never", built.Image)).Status)
	}
	return applyFleet(t, built, count, fmt.Sprintf(`
import {
  for_each = { for n in range(%d) : n => n }
  to       = msb_sandbox.s[each.value]
  id       = "of-%[1]d-${each.value}"
}`, count))
}

// applyFleet makes sandboxes that are turned off, because no emulated machine runs so many VMs. It uses count,
// because Terraform evaluates a for_each anew for each instance, which would hide our share.
func applyFleet(t *testing.T, built storeWithImage, count int, imports string) *testenv.Workspace {
	w := testenv.NewWorkspace(t, built.Store.Bootless(t)).WithPluginTLS()
	w.Write("main.tf", fmt.Sprintf(`
resource "msb_sandbox" "s" {
  count   = %d
  name    = "of-%[1]d-${count.index}"
  image   = %q
  enabled = false
}`, count, built.Image))
	w.Write("imports.tf", imports)
	w.Apply()
	w.Write("imports.tf", "")
	return w
}

// plainFleet has as many terraform_data, each of which holds the attributes of a sandbox of fleet.
func plainFleet(t *testing.T, fleet *testenv.Workspace) *testenv.Workspace {
	var state struct {
		Resources []struct {
			Instances []struct{ Attributes json.RawMessage }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(fleet.Read("terraform.tfstate")), &state))
	sandboxes := state.Resources[0].Instances
	w, _ := newWorkspace(t)
	require.NoError(t, os.Remove(w.Path("versions.tf")))
	// An input would be stored twice, as an output too.
	w.Write("main.tf.json", fmt.Sprintf(`{"resource": {"terraform_data": {"s": {"count": %d, "triggers_replace": %s}}}}`, len(sandboxes), sandboxes[0].Attributes))
	w.Apply()
	return w
}

func benchFleet(t *testing.T) {
	built := buildImage(t, "sudo = false")
	plan := func(what string, fleet, plain *testenv.Workspace) (ours, theirs float64) {
		ofOurs, ofTheirs := inTurn(t, 3, fleet.RequireEmptyPlan, plain.RequireEmptyPlan)
		atMostTimes(2, "plan of "+what, ofOurs, "as many terraform_data", ofTheirs)
		note("the processors were busy for %.3g s, against %.3g s. The states have %d and %d kB",
			median(ofOurs.busy), median(ofTheirs.busy), len(fleet.Read("terraform.tfstate"))/1000, len(plain.Read("terraform.tfstate"))/1000)
		return ofOurs.median(), ofTheirs.median()
	}
	planOf := func(count int) (ours, theirs float64) {
		fleet := applyFleet(t, built, count, "")
		return plan(fmt.Sprintf("%d disabled sandboxes", count), fleet, plainFleet(t, fleet))
	}

	stopped := stoppedFleet(t, built, 200)
	plain := plainFleet(t, stopped)
	plan("200 disabled sandboxes with disks", stopped, plain)
	destroy := func(w *testenv.Workspace) func() { return func() { w.Run("destroy", "-auto-approve") } }
	ofOurs, ofTheirs := inTurn(t, 1, destroy(stopped), destroy(plain))
	note("their destroy takes %v, against %v", ofOurs, ofTheirs)

	oursFew, theirsFew := planOf(100)
	oursMany, theirsMany := planOf(1000)
	row(oursMany/oursFew <= theirsMany/theirsFew, "from 100 to 1,000 a plan grows %.1f times (target: at most that of terraform_data, %.1f)", oursMany/oursFew, theirsMany/theirsFew)
}
