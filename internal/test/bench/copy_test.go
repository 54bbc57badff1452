//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// benchCopy moves a project of 1,000 small files and one of 10 MB.
func benchCopy(t *testing.T) {
	testenv.OnVMHost(t, func() storeWithImage { return buildImage(t, "sudo = false") }, func(t *testing.T, built storeWithImage) {
		w := testenv.NewWorkspace(t, built.Store)
		w.Write("main.tf", fmt.Sprintf("resource \"msb_sandbox\" \"dev\" {\nname = \"dev\"\nimage = %q\n}", built.Image))
		w.Apply()
		t.Cleanup(func() { built.Store.Run(t, "rm", "--force", "dev") })
		w.Env = append(w.Env, "MSBTF="+testenv.Provider(t))
		round := 0
		shell := func(script string) func() {
			return func() { round++; run(t, w.Command("bash", "-ec", "set -o pipefail; "+script, strconv.Itoa(round))) }
		}
		for n := range 1000 {
			w.Write(fmt.Sprintf("tree/%d/%d", n/50, n), strings.Repeat(strconv.Itoa(n), 1000))
		}
		shell("head -c 10000000 /dev/urandom >tree/big")()
		ours, theirs := inTurn(t, 3, shell(`"$MSBTF" cp tree dev:in-$0`), shell(`tar -c -C tree . | "$MSB_PATH" exec --stream dev -- sh -c "mkdir in-$0 && tar -x -C in-$0"`))
		atMostTimes(1.25, "cp into the guest", ours, "tar through msb exec", theirs)
		ours, theirs = inTurn(t, 3, shell(`"$MSBTF" cp dev:in-2 out-$0`), shell(`mkdir out-$0; "$MSB_PATH" exec --stream dev -- tar -c -C in-3 . </dev/null | tar -x -C out-$0`))
		atMostTimes(1.25, "cp out of the guest", ours, "tar through msb exec", theirs)
		shell("diff -r tree out-8; diff -r tree out-9")()
	})
}

// benchBackup needs no VM, so it runs at this machine's own speed. The disk has Go's programs and sources, and the base.
func benchBackup(t *testing.T) {
	built := buildImage(t, "sudo = false")
	w, content := stoppedFleet(t, built, 1), testenv.Dir(t)
	disks, _ := filepath.Glob(filepath.Join(built.Store.Home, "terraform", "disks", "of-1-0", "root-*.img"))
	require.Len(t, disks, 1)
	run(t, exec.Command("sh", "-ec", `PATH=$PATH:/usr/sbin; cp -RL "$(go env GOROOT)" "$0/go"; cp "$2" "$3" "$0"; mkfs.ext4 -qF -d "$0" "$1"`,
		content, disks[0], testenv.Tool(t, "base.tar"), testenv.Provider(t)))
	ours, theirs := inTurn(t, 5,
		func() { run(t, w.Command(testenv.Provider(t), "backup", "of-1-0", "ours")) },
		func() { run(t, w.Command("tar", "--sparse", "--zstd", "-cf", "theirs", disks[0])) })
	atMostTimes(1.25, "backup", ours, "tar with zstd", theirs)
	note("the disk's files and both backups, in MB: %v", strings.Fields(run(t, w.Command("sh", "-c", `du -sm "$0" ours theirs | cut -f1`, content))))
	require.NoError(t, os.Link(disks[0], w.Path("before")))
	run(t, w.Command(testenv.Provider(t), "restore", "--replace", "--msb-path", built.Store.WithoutKVM(t).Binary, "of-1-0", "ours"))
	run(t, w.Command("sh", "-c", `cmp before "$(find "$0/terraform/disks" -type f -size +1G ! -samefile before)"`, built.Store.Home))
}
