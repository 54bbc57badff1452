package agent_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const bootID = "/proc/sys/kernel/random/boot_id"

type toggled struct {
	Example example
	// OpenCode is a directory with the program.
	OpenCode string
}

func TestOpenCodeOnTheHostFollowsTheToggle(t *testing.T) {
	testenv.OnlyInSoak(t, "OpenCode is slow on the emulated host")
	t.Parallel()
	testenv.OnVMHost(t, func() toggled {
		return toggled{buildExample(t, "guides/opencode", nil), installOpenCode(t)}
	}, func(t *testing.T, prepared toggled) {
		w, step := prepared.Example.open(t, "dev"), stopwatch(t)
		project := succeed(t, w.Command("sh", "-c", "cd ~/src/app && pwd -P"))
		host := strings.TrimSpace(testenv.ReadFile(t, bootID))
		// The sleep keeps the command's output open, as a server in the background does.
		// OpenCode would wait for a permission if cat read a file outside the project.
		model := httptest.NewServer(task.Model{Key: "key", Steps: []task.Step{
			task.Bash(`id -un >>file; [ "$(id -un)" != agent ] || { sleep 3600 & }; read -r boot <`+bootID+`; echo "$(id -un) $PWD $boot"`, ""),
		}})
		t.Cleanup(model.Close)

		step("on")
		w.Apply()
		step("OpenCode starts")
		agent := startOpenCode(t, prepared.OpenCode, project, "OPENCODE_CONFIG_CONTENT="+w.Output("opencode_config"),
			"ANTHROPIC_BASE_URL="+model.URL+"/v1", "ANTHROPIC_API_KEY=key")
		ranAs := func(user string) (boot string) {
			t.Helper()
			step("a turn")
			answer := agent.prompt("Where does your shell run?")
			require.Regexp(t, "^"+user+" "+regexp.QuoteMeta(project)+` \S{36}$`, answer)
			return strings.Fields(answer)[2]
		}
		first := ranAs("agent")
		require.NotEqual(t, host, first)

		step("off")
		w.Run("apply", "-auto-approve", "-var=enabled=false")
		require.Equal(t, host, ranAs("root"))

		step("on again")
		w.Apply()
		require.NotContains(t, []string{host, first}, ranAs("agent"))
		require.Equal(t, "agent\nroot\nagent\n", testenv.ReadFile(t, project+"/file"), "all three worked on the same checkout")
	})
}

// installOpenCode takes the program out of an image, with a home in which it has nothing to install.
func installOpenCode(t *testing.T) string {
	store, dir := testenv.NewMsb(t, testenv.MsbVersions[0]), testenv.Dir(t)
	reference := build(t, testenv.NewWorkspace(t, store), fmt.Sprintf("packages = [\"git\"]\nopencode = { version = %q }", openCodeVersion))
	testenv.WriteFiles(t, dir, map[string]string{
		"opencode":                           store.ReadFile(t, reference, "opt/msb/opencode/bin/opencode"),
		".config/opencode/node_modules/keep": "",
		".config/opencode/package-lock.json": `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`,
	})
	require.NoError(t, os.Chmod(filepath.Join(dir, "opencode"), 0o755))
	return dir
}

// conversation is one session of one `opencode serve`, which nothing restarts.
type conversation struct {
	t   *testing.T
	url string
}

func startOpenCode(t *testing.T, home, project string, env ...string) conversation {
	cmd := exec.Command(filepath.Join(home, "opencode"), "serve", "--hostname", "127.0.0.1")
	cmd.Dir, cmd.Stderr = project, os.Stderr
	cmd.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1"}, env...)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })

	c := conversation{t: t}
	for lines := bufio.NewScanner(output); c.url == ""; {
		require.True(t, lines.Scan(), "OpenCode did not start")
		c.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
	}
	c.url += "/session/" + c.post("/session", `{"title": "The toggle"}`).ID
	return c
}

type reply struct {
	ID    string
	Parts []struct{ Text string }
}

func (c conversation) post(path, body string) (answer reply) {
	c.t.Helper()
	response, err := (&http.Client{Timeout: 15 * time.Minute}).Post(c.url+path, "application/json", strings.NewReader(body))
	require.NoError(c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	require.Equal(c.t, http.StatusOK, response.StatusCode, string(data))
	require.NoError(c.t, json.Unmarshal(data, &answer), string(data))
	return answer
}

// prompt waits for the turn to end, and returns the model's last words.
func (c conversation) prompt(text string) string {
	c.t.Helper()
	var said string
	for _, part := range c.post("/message", fmt.Sprintf(
		`{"model": {"providerID": "anthropic", "modelID": %q}, "parts": [{"type": "text", "text": %q}]}`, task.ModelName, text)).Parts {
		said += part.Text
	}
	return strings.TrimSpace(said)
}
