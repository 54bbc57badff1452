package image_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestContentPlatformAndChecks(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	server := m.serveFiles(map[string]string{"file": ""})
	const image = `steps = [
		  { content = "a = \"$(id)\"\r\n", to = "~/.config/tool/settings" },
		  { content = "#!/bin/sh\necho hello\n", to = "/bin/hello", mode = "0755" },
		  { content = "", to = "empty" },
		  { run = "touch /own", platform = %q },
		  { copy = "missing", to = "/other", platform = %q },
		]
		checks = [%s]`
	m.image(image, runtime.GOARCH, other, "")
	m.Apply()
	layers := m.Store.Run(t, "image", "inspect", m.Output("reference"))

	// A run step would reach this server, because the tests' builder shares the host's network.
	address := "/dev/tcp/127.0.0.1/" + server.URL[len("https://127.0.0.1:"):]
	m.image(image, runtime.GOARCH, other, `"test $(id -un):$PWD = agent:/workspace; hello; touch by-check", "test ! -e by-check; if : <`+address+`; then exit 1; fi"`)
	require.Contains(t, m.Apply(), "checks[0] added")
	require.True(t, m.ran("check"))
	require.Equal(t, strings.Count(layers, "sha256:"), strings.Count(m.Store.Run(t, "image", "inspect", m.Output("reference")), "sha256:"), "a check adds no layer")
	require.Equal(t, "a = \"$(id)\"\nagent 644 12\nroot 755 21\nagent 644 0\nempty\n", m.inImage(`
		cat ~/.config/tool/settings; stat -c '%U %a %s' ~/.config/tool/settings /usr/bin/hello empty; ls; test -e /own -a ! -e /other`))

	m.image(image, runtime.GOARCH, other, `"true", "echo what it printed; test -e /marked-text"`)
	failure := m.failApply()
	testenv.RequireAll(t, failure, `checks[1]: the step "check" failed`, "exit code: 1 what it printed")
	require.NotRegexp(t, `the step "check".*marked-text`, failure, "its text may be sensitive")
}
