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
		return releaseTrial{Store: storeWithTheBase(t), Program: program}
	}, func(t *testing.T, trial releaseTrial) {
		link := testenv.Provider(t)
		require.NoError(t, os.Remove(link))
		require.NoError(t, os.Symlink(trial.Program, link))
		m := newVMModule(t, built{Store: trial.Store}, newest)
		logged := m.Store.Behind(t, `case "$1 $2" in create\ * | exec\ * | "volume create") printf '%s\0' "$@" '@END@' >>"$0.calls" ;; esac`)
		m.Env = append(m.Env, logged.Env()...)
		m.Write("main.tf", testenv.ReadFile(t, filepath.Join(testenv.Root(), "internal/test/acceptance/sandbox/testdata/release.tf")))
		m.Write("token.txt", fixtureToken+"\n")
		m.Apply()
		m.requireActive()

		places := m.places()
		places["@MSB@"] = logged.Binary
		fixture := runningRelease{Module: recordedFiles(t, m.Dir, places), Records: recordedFiles(t, m.Store.Home+"/terraform", places)}
		for call := range strings.SplitSeq(strings.TrimSuffix(testenv.ReadFile(t, logged.Binary+".calls"), "\x00@END@\x00"), "\x00@END@\x00") {
			// A check of readiness changes nothing, and names the boot.
			if args := strings.Split(call, "\x00"); !slices.Contains(args, places["@BOOT@"]) {
				fixture.Calls = append(fixture.Calls, args)
			}
		}
		text, err := json.MarshalIndent(fixture, "FIXTURE ", "  ")
		require.NoError(t, err)
		t.Log("\nFIXTURE " + string(text))
	})
}

func recordedFiles(t *testing.T, dir string, places map[string]string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == programName || entry.Name() == "ca.pem" ||
			slices.Contains([]string{".lock", ".backup"}, filepath.Ext(name)) {
			return err
		}
		files[name] = testenv.ReadFile(t, filepath.Join(dir, name))
		for word, value := range places {
			files[name] = strings.ReplaceAll(files[name], value, word)
		}
		return nil
	}))
	return files
}
