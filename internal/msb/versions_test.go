package msb

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// recording gives a client of that version whose calls all succeed, and the arguments of the last.
func recording(t *testing.T, version string) (*Client, *[]string) {
	var args []string
	client, _ := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		args = cmd.Args[1:]
		return 0, nil
	})
	client.version = version
	return client, &args
}

func withPrefix(args []string, prefix string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, prefix) }), " ")
}

func TestEachVersionGetsItsOwnSpelling(t *testing.T) {
	type spelling struct{ strict, lax, connections, secret string }
	old := spelling{"--net-strict", "", "--max-connections=9", "--secret=TOK@a.test"}
	renamed := spelling{"--net-strict", "", "--max-tcp-connections=9", "--secret=TOK@a.test"}
	strict := spelling{"--net-strict=true", "--net-strict=false", "--max-tcp-connections=9", "--secret=TOK@a.test"}
	keeping := spelling{"--net-strict=true", "--net-strict=false", "--max-tcp-connections=9", "--secret=TOK:headers=*@a.test"}
	versions := map[string]spelling{
		MinVersion: old, "0.7.0": old, "0.7.2": renamed, "0.7.3": strict, "0.7.8": strict,
		"0.7.9": keeping, "0.7.12": keeping, "0.7.14": keeping, "0.8.2": keeping, NewestKnown: keeping, "1.0.0": keeping,
	}
	for _, release := range releases {
		assert.Contains(t, versions, release.version)
	}
	for version, want := range versions {
		client, args := recording(t, version)
		create := func(network microvm.Network) []string {
			require.NoError(t, client.Sandboxes.Create(t.Context(), NewSandbox{Name: "a", Machine: microvm.Machine{Image: "a:1", Network: network}}, nil))
			return *args
		}
		var got spelling
		got.strict = withPrefix(create(microvm.Network{Strict: true}), "--net-strict")
		got.lax = withPrefix(create(microvm.Network{}), "--net-strict")
		got.connections = withPrefix(create(microvm.Network{Limits: microvm.RateLimits{Connections: 9}}), "--max-")
		assert.Contains(t, *args, "--root-disk=4G", version)
		rotation := microvm.Modification{Set: microvm.Settings{Secrets: []microvm.Secret{{Name: "TOK", Hosts: []string{"a.test"}, Headers: true}}}}
		require.NoError(t, client.Sandboxes.Modify(t.Context(), "a", rotation, nil))
		got.secret = withPrefix(*args, "--secret")
		assert.Equal(t, want, got, version)
		assert.Equal(t, version != "1.0.0", FeaturesOf(version).Known(), version)
	}
}

func TestASecretNarrowedByHandIsNotTheOneAskedFor(t *testing.T) {
	recorded, err := os.ReadFile("testdata/inspect-0.7.2.json")
	require.NoError(t, err)
	secret := func(fields string) microvm.Secret {
		report, err := parseJSON[sandboxReport]("inspect", []byte(strings.ReplaceAll(string(recorded), `"headers":`, fields+`"headers":`)))
		require.NoError(t, err)
		sandbox, err := report.sandbox()
		require.NoError(t, err)
		return sandbox.Secrets[0]
	}
	assert.Equal(t, secret(""), secret(`"header_fields": [],`))
	assert.Equal(t, []string{"authorization"}, secret(`"header_fields": ["authorization"],`).HeaderFields)
}

func TestAPausedSandboxIsResumedToShutDown(t *testing.T) {
	paused := true
	var calls []string
	client, ctx := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		calls = append(calls, strings.Join(cmd.Args[1:], " "))
		if paused = paused && cmd.Args[1] != "resume"; paused {
			_, err := fmt.Fprint(cmd.Stderr, "error: cannot gracefully stop paused sandbox 'a'; resume it first or explicitly kill it")
			return 1, err
		}
		return 0, nil
	})
	require.NoError(t, client.Sandboxes.Stop(ctx, "a"))
	assert.Equal(t, []string{"stop a --timeout=60", "resume a", "stop a --timeout=60"}, calls)
}

func TestSandboxUsesSkipsASandboxThatHasJustGone(t *testing.T) {
	client, _ := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		answer, found := map[string]string{"--format": `[{"name":"gone"},{"name":"a"}]`, "a": `{"config":{"manifest_digest":"sha256:1","labels":{},"mounts":[]}}`}[cmd.Args[2]]
		if !found {
			_, err := fmt.Fprint(cmd.Stderr, "error: sandbox not found: gone")
			return 1, err
		}
		_, err := fmt.Fprint(cmd.Stdout, answer)
		return 0, err
	})
	uses := allUses(t, client)
	require.Len(t, uses, 1)
	assert.Equal(t, "sha256:1", uses["a"].Digest)
}
