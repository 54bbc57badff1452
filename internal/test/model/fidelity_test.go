package model_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheSimulatorPrintsWhatARealVMDid(t *testing.T) {
	inWorld(t, func(w *world) {
		must(w.msb.run(invocation{args: []string{"volume", "create", "d"}}))
		w.msb.Images["base:1"] = decode[struct{ Config machineConfig }](recordedInspect()).Config.Digest
		must(w.msb.run(invocation{env: map[string]string{"TOK": "v", "PT": "pass"}, args: strings.Fields(`create base:1 --name=a
			--cpus=1 --max-cpus=2 --memory=512M --max-memory=1G --env=A=b --env=PT --label=terraform.owner=me
			--secret=TOK:query,body,passthrough=x.test,passthrough=*.y.test@a.test,*.b.test
			--net-default-egress=deny --net-rule=deny@meta --net-rule=allow@a.test:tcp:443 --net-rule=allow@[2001:db8::/32]:any:1-5
			--net-rule=allow@dns --net-rule=allow@*.b.test --dns-nameserver=127.0.0.53:53 --tls-intercept --net-strict --port=127.0.0.1:8080:80/tcp
			--mount-named=d:/data:rw --mount-dir=/w:/workspace:rw,stat-virt=relaxed,host-perms=mirror,quota=8G
			--mount-file=/w/f:/etc/f:ro,stat-virt=relaxed --mount-dir=/w/.git/hooks:/workspace/.git/hooks:ro,stat-virt=relaxed`)}))
		w.msb.Machines["a"].CreatedAt = decode[string](decode[map[string]json.RawMessage](recordedInspect())["created_at"])
		assert.JSONEq(w.t, string(recordedInspect()), must(w.msb.run(invocation{args: []string{"inspect", "a"}})))
	})
}

func TestTheSimulatorAnswersAsMsbDoesWithoutAVM(t *testing.T) {
	for _, version := range testenv.MsbVersions {
		binary := testenv.Tool(t, "msb-"+version+"/bin/msb")
		actual, simulated := t.TempDir(), store{Home: t.TempDir(), Volumes: map[string]listedVolume{}}
		for _, home := range []string{actual, simulated.Home} {
			require.NoError(t, os.MkdirAll(filepath.Join(home, "volumes", "left"), 0o700))
			require.NoError(t, os.MkdirAll(filepath.Join(home, "sandboxes", "left"), 0o700))
		}
		for _, line := range []string{
			"inspect left --format json", "rm left", "stop left --quiet", "modify left --format json --cpus=1", "image inspect --format json -- a:1",
			"ls --format json", "images --format json", "volume create left --quiet", "volume rm left",
			"volume create d --quiet", "volume create d --quiet", "volume ls --format json", "volume rm d", "volume rm d",
			"volume create k --quiet --kind=disk --size=128M", "volume ls --format json",
		} {
			cmd := exec.Command(binary, strings.Fields(line)...)
			cmd.Env = append(os.Environ(), "MSB_HOME="+actual, "MSB_BACKEND=local", "NO_COLOR=1")
			result := testenv.Run(t, cmd)
			out, err := simulated.run(invocation{args: cmd.Args[1:]})
			if err != nil {
				assert.Equal(t, testenv.Result{Stderr: "error: " + err.Error() + "\n", Status: 1}, result, line)
				continue
			}
			require.Zero(t, result.Status, line)
			if out != "" {
				timeless := func(text string) []listedVolume {
					listed := decode[[]listedVolume]([]byte(text))
					for i := range listed {
						listed[i].CreatedAt = ""
					}
					return listed
				}
				assert.Equal(t, timeless(result.Stdout), timeless(out), line)
			}
		}
	}
}
