package model_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const fullSession = `{
	"session_id": "s", "provider": "p", "model": "m", "repo_owner": "o", "repo_name": "n", "branch": "b", "base_sha": "c", "working_branch_name": "w", "opencode_session_id": "i",
	"harness": "claude", "agent_session_id": "a", "extra": {},
	"mcp_servers": [
		{"id": "a", "name": "a", "type": "local", "enabled": false, "command": ["x"], "env": {"A": "b"}, "repo_scopes": ["o/n"]},
		{"id": "b", "name": "b", "type": "remote", "url": "https://a.test", "headers": {"A": "b"}}
	],
	"repositories": [{"repo_owner": "o", "repo_name": "n", "branch": "b", "base_sha": "c"}]}`

// fullBlocks give every key a value. The items of a list differ in as little as they may, so that a guess at an unknown one would clash.
func fullBlocks(w *world) []block {
	w.t.Setenv("MODEL_TOKEN", "v4lue")
	check(os.WriteFile(filepath.Join(w.dir, "token"), []byte("v4lue"), 0o600))
	binding := encode(secret.Binding{Name: "A", Hosts: []string{"a.test"}, Options: `{"version":1,"headers":true}`, Revision: "aaaaaaaaaaaaaaaa.bbbbbbbbbb"})
	return []block{
		declare("msb_egress_policy.a", `{
			"name": "a", "path": %q, "presets": ["pypi"], "allow": ["a.test", "b.test"], "deny": ["c.test"], "internal_hosts": ["d.test"], "dns_servers": ["192.0.2.53"],
			"include": ["{\"version\":1,\"dns_servers\":[\"192.0.2.1\"]}", "{\"version\":1,\"dns_servers\":[\"192.0.2.2\"]}"],
			"upstream_ca_certs": [%q], "trust_host_cas": true, "strict": true,
			"rate_limit": {"upload": "1M", "download": "1M", "upload_packets": 1, "download_packets": 1, "connections": 1}}`,
			filepath.Join(w.msb.Home, "net.yaml"), must(os.ReadFile("../../sandbox/egress/testdata/ca.pem"))),
		declare("msb_secret.a", `{"name": "A", "hosts": ["a.test"], "passthrough_hosts": ["b.test"], "value_wo": "v4lue", "value_wo_version": 1,
			"substitution": {"headers": false, "query": true, "body": false}}`),
		declare("msb_secret.b", `{"name": "B", "hosts": ["a.test"], "from_env": "MODEL_TOKEN"}`),
		declare("msb_secret.c", `{"name": "C", "hosts": ["a.test"], "from_file": %q, "on_host": true}`, filepath.Join(w.dir, "token")),
		// The process remembers each command's last run, so each world has a command of its own.
		declare("msb_secret.d", `{"service": "github", "from_command": ["cat", %q], "command_timeout": "1m", "refresh": "1h"}`, filepath.Join(w.dir, "token")),
		declare("msb_secret.e", `{"service": "github", "name": "E", "hosts": ["a.test"], "from_env": "MODEL_TOKEN"}`),
		declare("msb_secret.f", `{"name": "F", "hosts": ["a.test"], "from_kubernetes": {"name": "a", "key": "b"}, "refresh": "1h"}`),
		declare("msb_volume.a", `{"name": "a", "host": "local", "kind": "disk", "size": "1G"}`),
		declare("msb_sandbox.a", `{
			"name": "a", "host": "local", "enabled": false, "when_off": "host", "image": "base:1", "pull": true, "on_image_change": "keep", "prevent_recreate": true, "force_destroy": true, "log_blocked": false, "keep": ["~", "/a"],
			"cpus": 2, "max_cpus": 2, "memory": "512M", "max_memory": "512M", "root_disk": "8G", "workdir": "/w",
			"env": {"E": "e"}, "env_passthrough": ["P"], "labels": {"l": "l"}, "egress": "{\"version\":1}", "secrets": [%s],
			"mounts": [{"host": "/usr", "guest": "/w", "read_only": true, "writable_hooks": true, "quota": "1G"}, {"host": "/usr/share/common-licenses", "expose": [".git"]}],
			"clones": [{"host": "/r", "guest": "/c", "ref": "main"}, {"host": "/r", "guest": "/d", "uncommitted": true}],
			"files": [{"host": "/usr/share/common-licenses/MPL-2.0", "guest": "/e"}, {"host": "/usr/share/common-licenses/MPL-2.0", "guest": "/f"}],
			"volumes": [{"name": "a", "guest": "/a", "read_only": true}, {"name": "b", "guest": "/b"}],
			"ports": [
				{"guest": 53, "protocol": "udp"}, {"guest": 53, "host": 5353}, {"guest": 53, "address": "127.0.0.2"}, {"guest": 53}
			],
			"docker": {"disk_size": "1G"}, "git": {"name": "n", "email": "e"}, "passthrough_hosts": ["b.test"],
			"on_start": [{"run": "a", "name": "a", "user": "root", "ready": "a", "timeout": "1m"}, {"run": "b", "name": "0"}],
			"session": %s, "timeouts": {"create": "1h", "update": "1h", "delete": "1h"}}`, binding, fullSession),
	}
}

