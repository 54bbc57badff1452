//go:build bench

package bench_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// benchLog runs the same work in two sandboxes, one with msb's debug log and one without.
func benchLog(t *testing.T) {
	testenv.OnVMHost(t, func() storeWithImage { return buildImage(t, `packages = ["curl"]`) }, func(t *testing.T, image storeWithImage) {
		outside, err := internet.Start()
		require.NoError(t, err)
		defer outside.Close()
		outside.Handle("big.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 20<<20)) }))
		w := testenv.NewWorkspace(t, image.Store)
		w.Write("main.tf", fmt.Sprintf(`
resource "msb_egress_policy" "p" {
  internal_hosts = ["big.test"]
  dns_servers    = [%q]
}
resource "msb_sandbox" "s" {
  for_each    = toset(["true", "false"])
  name        = each.key
  image       = %q
  egress      = msb_egress_policy.p.policy
  log_blocked = each.key
}`, internet.DNS, image.Image))
		w.Run("apply", "-auto-approve", "-parallelism=1")
		t.Cleanup(func() { image.Store.Run(t, "rm", "--force", "true", "false") })
		logged := func() (bytes float64) {
			logs, _ := fs.Glob(os.DirFS(image.Store.Home), "sandboxes/true/logs/runtime.log*")
			for _, name := range logs {
				bytes += float64(len(testenv.ReadFile(t, image.Store.Home+"/"+name)))
			}
			return bytes
		}
		before := logged()
		time.Sleep(30 * time.Second)
		note("debug log, idle: %.1f kB a second", (logged()-before)/30e3)
		for _, work := range [][2]string{
			{"download 20 MB", "curl --fail --silent --output /dev/null http://big.test/"},
			{"write and sync 30 MB", "dd if=/dev/zero of=$HOME/file bs=1M count=30 conv=fsync"},
			{"read 500 files from the disk", "sudo sh -c 'echo 3 >/proc/sys/vm/drop_caches'; find /usr/share -type f | head -n 500 | xargs cat >/dev/null"},
		} {
			before := logged()
			const rounds = 3
			with, without := inTurn(t, rounds,
				func() { run(t, w.Command(testenv.Provider(t), "exec", "true", "--", "sh", "-c", work[1])) },
				func() { run(t, w.Command(testenv.Provider(t), "exec", "false", "--", "sh", "-c", work[1])) })
			note("debug log, %s: %.2f times as long, and %.2f MB of log. %v against %v", work[0], with.median()/without.median(), (logged()-before)/rounds/1e6, with, without)
		}
	})
}
