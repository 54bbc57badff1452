//go:build release

package sandbox_test

import (
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var record = flag.String("record", "", "print a fixture of what the provider `PROGRAM` stores for an active sandbox")

// TestVMRecordARelease is a maintainer's command. The guide on releasing says how to run it.
func TestVMRecordARelease(t *testing.T) {
	testenv.OnVMHost(t, func() releaseTrial {
		program := filepath.Join(testenv.Dir(t), programName)
		require.NoError(t, exec.Command("cp", *record, program).Run())
		return releaseTrial{Store: storeWithGit(t), Program: program}
	}, func(t *testing.T, trial releaseTrial) {
		link := testenv.Provider(t)
		require.NoError(t, os.Remove(link))
		require.NoError(t, os.Symlink(trial.Program, link))
		m := newVMModule(t, built{Store: trial.Store}, newest)
		logged := m.Store.Behind(t, logCalls)
		m.Env = append(m.Env, logged.Env()...)
		m.Write("main.tf", testenv.ReadFile(t, filepath.Join(testenv.Root(), "internal/test/acceptance/sandbox/testdata/release.tf")))
		m.Write("token.txt", fixtureToken+"\n")
		m.inRepository("git init -qb main; " + commitOf("host"))
		work := func(script string) {
			logged.Run(t, "exec", "dev", "--quiet", "--", "sh", "-ec", "cd /workspace; "+script)
		}

		m.step("the first VM has another policy, and a commit that is fetched")
		m.Write("first_override.tf", `resource "msb_egress_policy" "dev" { allow = ["first.test:443"] }`)
		m.Apply()
		first := m.vm().CreatedAt
		work(commitOf("fetched"))
		// The fetch leaves nothing in the guest, so its calls are taken off the log again.
		calls := testenv.ReadFile(t, logged.Binary+".calls")
		require.Zero(t, m.CLI("fetch", "dev").Status)
		require.NoError(t, os.WriteFile(logged.Binary+".calls", []byte(calls), 0o600))

		m.step("the disk moves to a second VM, which has work that is not fetched")
		require.NoError(t, os.Remove(m.Path("first_override.tf")))
		require.Contains(t, m.Apply(), "restart, disk kept")
		m.requireActive()
		work(commitOf("unfetched") + "; echo untracked >untracked; sync")

		places := m.places()
		places["@MSB@"], places["@FIRST_VM@"] = logged.Binary, first
		disks, err := fs.Glob(os.DirFS(m.Store.Home+"/terraform"), "disks/dev/*.img")
		require.NoError(t, err)
		require.Len(t, disks, 1)
		fixture := runningRelease{
			Module: recordedFiles(t, m.Dir, places), Records: recordedFiles(t, m.Store.Home+"/terraform", places),
			KeptDisk: disks[0], Repository: m.inRepository("git bundle create --quiet - --all | base64 -w0"),
		}
		fixture.Calls, fixture.Input = recordedCalls(testenv.ReadFile(t, logged.Binary+".calls"), places)
		text, err := json.MarshalIndent(fixture, "FIXTURE ", "  ")
		require.NoError(t, err)
		t.Log("\nFIXTURE " + string(text))
	})
}

// logCalls notes the arguments and the input of each call that changes something.
const logCalls = `case "$1 $2" in create\ * | exec\ * | stop\ * | rm\ * | "volume create")
  input=$(mktemp) && cat >"$input" && exec <"$input"
  printf '%s\0' "$@" "$(base64 -w0 "$input")" '@END@' >>"$0.calls" ;;
esac`

// commitOf commits a new file. The dates are fixed, so that a replay gives the same commit.
func commitOf(name string) string {
	return "echo " + name + " >" + name + "; git add " + name + "; GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' " +
		"git -c user.name=t -c user.email=t@example.test commit -qm " + name
}

func recordedCalls(log string, places map[string]string) (calls [][]string, input map[int]string) {
	const end = "\x00@END@\x00"
	input = map[int]string{}
	for call := range strings.SplitSeq(strings.TrimSuffix(withWords(log, places), end), end) {
		fields := strings.Split(call, "\x00")
		args, read := fields[:len(fields)-1], fields[len(fields)-1]
		// A check of readiness changes nothing, and names the boot.
		if slices.Contains(args, "ready") {
			continue
		}
		if read != "" {
			input[len(calls)] = read
		}
		calls = append(calls, args)
	}
	return calls, input
}

func withWords(text string, places map[string]string) string {
	for word, value := range places {
		text = strings.ReplaceAll(text, value, word)
	}
	return text
}

func recordedFiles(t *testing.T, dir string, places map[string]string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == programName || entry.Name() == "ca.pem" ||
			slices.Contains([]string{".lock", ".backup", ".img"}, filepath.Ext(name)) {
			return err
		}
		files[name] = withWords(testenv.ReadFile(t, filepath.Join(dir, name)), places)
		return nil
	}))
	return files
}