func parts(value tftypes.Value) (paths []string) {
	rewrite(value, "", func(at string, part tftypes.Value) tftypes.Value {
		paths = append(paths, at)
		return part
	})
	slices.Sort(paths)
	return paths[1:]
}

var index = regexp.MustCompile(`\[\d+\]`)

func keysOf(kind reflect.Type, at string) (keys []string) {
	for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice {
		kind = kind.Elem()
	}
	if kind.Kind() == reflect.Struct {
		for _, field := range strict.Fields(kind) {
			key := at + field.Tag.Get("yaml")
			keys = append(append(keys, key), keysOf(field.Type, key+".")...)
		}
	}
	return keys
}

func TestTheFullBlocksLackNoKey(t *testing.T) {
	inWorld(t, func(w *world) {
		// An apply of a GitHub App needs a server, and the model has no network.
		given := map[string][]string{"msb_secret": append(keysOf(reflect.TypeFor[secret.GitHubAppConfig](), "github_app."), "github_app")}
		for _, b := range fullBlocks(w) {
			for _, at := range parts(b.arguments) {
				given[kindOf(b.address)] = append(given[kindOf(b.address)], index.ReplaceAllString(at, ""))
			}
		}
		for kind, keys := range given {
			for _, attribute := range schemas.ResourceSchemas[kind].Block.Attributes {
				require.True(w.t, slices.Contains(keys, attribute.Name) || (!attribute.Optional && !attribute.Required), "%s.%s", kind, attribute.Name)
			}
		}
		require.Subset(w.t, given["msb_sandbox"], keysOf(reflect.TypeFor[spec.Config](), ""))
		require.Subset(w.t, given["msb_secret"], keysOf(reflect.TypeFor[secret.Config](), ""))
		require.Subset(w.t, given["msb_egress_policy"], keysOf(reflect.TypeFor[egress.Config](), ""))
	})
}

