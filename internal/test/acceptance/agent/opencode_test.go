package agent_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// usersManifests declares a package that the prebake lacks, and makes the tool import it.
const usersManifests = `
sed -i '1i import pad from "left-pad"; pad("", 1)' .opencode/tool/greet.ts
cp /opt/msb/prebake/stock/package.json .opencode/
# Without each package's address and checksum, the lock fits any registry.
grep -Ev '^ *"(resolved|integrity)": ' /opt/msb/prebake/stock/package-lock.json |
  sed -Ez 's/,(\n *\})/\1/g' >.opencode/package-lock.json
`

func TestOpenCodeWithThePrebake(t *testing.T) {
	t.Parallel()
	prebaked := buildImage(t, true)

	for _, c := range []struct{ name, setUp, tool string }{
		{"a custom tool", `add_tool .opencode`, "greet"},
		{"no tools directory", `mkdir .opencode`, "bash"},
		{"an empty ~/.opencode", `add_tool .opencode; mkdir ~/.opencode`, "greet"},
		{"a nested .opencode", `add_tool .opencode; mkdir -p a/.opencode a/b; cd a/b`, "greet"},
		{"OPENCODE_CONFIG_DIR", `add_tool ~/extra; export OPENCODE_CONFIG_DIR=~/extra`, "greet"},
		{"a read-only workspace", `mkdir .opencode; add_tool ~/.config/opencode; chmod -R a-w .`, "greet"},
		{"a copied seed", `add_tool .opencode; msb-seed --copy`, "greet"},
		// OpenCode would accept this seed, whose SDK exports nothing, and then fail to load the tool.
		{"a seed of an older image", `add_tool .opencode
old=/tmp/old/prebake/opencode
mkdir -p $old/node_modules/@opencode-ai/plugin
cp /opt/msb/prebake/opencode/package*.json $old/
echo >>$old/package.json
echo older >$old/id
echo 'export {}' >$old/node_modules/@opencode-ai/plugin/index.js
MSB_GUEST_ROOT=/tmp/old msb-seed --copy
test -f .opencode/node_modules/@opencode-ai/plugin/index.js`, "greet"},
		{"an interrupted seeding", `add_tool .opencode
mkdir /tmp/bin
printf '#!/bin/bash\n[[ ${*: -1} != node_modules ]] || kill -KILL $PPID $$\nexec /bin/mv "$@"\n' >/tmp/bin/mv
chmod +x /tmp/bin/mv
PATH=/tmp/bin:$PATH msb-seed || true
test -f .opencode/package-lock.json -a ! -e .opencode/node_modules`, "greet"},
	} {
		t.Run("asks the registry for nothing with "+c.name, func(t *testing.T) {
			seen := prebaked.firstRequest(t, c.setUp)
			seen.requireTool(t, c.tool)
			require.Empty(t, seen.RegistryRequests)
			require.NotContains(t, seen.messages, "seeding failed")
		})
	}

	for name, before := range map[string]string{"in a new checkout": "", "written over our seed": "msb-seed"} {
		t.Run("installs from the user's manifests "+name, func(t *testing.T) {
			seen := prebaked.firstRequest(t, "add_tool .opencode\n"+before+usersManifests)
			seen.requireTool(t, "greet")
			require.Contains(t, seen.RegistryRequests, "/left-pad/-/1.3.0.tar")
		})
	}

	t.Run("starts and installs after a failed seeding", func(t *testing.T) {
		seen := prebaked.firstRequest(t, `add_tool .opencode; touch .opencode/.msb-seed`)
		require.Contains(t, seen.messages, "opencode: warning: seeding failed")
		seen.requireTool(t, "greet")
		require.NotEmpty(t, seen.RegistryRequests)
	})

	t.Run("answers in the demo", func(t *testing.T) {
		demo := exec.Command(filepath.Join(testenv.Root(), "scripts", "demo-opencode"), prebaked.reference)
		demo.Env = append(os.Environ(), prebaked.store.Env()...)
		result := testenv.Run(t, demo)
		require.Zero(t, result.Status, result.Text())
		require.Contains(t, result.Stdout, `"greet"`)
	})
}

func TestOpenCodeWithoutThePrebakeAsksTheRegistry(t *testing.T) {
	t.Parallel()
	seen := buildImage(t, false).firstRequest(t, `add_tool .opencode`)
	seen.requireTool(t, "greet")
	require.Contains(t, seen.RegistryRequests, "/@opencode-ai/plugin")
}

// Each round is a new container. The registry is on loopback, which is the baseline's best case.
func BenchmarkOpenCodeFirstRequest(b *testing.B) {
	for _, c := range []struct {
		name  string
		image image
	}{{"prebake", buildImage(b, true)}, {"baseline", buildImage(b, false)}} {
		b.Run(c.name, func(b *testing.B) {
			var firstRequest, startUp, requests float64
			for b.Loop() {
				seen := c.image.firstRequest(b, `add_tool .opencode`)
				seen.requireTool(b, "greet")
				firstRequest += seen.FirstRequest.Seconds()
				startUp += seen.StartUp.Seconds()
				requests += float64(len(seen.RegistryRequests))
			}
			rounds := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(firstRequest/rounds, "s/first-request")
			b.ReportMetric(startUp/rounds, "s/start-up")
			b.ReportMetric(requests/rounds, "registry-requests")
		})
	}
}
