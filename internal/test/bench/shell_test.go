//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// benchShell counts and does not time, because the VM may be an emulated one.
func benchShell(t *testing.T) {
	// Only a pass or a failure comes back from the VM host.
	want := []string{"inspect", "exec"}
	testenv.OnVMHost(t, func() storeWithImage { return buildImage(t, "sudo = false") }, func(t *testing.T, image storeWithImage) {
		counting := filepath.Join(testenv.Dir(t), "msb")
		require.NoError(t, os.WriteFile(counting, []byte(`#!/bin/sh
echo "$1" >>"$0.calls"
MSB_PATH=$REAL_MSB exec "$REAL_MSB" "$@"
`), 0o755))
		w := testenv.NewWorkspace(t, testenv.Msb{Binary: counting, Home: image.Store.Home})
		w.Env = append(w.Env, "REAL_MSB="+image.Store.Binary)
		w.Write("main.tf", fmt.Sprintf(`
resource "msb_sandbox" "dev" {
  name  = "dev"
  image = %q
}
output "shell" { value = msb_sandbox.dev.shell }`, image.Image))
		w.Apply()
		t.Cleanup(func() { image.Store.Run(t, "rm", "--force", "dev") })
		shell := w.Output("shell")

		require.NoError(t, os.Remove(counting+".calls"))
		run(t, w.Command(shell, "-c", "true"))
		calls, err := os.ReadFile(counting + ".calls")
		require.NoError(t, err)
		require.Equal(t, want, strings.Fields(string(calls)))
	})
	row(len(want) <= 2, "shell -c true: runs msb %v (target: at most one call more than exec)", want)
}
