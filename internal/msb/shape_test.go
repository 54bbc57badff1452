package msb

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

func printing(t *testing.T, report []byte) *Client {
	client, _ := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		_, err := cmd.Stdout.Write(report)
		return 0, err
	})
	return client
}

// fullReport is a recorded report in which no value that we read is a zero, so that losing any shows.
func fullReport(t *testing.T, version string) map[string]any {
	recorded, err := os.ReadFile("testdata/inspect-" + version + ".json")
	require.NoError(t, err)
	const bucket = `{"size": 7, "refill_time_ms": 1000, "one_time_burst": 0}`
	text := strings.NewReplacer(
		`"log_level": null`, `"log_level": "debug"`, `"trust_host_cas": false`, `"trust_host_cas": true`, `"rebind_protection": true`, `"rebind_protection": false`,
		`"upstream_ca_cert": []`, `"upstream_ca_cert": ["/ca.pem"]`, `"pending_changes": []`, `"pending_changes": [{"field": "cpus"}]`,
		`"max_connections": null`, `"max_connections": 9, "rate_limiter": {"egress": {"bandwidth": `+bucket+`}, "ingress": {"ops": `+bucket+`}}`,
	).Replace(string(recorded))
	var report map[string]any
	require.NoError(t, json.Unmarshal([]byte(text), &report))
	return report
}

// eachKey visits every key of a report of a running VM. Its labels are the user's, and its config repeats its active_config.
func eachKey(value any, path string, visit func(object map[string]any, key, path string)) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			eachKey(item, fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if visit(value, key, path+"."+key); key != "labels" && key != "config" {
				eachKey(value[key], path+"."+key, visit)
			}
		}
	}
}

func TestARenamedOrRetypedKeyIsRefusedOrChangesNothing(t *testing.T) {
	for _, version := range []string{"0.7.2", "0.6.18"} {
		report := fullReport(t, version)
		read := func() (*microvm.Sandbox, error) {
			text, err := json.Marshal(report)
			require.NoError(t, err)
			return printing(t, text).Sandboxes.Inspect(t.Context(), "a")
		}
		want, err := read()
		require.NoError(t, err)
		require.Equal(t, microvm.RateLimits{UploadBytes: 7, DownloadPackets: 7, Connections: 9}, want.Network.Limits)
		refused := 0
		eachKey(report, "", func(object map[string]any, key, path string) {
			value := object[key]
			check := func(change string) {
				if got, err := read(); err != nil {
					refused++
					assert.ErrorIs(t, err, ErrUnknownShape, "%s %s %s", version, change, path)
				} else {
					assert.Equal(t, want, got, "%s %s %s", version, change, path)
				}
			}
			object[key] = map[string]any{"kind": "local", "spec": value}
			check("wrapped")
			object[key] = []any{[]any{value}}
			if key != "pending_changes" {
				check("retyped")
			}
			delete(object, key)
			object[key+"_v2"] = value
			check("renamed")
			delete(object, key+"_v2")
			object[key] = value
		})
		assert.Greater(t, refused, 250)
	}
}

func TestNewKeysAndPartsThatAreUnusedAreNoUnknownShape(t *testing.T) {
	report := fullReport(t, "0.7.2")
	report["storage"], report["active_config"], report["status"] = map[string]any{"bytes": 1}, nil, "Stopped"
	config := report["config"].(map[string]any)
	config["image"] = json.RawMessage(`{"Oci": {"reference": "a:1", "root_disk": {"kind": "managed"}}}`)
	config["labels"] = map[string]any{"nameservers": "a label"}
	for name, network := range map[string]string{
		"a bare create of 0.7.9": `{"enabled": true, "max_connections": null, "ports": [], "strict": true, "trust_host_cas": false, "nat64_prefixes": [], "http": {"deny_response": false}}`,
		"a VM from 0.6.14":       `{"enabled": true, "max_connections": null, "ports": [], "trust_host_cas": false}`,
	} {
		config["network"] = json.RawMessage(network)
		text, err := json.Marshal(report)
		require.NoError(t, err)
		sandbox, err := printing(t, text).Sandboxes.Inspect(t.Context(), "a")
		require.NoError(t, err, name)
		assert.True(t, sandbox.Network.OpenByDefault, name)
	}
}

func TestAFarOlderSandboxOfSomeoneElsesStillTellsWhatItUses(t *testing.T) {
	client, _ := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		_, err := fmt.Fprint(cmd.Stdout, map[string]string{
			"ls": `[{"name": "old"}]`,
			"inspect": `{"config": {"manifest_digest": "sha256:1", "labels": {}, "image": {"Oci": "a:1"},
				"mounts": [{"type": "Named", "name": "data", "guest": "/data", "readonly": true}]}}`,
		}[cmd.Args[1]])
		return 0, err
	})
	uses := allUses(t, client)
	assert.Equal(t, map[string]Uses{"old": {Labels: map[string]string{}, Digest: "sha256:1", Mounts: []struct{ Name string }{{"data"}}}}, uses)
}

func TestAListOfAnotherShapeIsNotAnEmptyOne(t *testing.T) {
	for _, printed := range []string{`{"sandboxes": []}`, `[{"id": "a"}]`, `[null]`, `["a"]`} {
		_, err := printing(t, []byte(printed)).Sandboxes.Names(t.Context())
		assert.ErrorIs(t, err, ErrUnknownShape, printed)
	}
	// A disk of no size would be replaced, and its data lost.
	for _, printed := range []string{`"kind": "disk", "capacity_mib": 128`, `"kind": "disk", "capacity_bytes": null`, `"kind": "block"`} {
		_, err := printing(t, []byte(`[{"name": "a", "created_at": "now", `+printed+`}]`)).Volumes.List(t.Context())
		assert.ErrorIs(t, err, ErrUnknownShape, printed)
	}
	_, err := printing(t, []byte(`{"digest": "sha256:0", "config": {"user": null, "workdir": "/w", "env": [], "labels": {}}}`)).Images.Inspect(t.Context(), "a:1")
	assert.ErrorContains(t, err, ".config.working_dir is missing")
}

func allUses(t *testing.T, client *Client) map[string]Uses {
	all := map[string]Uses{}
	require.NoError(t, client.Sandboxes.Uses(t.Context(), func(name string, uses Uses) bool {
		all[name] = uses
		return true
	}))
	return all
}
