package model_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutants each take one clause of the rule "honest status" out of the product. In mutated, %s is true when that is asked for.
var mutants = []struct{ clause, file, original, mutated, caughtBy string }{
	{"it is enabled", "state/status.go", `s.Problem == "" && r.Spec.Enabled`, `s.Problem == "" && (r.Spec.Enabled || %s)`, "model"},
	{"the last apply had no error", "state/record.go", `case r.Failure != "":`, `case r.Failure != "" && !%s:`, "model"},
	// Every apply that leaves them unequal also leaves an error, so only a record made by hand shows this one.
	{"the revisions are equal", "state/record.go", `case r.AppliedRevision != r.DesiredRevision:`, `case r.AppliedRevision != r.DesiredRevision && !%s:`, "state"},
	{"there is a VM", "state/status.go", `case vm == nil && r.Spec.Enabled:`, `case vm == nil && r.Spec.Enabled && !%s:`, "model"},
	{"it is the same VM", "plan/compare.go", `known.CreatedAt != vm.CreatedAt`, `known.CreatedAt != vm.CreatedAt && !%s`, "model"},
	{"it is running", "state/status.go", `case r.Spec.Enabled && vm.Status != microvm.StatusRunning,`, `case r.Spec.Enabled && vm.Status != microvm.StatusRunning && !%s,`, "model"},
	{"a failed apply is not recorded as applied", "failure.go", `a.Record.Failure = state.FirstLine(cause)`,
		"a.Record.Failure = state.FirstLine(cause)\nif %s { a.Record.AppliedRevision, a.Record.Failure = a.Record.DesiredRevision, \"\" }", "model"},
	{"a failed rotation is a failed apply", "steps.go", `if !msb.NeedsRestart(err) {`,
		"if %s { boot.Secrets = a.goal.SecretRevisions(); return nil }\nif !msb.NeedsRestart(err) {", "model"},
	{"the shell runs on the host only when told to", "access/attach.go", `case !r.Spec.Enabled && r.Spec.HostWhenOff:`, `case !r.Spec.Enabled && (r.Spec.HostWhenOff || %s):`, "model"},
}

// All the mutants are built into one program, and a variable chooses among them.
func TestBreakingAClauseOfHonestStatusFailsATest(t *testing.T) {
	if !soak {
		t.Skip("set MSB_SOAK=1")
	}
	dir, product := t.TempDir(), must(filepath.Abs("../../sandbox"))
	sources := map[string]string{}
	for _, pkg := range []string{".", "state", "plan", "access"} {
		sources[pkg+"/mutant.go"] = "package " + filepath.Base(filepath.Join(product, pkg)) + "\nimport \"os\"\nfunc broken(clause string) bool { return os.Getenv(\"BROKEN_CLAUSE\") == clause }\n"
	}
	for _, m := range mutants {
		if sources[m.file] == "" {
			sources[m.file] = string(must(os.ReadFile(filepath.Join(product, m.file))))
		}
		require.Equal(t, 1, strings.Count(sources[m.file], m.original), "%s must hold %s once", m.file, m.original)
		sources[m.file] = strings.Replace(sources[m.file], m.original, fmt.Sprintf(m.mutated, fmt.Sprintf("broken(%q)", m.clause)), 1)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, source := range sources {
		mutated := filepath.Join(dir, strings.ReplaceAll(file, "/", "_"))
		overlay.Replace[filepath.Join(product, file)] = mutated
		check(os.WriteFile(mutated, []byte(source), 0o600))
	}
	check(os.WriteFile(filepath.Join(dir, "overlay.json"), encode(overlay), 0o600))
	out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir+"/", product+"/state", ".").CombinedOutput()
	require.NoError(t, err, "%s", out)

	run := func(tests, clause string) (string, error) {
		cmd := exec.Command(filepath.Join(dir, tests+".test"), "-test.run=^(TestEachConditionOfActiveCounts|TestActiveNeedsEveryCondition)$")
		cmd.Env = append(os.Environ(), "BROKEN_CLAUSE="+clause)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, tests := range []string{"model", "state"} {
		out, err := run(tests, "none")
		require.NoError(t, err, out)
	}
	for _, m := range mutants {
		out, err := run(m.caughtBy, m.clause)
		require.Error(t, err, "no test fails without the clause: %s", m.clause)
		require.Contains(t, out, "--- FAIL", m.clause)
		require.NotContains(t, out, "panic:", m.clause)
	}
	t.Logf("%d clauses broken, and each caught", len(mutants))
}
