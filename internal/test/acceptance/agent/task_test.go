package agent_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// taskTrial is examples/agent-task on the VM host, with the servers that it names.
type taskTrial struct {
	*testenv.Workspace
	servers task.Task
	outside *internet.Internet
}

// onTaskHost gives body the example, not yet applied. files are added to its module.
func onTaskHost(t *testing.T, files map[string]string, body func(*testing.T, taskTrial)) {
	t.Parallel()
	testenv.OnVMHost(t, func() example {
		// Terraform reads the file before there is a server.
		files["ca.pem"] = testenv.ReadFile(t, testenv.Certificates(t)+"/ca.pem")
		return buildExample(t, "agent-task", files)
	}, func(t *testing.T, built example) {
		w := built.open(t, "task")
		outside, err := internet.Start()
		require.NoError(t, err)
		t.Cleanup(outside.Close)
		servers, err := task.Serve(outside, testenv.Dir(t))
		require.NoError(t, err)
		w.Write("ca.pem", outside.CA)
		w.Env = append(w.Env, servers.Env()...)
		body(t, taskTrial{w, servers, outside})
	})
}

func TestOpenCodeFinishesATask(t *testing.T) {
	testenv.OnlyInSoak(t, "a whole turn takes minutes. TestARecordedTurnArrives replays it")
	onTaskHost(t, map[string]string{}, func(t *testing.T, w taskTrial) {
		step, began := stopwatch(t), time.Now()
		require.Less(t, linesOfCode(t, w.Dir), 30)

		step("one apply")
		require.Contains(t, w.Apply(), "4 added, 0 changed, 0 destroyed")
		shell := w.Output("shell")

		step("the agent's turn")
		agent := w.Command(shell, "-c", testenv.TrustMsbAlone+task.Command)
		agent.Stdout, agent.Stderr = t.Output(), t.Output()
		require.NoError(t, agent.Run())

		step("what arrived")
		bodies := w.modelRequests(t)
		require.NotEmpty(t, bodies)
		last := bodies[len(bodies)-1]
		t.Log("for " + recordedTurn + ":\n" + recordTurn(t, last))
		w.assertWholeHistory(t, last)
		w.assertCommit(t)
		assert.Equal(t, "Hello, world", succeed(t, w.Command(shell, "-c", task.ReadServer)), "the server outlives the agent")

		step("neither key is in the guest")
		assertNotInGuest(t, w.Store, "task", began, w.servers.Model.Key, w.servers.Repository.Token)
		step("done")
	})
}

// linesOfCode counts those of a whole module that are neither blank nor a comment.
func linesOfCode(t *testing.T, dir string) (lines int) {
	files, err := filepath.Glob(filepath.Join(dir, "*.tf"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		lines += len(regexp.MustCompile(`(?m)^ *[^#\s]`).FindAllString(testenv.ReadFile(t, file), -1))
	}
	return lines
}

// modelRequests gives their bodies. Each must have had the real key, and no body may hold one.
func (w taskTrial) modelRequests(t *testing.T) (bodies []string) {
	for _, request := range w.outside.Requests() {
		assert.Contains(t, []string{task.ModelHost, task.GitHost}, request.Host)
		assert.NotContains(t, request.Body, w.servers.Model.Key)
		assert.NotContains(t, request.Body, w.servers.Repository.Token)
		if request.Host == task.ModelHost {
			assert.Equal(t, w.servers.Model.Key, request.Header.Get("X-Api-Key"))
			bodies = append(bodies, request.Body)
		}
	}
	return bodies
}

// assertWholeHistory looks for every step, and for the bytes that msb would cut a request for.
func (w taskTrial) assertWholeHistory(t *testing.T, body string) {
	var history task.Conversation
	require.NoError(t, json.Unmarshal([]byte(body), &history))
	require.Len(t, history.Results(), len(w.servers.Model.Steps))
	testenv.RequireAll(t, body, `\u001b[32mPASS\u001b[0m https://ci.test/badge/100%25\n`,
		`ANTHROPIC_API_KEY=$MSB_ANTHROPIC_API_KEY\n`, `GIT_TOKEN=$MSB_GIT_TOKEN\n`)
}

func (w taskTrial) assertCommit(t *testing.T) {
	commit, err := w.servers.Repository.Git("show", "--format=%an <%ae>%n%cn <%ce>%n%s", "main")
	require.NoError(t, err)
	testenv.RequireAll(t, commit, strings.Repeat("Coding Agent <agent@example.test>\n", 2)+"Spell the greeting right\n", "\n-Helo, world\n+Hello, world\n")
}
