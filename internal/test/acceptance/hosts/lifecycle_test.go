package hosts_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const mark = "s3cr3t-value"

func holding(t *testing.T, text string, dirs ...string) string {
	return testenv.Run(t, exec.Command("grep", append([]string{"-rlI", "--", text}, dirs...)...)).Stdout
}

func TestAProviderOnAnotherMachineAndARunnerThatIsThrownAway(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	l.Env = append(l.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "TOKEN="+mark)
	l.Write("app/main.txt", "one")
	l.main(`
provider "msb" { host = %q }
resource "msb_image" "agent" {
  name  = "agent"
  base  = %q
  steps = [{ copy = "app", to = "/srv/app" }]
}
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  from_env = "TOKEN"
}
resource "msb_volume" "data" { name = "data" }
resource "msb_sandbox" "dev" {
  count   = 12
  name    = "dev-${count.index}"
  image   = msb_image.agent.reference
  enabled = false
  secrets = [msb_secret.token.binding]
}
data "msb_sandbox" "dev" { name = msb_sandbox.dev[0].name }
output "image" { value = msb_image.agent.reference }
output "shell" { value = msb_sandbox.dev[0].shell }
output "same_shell" { value = data.msb_sandbox.dev.shell == msb_sandbox.dev[0].shell }`, big.Address(), testenv.Base(t))
	l.Run("plan", "-out=saved")
	l.Run("apply", "saved")
	assert.Equal(t, 2, big.Logins(), "one connection carries a plan, and one its apply")
	assert.Equal(t, []string{l.Output("image")}, slices.Collect(maps.Keys(big.Store.Images(t))))
	assert.Equal(t, []string{"data"}, volumesOn(t, big))
	assert.Equal(t, "true", l.Output("same_shell"))
	assert.Empty(t, holding(t, mark, big.Home, l.Dir, l.Store.Home))
	l.RequireEmptyPlan()
	requireIdle(t, big)

	t.Log("the commands take the host from a flag or a variable")
	assert.Regexp(t, `\ndev-0 +agent:.* not active: it is disabled`, l.msbtf("ls", "--host", big.Address()))
	assert.NotContains(t, l.CLI("ls").Stdout, "dev-0")
	l.Env = append(l.Env, "MSBTF_HOST="+big.Address())
	assert.Contains(t, l.msbtf("events", "dev-0"), "apply")
	assert.Regexp(t, `ok +host +ssh://root@big .*\nok +msb +0\.`, l.CLI("doctor").Stdout)
	assert.Contains(t, l.CLI("refresh", "dev-0").Stderr, "none of its secrets has refresh")
	assert.Contains(t, l.msbtf("autostart", "--print"), `ExecStart="`+big.Store.Home+`/terraform/monitor/terraform-provider-msb" "monitor"`)
	assert.Contains(t, l.msbtf("sbom", "agent"), `"name": "bash"`)

	t.Log("the next runner has only the state and the checkout")
	next := laptopWith(t, l.ssh)
	next.Env = append(next.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "TOKEN="+mark)
	for _, file := range []string{"main.tf", "app/main.txt", "terraform.tfstate"} {
		next.Write(file, l.Read(file))
	}
	first := l.Output("image")
	require.NoError(t, errors.Join(os.RemoveAll(filepath.Dir(l.Dir)), os.RemoveAll(l.Store.Home)))
	assert.Contains(t, next.Apply(), "0 added, 0 changed, 0 destroyed")
	refused := testenv.Run(t, next.Command(next.Output("shell"), "-c", "echo it ran"))
	assert.Equal(t, testenv.Result{Stderr: refused.Stderr, Status: 125}, refused)
	assert.Contains(t, refused.Stderr, "disabled")

	next.Write("app/main.txt", "two")
	next.Env = append(next.Env, "TOKEN="+mark+"-2")
	assert.Contains(t, next.Apply(), "0 added, 14 changed")
	assert.NotContains(t, big.Store.Images(t), first)
	assert.Equal(t, "two", testenv.RunInImage(t, testenv.BuildKit(t), big.Store, next.Output("image"), "cat /srv/app/main.txt").Stdout)
	next.destroy()
	assert.Empty(t, big.Store.Images(t))
	assert.Empty(t, volumesOn(t, big))
	requireIdle(t, big)
}

func TestTheExampleOfACIJob(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big.example.com")
	l.Env = append(l.Env, "BUILDKIT_HOST="+testenv.BuildKit(t), "ANTHROPIC_API_KEY="+mark)
	l.Copy("examples/ci-job")
	l.Write("versions.tf", "")
	l.edit("agents@", "root@")
	l.edit(`backend "pg" {}`, "")
	l.Write("test_override.tf", fmt.Sprintf("resource \"msb_image\" \"agent\" {\n base = %q\n tools = null\n}", testenv.Base(t)))
	sh := func(script string) string {
		result := testenv.Run(t, l.Command("bash", "-ec", script))
		require.Zero(t, result.Status, result.Text())
		return result.Stdout
	}
	sh("git init -q && git -c user.name=a -c user.email=a@example.test commit -qm one --allow-empty")
	assert.Contains(t, l.Fail("apply", "-auto-approve"), "this test may not boot a VM")
	assert.Len(t, big.Store.Images(t), 1)

	keep := regexp.MustCompile(`git for-each-ref .*`).FindString(l.Read(".github/workflows/sandbox.yml"))
	sh(keep + "; test ! -e work.bundle")
	assert.Contains(t, sh("git update-ref refs/remotes/msb/dev/@uncommitted HEAD; "+keep+"; git init -q mine; cd mine; git fetch -q ../work.bundle 'refs/*:refs/*'; git branch -r"), "msb/dev/@uncommitted")
}

