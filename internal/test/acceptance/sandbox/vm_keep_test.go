package sandbox_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// twoImages are in one store.
type twoImages struct {
	First  built
	Second string
}

// seedAlone is the real msb-seed, and a set that takes no registry to make.
const seedAlone = `{ copy = "msb-seed", to = "/usr/local/bin/", mode = "0755" },
    { run = "mkdir -p /opt/msb/prebake/opencode/node_modules && cd /opt/msb/prebake/opencode && echo {} | tee id package.json package-lock.json" },`

// buildTwoImages gives images that differ in their number, which is in three files.
func buildTwoImages(t *testing.T, version string, withOpenCode bool) twoImages {
	openCode, seed := "null", seedAlone
	if withOpenCode {
		openCode, seed = fmt.Sprintf("{ version = %q }", task.OpenCodeVersion), ""
	}
	numbered := func(number int) string {
		return withCurlAndGit + fmt.Sprintf(`
  context  = %q
  opencode = %s
  steps = [
    %s
    { run = "echo %d | tee /etc/number /home/agent/untouched /home/agent/edited && chown agent /home/agent/edited", user = "root" },
  ]`, filepath.Join(testenv.Root(), "images/guest"), openCode, seed, number)
	}
	first := buildImage(t, version, numbered(1))
	return twoImages{first, buildImageIn(t, first.Store, numbered(2)).Image}
}

const (
	// leaveWork writes each kind of file that a copy could get wrong, inside and outside the kept paths.
	leaveWork = `set -e; mkdir -p ~/odd && cd ~/odd
		echo draft >/workspace/uncommitted; echo mine >~/edited; echo latin >"$(printf 'caf\351')"; truncate -s 1G sparse
		echo both >one; ln one two; ln -s nowhere link; mkfifo pipe; chmod 2751 one
		sudo sh -c 'chown 7:8 sparse; echo mine >/etc/number; echo installed >/usr/local/installed; rm /usr/bin/yes'`
	printWork = `cd ~/odd; stat -c '%N %F %a %u:%g %h %s %b %Y' * ~ /workspace | cat -v | sed '/workspace\|home/s/ [0-9]* [0-9]* [0-9]* [0-9]*$//'
		cat caf* /workspace/uncommitted ~/edited; git -C /workspace rev-parse HEAD; git -C /srv/second rev-parse HEAD`
	printSystem = `echo $(cat /etc/number ~/untouched /usr/local/installed 2>/dev/null; ls /usr/bin/yes 2>/dev/null)`
)

func TestVMTheAgentsWorkIsKept(t *testing.T) {
	t.Parallel()
	for _, version := range testenv.MsbVersions {
		if version != newest && !testenv.Soak() {
			continue
		}
		t.Run("msb-"+version, func(t *testing.T) {
			// OpenCode takes minutes to start under emulation.
			withOpenCode := testenv.Soak() && version == newest
			testenv.OnVMHost(t, func() twoImages { return buildTwoImages(t, version, withOpenCode) }, func(t *testing.T, images twoImages) {
				m := startWithClones(newVMModule(t, images.First, version))
				if withOpenCode {
					m.askOpenCode("'Remember the word marzipan'")
				}
				m.changeEverything(images.Second)
				if withOpenCode {
					assertAll(t, m.askOpenCode("--continue 'Which word was it?'"), "marzipan", "Which word was it?")
				}
				m.destroyAndRescue()
			})
		})
	}
}

// askOpenCode takes a turn in the guest, and returns the history that OpenCode sent to its model.
func (m cloned) askOpenCode(arguments string) (history string) {
	m.step("a turn of OpenCode")
	m.internet.Handle("a.test", task.Model{Key: "real-value", Steps: []task.Step{task.Bash("echo noted", "noted")}})
	before := len(m.internet.Requests())
	require.Contains(m.t, m.guest("cd; ANTHROPIC_API_KEY=$TOKEN ANTHROPIC_BASE_URL=https://a.test/v1 opencode run --model anthropic/"+task.ModelName+" "+arguments), "noted")
	sent := m.internet.Requests()[before:]
	require.NotEmpty(m.t, sent)
	return sent[len(sent)-1].Body
}

