package image_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Write("present", "")
	require.NoError(t, os.Symlink(testenv.Dir(t), m.Path("link")))
	m.Write("main.tf", fmt.Sprintf(`resource "msb_image" "agent" {
		name     = "Agent"
		base     = %q
		aliases  = ["latest"]
		packages = ["git", "jq && curl x | sh"]
		tools    = { nodejs = {} }
		steps = [
		  { copy = "present", to = "/x", ownr = "agent" },
		  { copy = "absent", to = "/x" },
		  { copy = "../outside", to = "/x" },
		  { copy = "link", to = "/x" },
		  { run = ["make"] },
		  { download = "https://example.test/x", to = "/x" },
		]
	}`, testenv.Base(t)))
	testenv.RequireAll(t, m.failApply(),
		`name: "Agent" is not an image name`, `aliases: "latest" is not NAME:TAG`, `packages[1]: "jq && curl x | sh" is not an apt package`,
		`tools.nodejs: unknown key. Did you mean "node"? Known: bun, claude, codex, docker, gemini, go, node, npm, pnpm, poetry, python, rust, uv, yarn.`,
		`steps[0].ownr: unknown key. Did you mean "owner"?`, `steps[1].copy: "absent" does not exist`, `steps[2].copy: "../outside" leaves the context`,
		`steps[3].copy: "link" leads out of the context`, `steps[4].run: must be text, not a list`, `steps[5]: needs sha256`)

	m.Write("spec.yaml", "pakages: [git]\nsudo: maybe\nsteps:\n  - copy: absent\n    to: /x\n")
	m.image(`spec_file = "spec.yaml"`)
	testenv.RequireAll(t, m.failApply(), "spec.yaml:1: pakages: unknown key", "spec.yaml:2: sudo: must be true or false", `spec.yaml:4: steps[0].copy: "absent" does not exist`)
}

func TestAFailedBuildKeepsTheOldImage(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	const aliases = `aliases = ["agent:latest"]` + "\n"
	m.image(aliases)
	m.Apply()

	m.image(aliases + `steps = [{ name = "compile", run = "seq 100; echo no such header >&2; exit 3" }]`)
	output := m.failApply()
	testenv.RequireAll(t, output, `steps[0]: the step "compile" failed: exit code: 3`, "99 100", "no such header", "The whole log:")
	require.NotContains(t, output, " 49 50 ")

	m.Write("token.tf", "variable \"token\" {\n default = \"hunter2\"\n sensitive = true\n}\n")
	for arguments, want := range map[string]string{
		`steps = [{ run = "echo its output\ntest ${var.token} = a" }]`:                                             `steps[0]: the step "run" failed: exit code: 1 its output`,
		`steps = [{ run = "echo ${var.token} )" }]`:                                                                "syntax error near unexpected token",
		`build_secrets = { token = var.token }`:                                                                    "build_secrets.token: must be a map of keys to values, not text",
		`build_secrets = { a = { from_file = var.token } }` + "\n" + `steps = [{ run = "true", secrets = ["a"] }]`: "build_secrets.a.from_file: cannot be read (no such file",
	} {
		m.image("%s", aliases+arguments)
		output := m.failApply()
		require.Contains(t, output, want)
		if log := regexp.MustCompile(`The whole log: (\S+)`).FindStringSubmatch(output); log != nil {
			output += testenv.ReadFile(t, log[1])
		}
		require.NotContains(t, output, "hunter2")
	}

	m.image(aliases + `packages = ["no-such-package.x"]`)
	testenv.RequireAll(t, m.failApply(), "packages: the step", "Unable to locate package no-such-package.x")

	m.image(aliases)
	require.Contains(t, m.Apply(), "0 added, 0 changed, 0 destroyed")
}

// hangingStep is a step that holds a connection to the test until it is killed.
func hangingStep(t *testing.T) (steps string, connected <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	connections := make(chan net.Conn, 1)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			connections <- conn
		}
	}()
	return fmt.Sprintf(`steps = [{ run = "exec 3<>/dev/tcp/%s; sleep 3600" }]`, strings.Replace(listener.Addr().String(), ":", "/", 1)), connections
}

func TestCtrlCCancelsTheBuild(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	steps, connected := hangingStep(t)
	m.image("%s", steps)
	var output strings.Builder
	apply := m.Command(testenv.Terraform(t), "apply", "-auto-approve")
	apply.Stdout, apply.Stderr = &output, &output
	require.NoError(t, apply.Start())
	ended := make(chan error, 1)
	go func() { ended <- apply.Wait() }()

	select {
	case step := <-connected:
		require.NoError(t, apply.Process.Signal(os.Interrupt))
		require.NoError(t, step.SetDeadline(time.Now().Add(5*time.Minute)))
		_, err := io.ReadAll(step)
		require.NoError(t, err, "the step was not killed")
	case <-ended:
		t.Fatalf("the apply ended before the step began:\n%s", &output)
	}
	require.Error(t, <-ended)
	require.Empty(t, m.References())
	require.NotContains(t, m.Try("state", "list").Stdout, "msb_image")
}

func TestTimeoutsBoundTheBuild(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	steps, _ := hangingStep(t)
	m.image("%s\n%s", steps, `timeouts { create = "3s" }`)
	require.Contains(t, m.failApply(), "it took longer than 3s: raise create in the timeouts block")
}

func TestAnUnusableMsbNamesItsFix(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(``)

	m.Env = append(m.Env, "MSB_PATH="+m.Path("absent"))
	require.Contains(t, m.Fail("plan"), "install msb with: curl")

	m.wrapMsb(`[ "$1" = --version ] && echo "msb 0.6.9" && exit`)
	testenv.RequireAll(t, m.Fail("plan"), "is msb 0.6.9, and 0.6.18 or later is needed", "msb self update")

	m.Env = append(m.Env, "MSB_PATH="+m.Store.Binary, "MSB_BACKEND=cloud")
	require.Contains(t, m.Fail("plan"), "set MSB_BACKEND=local")
}

func TestAnMsbThatFailsIsNotAMissingImage(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(``)
	m.Apply()
	m.wrapMsb(`[ "$1" = images ] && echo '[{"refer' && exit`)
	require.Contains(t, m.failApply(), "cannot read the output of `msb images`")
}

func TestAFullLoadStandsBehindTheFastRoute(t *testing.T) {
	t.Parallel()
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		m := newModuleOn(t, store)
		// With nothing pulled, the real msb refuses the archive that has no layers.
		m.wrapMsb(`[ "$1" = pull ] && exit`)
		m.image(`aliases = ["agent:latest"]` + "\n" + `steps = [{ run = "echo whole >/file" }]`)
		m.Apply()
		require.Contains(t, m.buildLog(), "loading the whole image")
		require.ElementsMatch(t, []string{m.Output("reference"), "agent:latest"}, m.References())
		require.Equal(t, "whole\n", m.inImage("cat /file"))
		m.RequireEmptyPlan()
	})
}

func TestAFailedRegistrationLeavesNothing(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.wrapMsb(`[ "$1" = load ] && exec "$real" load --input /dev/null`)
	m.image(``)
	require.Contains(t, m.failApply(), "registering agent:")
	records, err := os.ReadDir(m.Store.Home + "/terraform/images")
	require.NoError(t, err)
	require.Empty(t, records)
}