func TestAnotherHostReplacesAndAnotherSpellingChangesNothing(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	first, second := l.ssh.NewHost("first"), l.ssh.NewHost("second")
	address, _, _ := strings.Cut(first.Listens, ":")
	l.ssh.Configure("Host %s\n  HostKeyAlias first", address)
	l.main(onHost, first.Address())
	l.Apply()

	l.edit(first.Address(), "ssh://"+first.Listens+"/~/.microsandbox")
	l.RequireEmptyPlan()

	t.Log("the old name leads nowhere any more")
	l.ssh.Configure("Host first\n  ProxyCommand false")
	assert.Contains(t, l.Fail("plan"), "apply with -refresh=false")
	assert.Contains(t, l.Run("apply", "-auto-approve", "-refresh=false"), "0 added, 2 changed, 0 destroyed")
	l.RequireEmptyPlan()

	t.Log("a new state imports both")
	l.Run("state", "rm", "msb_sandbox.dev", "msb_volume.data")
	assert.Contains(t, l.Fail("apply", "-auto-approve"), `id = "data@ssh://`+first.Listens)
	l.Run("import", "msb_volume.data", "data@ssh://"+address)
	l.Run("import", "msb_sandbox.dev", "dev@ssh://"+address)
	assert.Contains(t, l.Apply(), "0 added, 2 changed, 0 destroyed")

	t.Log("a host that only the apply will know")
	known := l.Read("main.tf")
	l.Write("main.tf", regexp.MustCompile(`"ssh://.*"`).ReplaceAllString(known, "terraform_data.host.output")+`resource "terraform_data" "host" { input = "ssh://second" }`)
	assert.Contains(t, l.Fail("plan"), "may move to another host")
	l.Write("main.tf", known)

	t.Log("a volume goes only if its new host can have it")
	l.Write("main.tf", strings.Replace(known, "ssh://"+first.Listens+"/~/.microsandbox", "ssh://second/proc/store", 1))
	assert.Contains(t, l.Fail("apply", "-auto-approve"), "Cannot move the volume")
	l.Write("main.tf", strings.Replace(known, "ssh://"+first.Listens+"/~/.microsandbox", "ssh://second", 1))
	second.Store.Run(t, "volume", "create", "data")
	assert.Contains(t, l.Fail("apply", "-auto-approve"), "already has a volume")
	second.Store.Run(t, "volume", "rm", "data")
	l.Write("main.tf", known)

	l.edit("ssh://"+first.Listens+"/~/.microsandbox", second.Address())
	testenv.RequireAll(t, l.Apply(), "# forces replacement", "Its data does not move to the new host", "2 added, 0 changed, 2 destroyed")
	assert.Empty(t, volumesOn(t, first))
	assert.NoFileExists(t, recordOn(first))
	assert.Equal(t, []string{"data"}, volumesOn(t, second))
	assert.FileExists(t, recordOn(second))
}

func TestAMachineIsNotReplacedUnderItsSandbox(t *testing.T) {
	t.Parallel()
	const machine = `
resource "terraform_data" "machine" {
  input            = "ssh://big"
  triggers_replace = "first"
}`
	computed := fmt.Sprintf(onHost, "${terraform_data.machine.output}")
	for where, config := range map[string]string{
		"the resources": computed,
		"the provider":  regexp.MustCompile(`host += .*`).ReplaceAllString(computed, "") + `provider "msb" { host = terraform_data.machine.output }`,
	} {
		l := newLaptop(t)
		big := l.ssh.NewHost("big")
		l.Write("main.tf", config+machine)
		l.Apply()
		l.edit("first", "second")
		require.Contains(t, l.Fail("apply", "-auto-approve"), "terraform destroy -refresh=false with -target", where)
		l.Run("destroy", "-auto-approve", "-refresh=false", "-target=msb_volume.data")
		assert.NoFileExists(t, recordOn(big))
		l.Apply()
		assert.FileExists(t, recordOn(big))
	}
}

func TestWhatCannotWorkOnAnotherMachineFailsThePlan(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	l.Write("token", mark)
	l.main(`
provider "msb" { host = %q }
resource "msb_secret" "token" {
  name      = "TOKEN"
  hosts     = ["a.test"]
  from_file = "token"
  refresh   = "30m"
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "none:1"
  secrets = [msb_secret.token.binding]
  mounts  = [{ host = "app" }, { host = %q, guest = "/near" }]
}`, big.Address(), l.Dir)
	testenv.RequireAll(t, l.Fail("plan"), "set on_host = true in the msb_secret", "a mount is a path on the sandbox's host", "mounts[1].host", "correct the path (on the sandbox's host)")
	l.edit(`refresh   = "30m"`, "on_host = true")
	assert.Contains(t, l.Fail("plan"), "from_file: is a relative path")
	l.edit(big.Address(), "ssh://root:"+mark+"@big")
	assert.Contains(t, l.Fail("validate"), "holds a password")
}
