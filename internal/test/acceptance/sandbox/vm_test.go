package sandbox_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// built is a store with an image in it, and the module that built the image.
type built struct {
	Store     testenv.Msb
	Image     string
	ModuleDir string
}

func buildImage(t *testing.T, version, arguments string) built {
	return buildImageIn(t, testenv.NewMsb(t, version), arguments)
}

func buildImageIn(t *testing.T, store testenv.Msb, arguments string) built {
	m := newModule(t, store.Bootless(t))
	m.Env = append(m.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
	m.Write("image.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name = "agent"
  base = %q
  %s
}
output "image" { value = msb_image.agent.reference }
`, testenv.Base(t), arguments))
	m.Apply()
	return built{store, m.Output("image"), m.Dir}
}

const withCurlAndGit = `packages = ["ca-certificates", "curl", "git"]`

// onEachVMHost runs body for each msb version, on a host of its own. That takes minutes a version,
// so only the long run has all of them.
func onEachVMHost(t *testing.T, quick string, body func(*vmModule)) {
	onEachVMHostWith(t, quick, withCurlAndGit, body)
}

func onEachVMHostWith(t *testing.T, quick, imageArguments string, body func(*vmModule)) {
	t.Parallel()
	for _, version := range testenv.MsbVersions {
		if version != quick && !testenv.Soak() {
			continue
		}
		t.Run("msb-"+version, func(t *testing.T) {
			t.Parallel()
			onVMHost(t, version, imageArguments, body)
		})
	}
}

func onVMHost(t *testing.T, version, imageArguments string, body func(*vmModule)) {
	testenv.OnVMHost(t, func() built { return buildImage(t, version, imageArguments) }, func(t *testing.T, image built) { body(newVMModule(t, image, version)) })
}

func newVMModule(t *testing.T, image built, version string) *vmModule {
	outside, err := internet.Start()
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	m := &vmModule{module: newModule(t, image.Store), built: image, version: version, internet: outside, began: time.Now()}
	// Collecting garbage takes seconds under emulation.
	m.Env = append(m.Env, "GOGC=800")
	m.Write("ca.pem", m.internet.CA)
	// On this machine's own KVM, nothing else would end the VMs of a failed test.
	t.Cleanup(func() {
		for _, name := range m.listed("ls") {
			m.Store.Run(t, "rm", "--force", name)
		}
	})
	return m
}

// vmModule is a module on a VM host. Its sandbox is msb_sandbox.dev.
type vmModule struct {
	*module
	built
	version  string
	internet *internet.Internet
	began    time.Time
}

// step names the next part of a scenario. The parts share their VM, since a boot takes long.
func (m *vmModule) step(what string) {
	m.t.Helper()
	m.t.Logf("%4.0fs %s", time.Since(m.began).Seconds(), what)
}

func (m *vmModule) dev() attributes { return m.state("msb_sandbox.dev") }

func (m *vmModule) requireActive() {
	m.t.Helper()
	dev := m.dev()
	require.True(m.t, dev.Active, dev.Problem)
	require.Equal(m.t, "running", dev.Status)
	require.NotEmpty(m.t, dev.AppliedRevision)
	require.Equal(m.t, dev.DesiredRevision, dev.AppliedRevision)
}

// guest runs a script through the sandbox's shell. It must succeed.
func (m *vmModule) guest(script string) string {
	m.t.Helper()
	result := m.shell(m.dev().Shell, m.Dir, testenv.TrustMsbAlone+script)
	require.Zero(m.t, result.Status, result.Text())
	return strings.TrimSpace(result.Stdout)
}

const printBootID = "cat /proc/sys/kernel/random/boot_id"

// vm is what msb itself says of the sandbox.
func (m *vmModule) vm() (report struct {
	Status    string
	CreatedAt string `json:"created_at"`
},
) {
	m.t.Helper()
	require.NoError(m.t, json.Unmarshal([]byte(m.Store.Run(m.t, "inspect", "dev", "--format", "json")), &report))
	return report
}

// verdicts maps HOST:PORT to whether the guest should get through.
type verdicts map[string]bool

// askEgressAllows adds an output with the function's answers, for the next apply.
func (m *vmModule) askEgressAllows(cases verdicts) {
	text := "output \"verdicts\" {\n  value = {\n"
	for target := range cases {
		host, port, err := net.SplitHostPort(target)
		require.NoError(m.t, err)
		text += fmt.Sprintf("    %q = provider::msb::egress_allows(msb_sandbox.dev.effective_policy, %q, %s)\n", target, host, port)
	}
	m.Write("verdicts.tf", text+"  }\n}\n")
}

// assertVerdicts compares the table with egress_allows, and with what really reaches the servers.
func (m *vmModule) assertVerdicts(cases verdicts) {
	m.t.Helper()
	var predicted verdicts
	require.NoError(m.t, json.Unmarshal(m.stateFile().Outputs["verdicts"].Value, &predicted))
	assert.Equal(m.t, cases, predicted, "egress_allows")
	assert.Equal(m.t, cases, m.reach(cases, m.guest), "the guest")
}

func (m *vmModule) reach(cases verdicts, run func(script string) string) verdicts {
	m.t.Helper()
	round := "/" + rand.Text() + "/"
	script := "curl --silent --insecure --max-time 60"
	for target := range cases {
		scheme := "http"
		if strings.HasSuffix(target, "443") {
			scheme = "https"
		}
		script += " " + scheme + "://" + target + round + target
	}
	require.Contains(m.t, run("curl --version && { "+script+"; true; }"), "libcurl")
	reached := verdicts{}
	for target := range cases {
		_, reached[target] = m.internet.Saw(round + target)
	}
	return reached
}