func (m cloned) changeEverything(newImage string) {
	t := m.t
	m.guest(leaveWork)
	work := m.guest(printWork)
	require.Contains(t, work, "'sparse' regular file 644 7:8 1 1073741824 0 ")
	requireWork := func(system string) {
		t.Helper()
		m.requireActive()
		require.Equal(t, work+"\n"+system, m.guest(printWork+"; "+printSystem))
	}

	m.step("a new host")
	m.edit("allow = []", `allow = ["api.good.test"]`)
	assertAll(t, m.Apply(), `"restart, disk kept: allow + api.good.test"`, "will be restarted")
	requireWork("mine 1 installed")
	reach := verdicts{"api.good.test:80": true, "other.test:80": false}
	assert.Equal(t, reach, m.reach(reach, m.guest))

	m.step("a narrower policy, where a secret's variable is not set")
	env := m.Env
	m.Env = append(slices.Clone(env), "CLONES_TOKEN=")
	m.edit(`allow = ["api.good.test"]`, "allow = []")
	assertAll(t, m.Fail("apply", "-auto-approve"), "CLONES_TOKEN", "the VM was stopped, and its disk is kept")
	assert.Equal(t, "Stopped", m.vm().Status)

	m.step("off, and on with a new secret")
	m.edit("enabled = true", "enabled = false")
	m.Apply()
	assert.Empty(t, m.listed("ls"), "nobody can boot it by hand under the wide policy")
	m.Env = env
	m.Write("other.tf", "resource \"msb_secret\" \"other\" {\n  name = \"OTHER\"\n  hosts = [\"b.test\"]\n  from_env = \"CLONES_TOKEN\"\n}")
	m.edit("enabled = false", "enabled = true", "secrets = [", "secrets = [msb_secret.other.binding, ")
	m.Apply()
	requireWork("mine 1 installed")

	m.step("a new image and a larger disk, with a kill in the middle")
	m.edit(m.Image, newImage, "enabled = true", "enabled = true\n  root_disk = \"6G\"")
	m.Env = slices.Concat(env, m.Store.Behind(t, `case "$*" in *" prune "*) kill -9 $PPID ;; esac`).Env())
	// Terraform reports a dead provider as not responding or as cancelled, and names the call either way.
	assertAll(t, m.Fail("apply", "-auto-approve"), "root disk is lost outside ~, /srv/second, /workspace and the workdir", "ApplyResourceChange")
	m.Env = env
	m.Apply()
	assert.Contains(t, m.dev().LastChange, "start, disk lost outside")
	requireWork("2 2 /usr/bin/yes")
	assert.Equal(t, []string{"dev"}, m.listed("ls"))
	assert.Equal(t, "6", m.guest(`df --output=size -BG / | tail -1 | tr -dc 0-9`))
	m.RequireEmptyPlan()
}

// Nothing is copied, so the log shows the same time for each step as with an empty disk.
func TestVMALargeDiskIsKept(t *testing.T) {
	testenv.OnlyInSoak(t, "filling the disk takes minutes")
	t.Parallel()
	testenv.OnVMHost(t, func() twoImages { return buildTwoImages(t, oldest, false) }, func(t *testing.T, images twoImages) {
		m := newVMModule(t, images.First, oldest)
		m.main("resource \"msb_sandbox\" \"dev\" {\n  name = \"dev\"\n  image = %q\n  root_disk = \"16G\"\n}", m.Image)
		m.step("the first boot")
		m.Apply()
		m.step("200,000 files and 5 GB")
		m.guest(`set -e; cd /workspace; dd if=/dev/zero of=large bs=8M count=640 oflag=direct status=none; echo end >>large
			perl -e 'for $d (1..200) { mkdir $d; for $f (1..1000) { open(F, ">", "$d/$f") or die $! } }'`)
		m.step("a new VM")
		m.edit("root_disk", "ports = [{ guest = 18080 }]\n  root_disk")
		m.Apply()
		m.step("a new image, and a larger disk")
		m.edit(m.Image, images.Second, "16G", "20G")
		m.Apply()
		m.step("done")
		assert.Equal(t, "2 200001 5368709124 end 20", m.guest(`cd /workspace
			echo $(cat /etc/number; find . -type f | wc -l; stat -c %s large; tail -c 4 large; df --output=size -BG / | tail -1 | tr -dc 0-9)`))
	})
}