// An unknown value must end in the state that the known one gives, at a create and at an update.
func TestEachKeyMayBeUnknown(t *testing.T) {
	skipIfShort(t)
	tried := 0
	inWorld(t, func(w *world) {
		empty := w.snapshot()
		for _, b := range fullBlocks(w) {
			w.restore(empty)
			require.NoError(w.t, w.apply([]block{b}))
			applied := w.snapshot()
			for i, at := range parts(b.arguments) {
				if at == "timeouts" {
					continue // Terraform knows whether there is a block.
				}
				b.later = at
				for j, start := range []snapshot{empty, applied} {
					// A name that is not known replaces its resource, and such a host is refused.
					if named := (at == "name" || at == "host") && kindOf(b.address) != "msb_secret"; (named && j == 1) || (!named && (i+j)%count(6, 1) != 0) {
						continue
					}
					tried++
					w.restore(start)
					require.NoError(w.t, w.apply([]block{b}), "%s with an unknown %s", b.address, at)
					have, want := entries(w.state[b.address].value), entries(applied.state[b.address].value)
					for _, random := range []string{"revision", "binding", "created_at", "holder", "store", "file_sha256", "last_change"} {
						delete(have, random)
						delete(want, random)
					}
					require.True(w.t, maps.EqualFunc(want, have, keeps), "%s with an unknown %s:\n%v\n%v", b.address, at, want, have)
				}
			}
		}
	})
	t.Logf("%d applies with one unknown value", tried)
}

func without(value tftypes.Value, at string) (absent, nulled tftypes.Value) {
	dot := strings.LastIndex(at, ".")
	nulled = rewrite(value, "", func(here string, part tftypes.Value) tftypes.Value {
		if here == at {
			return tftypes.NewValue(part.Type(), nil)
		}
		return part
	})
	absent = rewrite(value, "", func(here string, part tftypes.Value) tftypes.Value {
		if here != at[:max(dot, 0)] {
			return part
		}
		kept := entries(part)
		delete(kept, at[dot+1:])
		return object(kept)
	})
	return absent, nulled
}

// A null key is an absent key: the same plan, or the same error. A null in a list is an error that names the list.
func TestEachKeyMayBeNull(t *testing.T) {
	skipIfShort(t)
	tried, refused := 0, 0
	inWorld(t, func(w *world) {
		w.startRun()
		for _, b := range fullBlocks(w) {
			for _, at := range parts(b.arguments) {
				tried++
				about := fmt.Sprintf("%s with a null %s", b.address, at)
				absent, nulled := without(b.arguments, at)
				planned, _, err := w.planOne(b.address, nulled)
				if err != nil {
					refused++
					require.Regexp(w.t, `^(Invalid (sandbox|secret|volume|egress policy): [a-z_]+|Missing |Invalid Attribute Combination)`, err.Error(), about)
				}
				switch {
				case strings.HasSuffix(at, "]"):
					require.ErrorContains(w.t, err, "give it a value or remove it", about)
				case strings.Contains(at, "."):
					wanted, _, wantedErr := w.planOne(b.address, absent)
					require.Equal(w.t, fmt.Sprint(wantedErr), fmt.Sprint(err), about)
					for _, result := range []string{"desired_revision", "policy", "binding"} {
						require.Equal(w.t, entries(wanted.value)[result].String(), entries(planned.value)[result].String(), about)
					}
				}
			}
		}
	})
	t.Logf("%d plans with one null, %d of them for a value that is needed", tried, refused)
}

func TestEachKeyOfSessionConfigMayBeUnknownOrNull(t *testing.T) {
	call := func(argument tftypes.Value) string {
		response := must(provider.New("test", host.Local()).Server().CallFunction(t.Context(), &tfprotov6.CallFunctionRequest{
			Name: "session_config", Arguments: []*tfprotov6.DynamicValue{new(must(tfprotov6.NewDynamicValue(tftypes.DynamicPseudoType, argument)))},
		}))
		if response.Error != nil {
			return "error: " + response.Error.Text
		}
		return must(response.Result.Unmarshal(tftypes.String)).String()
	}
	full := parse([]byte(fullSession))
	for _, at := range parts(full) {
		require.Equal(t, "tftypes.String<unknown>", call(block{arguments: full, later: at}.evaluate(nil)), at)
		absent, nulled := without(full, at)
		if strings.HasSuffix(at, "]") {
			require.Contains(t, call(nulled), at+": is empty")
		} else {
			require.Equal(t, call(absent), call(nulled), at)
		}
	}
}
