//go:build bench

package bench_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// copies is a module of images that install nothing, and differ in one variable.
func copies(t *testing.T, images int, context string) string {
	return fmt.Sprintf(`
resource "msb_image" "agent" {
  count   = %d
  name    = "agent-${count.index}"
  base    = %q
  context = %q
  sudo    = false
  env     = { NUMBER = count.index }
  steps   = [{ copy = "src", to = "/app" }]
}`, images, testenv.Base(t), context)
}

func benchPlan(t *testing.T) {
	context, buildkit := testenv.Dir(t), testenv.NewBuildKit(t)
	writeTree(t, filepath.Join(context, "src"), smallTree, 100)
	testenv.WriteFiles(t, context, map[string]string{".dockerignore": ignored})
	applied := func(images int) *testenv.Workspace {
		w, _ := newWorkspace(t)
		w.Env = append(w.Env, "BUILDKIT_HOST="+buildkit)
		w.Write("main.tf", copies(t, images, context))
		// Side by side, each build would send BuildKit a copy of the context.
		w.Run("apply", "-auto-approve", "-parallelism=1")
		return w
	}
	one, twenty := applied(1), applied(20)
	ofOne, ofTwenty := inTurn(t, 11, one.RequireEmptyPlan, twenty.RequireEmptyPlan)
	atMostTimes(2, fmt.Sprintf("plan of 20 unchanged images on one context of %d files", smallTree), ofTwenty, "that of one", ofOne)
}
