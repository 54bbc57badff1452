//go:build bench

package bench_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// storeWithImage is handed to the VM host.
type storeWithImage struct {
	Store testenv.Msb
	Image string
}

func buildImage(t *testing.T, arguments string) storeWithImage {
	w, store := newWorkspace(t)
	w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(t))
	w.Write("main.tf", fmt.Sprintf("resource \"msb_image\" \"a\" {\nname = \"a\"\nbase = %q\n%s\n}\noutput \"image\" { value = msb_image.a.reference }", testenv.Base(t), arguments))
	w.Apply()
	return storeWithImage{store, w.Output("image")}
}

// benchAllow times one more allowed host, up to the end of a first command, with an empty disk and with a full one.
func benchAllow(t *testing.T) {
	testenv.OnVMHost(t, func() storeWithImage { return buildImage(t, "sudo = false") }, func(t *testing.T, built storeWithImage) {
		w := testenv.NewWorkspace(t, built.Store)
		hosts := 0
		allow := func() {
			hosts++
			w.Write("main.tf", fmt.Sprintf(`
resource "msb_egress_policy" "p" { allow = [for n in range(%d) : "h${n}.example.com"] }
resource "msb_sandbox" "s" {
  name   = "ours"
  image  = %q
  egress = msb_egress_policy.p.policy
}`, hosts, built.Image))
			w.Apply()
			built.Store.Run(t, "exec", "ours", "--", "true")
		}
		create := func() {
			built.Store.Run(t, "create", "--name", "theirs", "--pull", "never", "--net-default", "deny", "--net-rule", "allow@h"+strconv.Itoa(hosts)+".example.com", built.Image)
			built.Store.Run(t, "exec", "theirs", "--", "true")
		}
		allow()
		create()
		t.Cleanup(func() { built.Store.Run(t, "rm", "--force", "ours", "theirs") })
		for _, disk := range [][2]string{
			{"an empty disk", "true"},
			{"20,000 files and 500 MB on the disk", "cd /workspace && seq 20000 | xargs touch && dd if=/dev/zero of=big bs=1M count=500 conv=fsync"},
		} {
			built.Store.Run(t, "exec", "ours", "--", "sh", "-c", disk[1])
			ours, theirs := inTurn(t, 3, allow, func() {
				built.Store.Run(t, "rm", "--force", "theirs")
				create()
			})
			atMostTimes(1.25, "one more allowed host, with "+disk[0], ours, "msb's rm and create", theirs)
		}
		built.Store.Run(t, "exec", "ours", "--", "test", "-s", "/workspace/big")
		var unchanged timings
		for range 3 {
			unchanged.measure(t, func() { w.Apply() })
		}
		note("an apply that changes nothing takes %v", &unchanged)
	})
}
