//go:build bench

package bench_test

import (
	"fmt"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// benchLock plans one unchanged image with a lock of 3,000 debs, and with none.
func benchLock(t *testing.T) {
	const debs = 3000
	buildkit := testenv.NewBuildKit(t)
	module := func(lockFile string) *testenv.Workspace {
		w, _ := newWorkspace(t)
		w.Env = append(w.Env, "BUILDKIT_HOST="+buildkit)
		w.Write("main.tf", fmt.Sprintf("resource \"msb_image\" \"agent\" {\nname = \"agent\"\nbase = %q\npackages = [\"jq\"]\nlock_file = %s\n}", testenv.Base(t), lockFile))
		return w
	}
	plain, locked := module("null"), module(`"lock.json"`)
	run(t, locked.Command(testenv.Provider(t), "lock", "--terraform", locked.Terraform))
	file, err := lock.Parse([]byte(locked.Read("lock.json")))
	require.NoError(t, err)
	// The further entries are one real deb under many names, so that the image can be built.
	for _, platform := range file.Platforms {
		const key = "ca-certificates sudo + jq"
		for deb := platform.Debs[platform.Apt[key][0]]; len(platform.Debs) < debs; {
			id := fmt.Sprintf("package-%.8s=1.0-1", digest.FromString(fmt.Sprint(len(platform.Debs))).Encoded())
			platform.Debs[id], platform.Apt[key] = deb, append(platform.Apt[key], id)
		}
	}
	locked.Write("lock.json", string(file.Encode()))
	plain.Apply()
	locked.Apply()
	with, without := inTurn(t, 21, locked.RequireEmptyPlan, plain.RequireEmptyPlan)
	atMostTimes(1.1, fmt.Sprintf("plan of an unchanged image with a lock of %d entries", debs), with, "that with none", without)
}
