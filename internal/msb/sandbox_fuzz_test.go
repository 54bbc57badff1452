package msb

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// answering gives a client whose calls simulator answers.
func answering(t *testing.T, simulator RunnerFunc) (*Client, context.Context) {
	return withCommands(&Client{system: System{Runner: simulator}, home: "/store", binary: "/msb", version: "0.7.2"}), t.Context()
}

// Whatever msb prints, an answer is either an error or complete, and only msb's own words mean "there is none".
func FuzzOutput(f *testing.F) {
	for _, version := range []string{"0.7.2", "0.6.18"} {
		recorded, err := os.ReadFile("testdata/inspect-" + version + ".json")
		require.NoError(f, err)
		f.Add(recorded)
	}
	for _, seed := range []string{
		"", "null", "{}", "[]", "[null]", "[{}]", "\x1b[2K", `[{"name":"a","kind":"dir","created_at":"now","capacity_bytes":null}]`,
		`{"digest":"sha256:0","config":{"env":["A=b","C"],"labels":{"service.name":"x"}}}`,
		`{"name":"a","status":"Running","created_at":"now","config":{"resources":{"cpus":1},"network":{"policy":{"rules":[{"destination":"any","ports":[{}]}]},"secrets":{"secrets":[{"allowed_hosts":["any"]}]}}}}`,
		`{"name":"b","status":"Running","created_at":"now","config":{"resources":{"cpus":1}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, printed []byte) {
		client, ctx := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
			_, err := cmd.Stdout.Write(printed)
			return 0, err
		})
		if sandbox, err := client.Sandboxes.Inspect(ctx, "a"); err == nil {
			require.Equal(t, "a", sandbox.Name)
			require.NotEmpty(t, sandbox.Status)
			require.NotEmpty(t, sandbox.CreatedAt)
		}
		if names, err := client.Sandboxes.Names(ctx); err == nil {
			require.Contains(t, string(printed), "[")
			for _, name := range names {
				require.NoError(t, microvm.CheckObjectName(name))
			}
		}
		if volumes, err := client.Volumes.List(ctx); err == nil {
			require.Contains(t, string(printed), "[")
			for _, volume := range volumes {
				require.NotEmpty(t, volume.CreatedAt)
			}
		}
		if defaults, err := client.Images.Defaults(ctx, "a:1"); err == nil {
			require.NotContains(t, defaults.Labels, "service.name")
		}
		refusal(printed)
	})
}
