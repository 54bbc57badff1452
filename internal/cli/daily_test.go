package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestEachCommandForASandboxHasAnExampleAndCompletesItsName(t *testing.T) {
	inCheckout(t)
	testenv.WriteFiles(t, os.Getenv("MSB_HOME"), map[string]string{"terraform/sandboxes/dev.json": "{}"})
	commands := slices.DeleteFunc(rootCommand("1").Commands(), func(cmd *cobra.Command) bool { return cmd.Hidden || cmd.ValidArgsFunction == nil })
	require.Len(t, commands, 18)
	for _, cmd := range commands {
		assert.NotNil(t, cmd.Flags().Lookup("host"), cmd.Name())
		assert.Contains(t, cmd.Example, "  "+cmd.Name())
		if strings.Contains(cmd.Use, " ") {
			assert.Regexp(t, `^dev:?\n`, runLine(t, "__complete "+cmd.Name()+" d").Stdout, cmd.Name())
		}
	}
}

func TestWrongUsageOfTheDailyCommands(t *testing.T) {
	inCheckout(t)
	for line, want := range map[string]string{
		"attach dev claude":             "put -- before a command",
		"attach dev --model opus":       "Put -- before the command",
		"attach dev -- claude":          "Add --detach",
		"cp a b":                        "exactly one side",
		"cp dev:a other:b":              "exactly one side",
		"cp ./dev:a b":                  "exactly one side",
		"forward dev http":              `"http" is not a port`,
		"forward dev 80:70000":          "is not a port",
		"blocked dev --since yesterday": "write it like 8h",
		"ls --host big.example.com":     "--host is not a host's address",
		"ls --host ssh://me:word@big":   "holds a password",
		"backup dev":                    "backup takes SANDBOX FILE",
	} {
		result := runLine(t, line)
		require.Equal(t, exitUsage, result.Status, line)
		require.Contains(t, result.Stderr, want, line)
	}
	for _, line := range []string{"stop dev", "events dev", "fetch dev", "cp dev:a b", "forward dev 0:80", "ssh-proxy dev.msb", "attach dev -d", "backup dev b.zst", "restore dev agent.yaml"} {
		assert.Contains(t, runLine(t, line).Stderr, "has no record of it", line)
	}
	assert.NoFileExists(t, "b.zst")
}

func TestSinceTakesAnAgeOrATime(t *testing.T) {
	for text, want := range map[string]time.Time{
		"90m": time.Now().Add(-90 * time.Minute), "7d": time.Now().Add(-7 * 24 * time.Hour),
		"2026-03-01": time.Date(2026, 3, 1, 0, 0, 0, 0, time.Local), "2026-03-01T18:00:00Z": time.Date(2026, 3, 1, 18, 0, 0, 0, time.UTC),
	} {
		var since sinceFlag
		require.NoError(t, since.Set(text))
		assert.WithinDuration(t, want, since.Time, time.Minute, text)
	}
}

func TestABackupReplacesNoOtherFile(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes.md")
	require.NoError(t, os.WriteFile(notes, []byte("mine"), 0o644))
	assert.Contains(t, runLine(t, "backup dev "+notes).Stderr, "exists, and is not a backup")
}
