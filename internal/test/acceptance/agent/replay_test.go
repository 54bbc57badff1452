package agent_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// recordedTurn is OpenCode's last request in TestOpenCodeFinishesATask, which logs it.
const recordedTurn = "internal/test/acceptance/agent/testdata/turn.json"

// turn is a request less OpenCode's own prose: its system prompt and the descriptions of its tools.
type turn struct {
	Model string `json:"model"`
	Tools []struct {
		Name string `json:"name"`
	} `json:"tools"`
	Messages []json.RawMessage `json:"messages"`
}

func recordTurn(t *testing.T, body string) string {
	var last turn
	require.NoError(t, json.Unmarshal([]byte(body), &last))
	return last.encode(t)
}

// encode is one line, in which each message has the bytes that OpenCode sent.
func (r turn) encode(t *testing.T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode(r))
	return strings.TrimSpace(text.String())
}

// requests are those of the whole turn. Each repeats the one before, with a call and its result added.
func (r turn) requests(t *testing.T) (bodies []string) {
	for count := 1; count <= len(r.Messages); count += 2 {
		bodies = append(bodies, turn{r.Model, r.Tools, r.Messages[:count]}.encode(t))
	}
	return bodies
}

// replay posts each line of its input, and then does with git what the agent did. It first
// checks that git would trust msb without the shortcut.
const replay = testenv.TrustMsbAlone + `set -e
[[ $(</etc/ssl/certs/ca-certificates.crt) = *"$(<"$NODE_EXTRA_CA_CERTS")"* ]]
while read -r body; do
  curl -sS --fail-with-body -H "X-Api-Key: $ANTHROPIC_API_KEY" --data-raw "$body" "$ANTHROPIC_BASE_URL/messages"
done
git clone git@` + task.GitHost + `:app.git
cd app
sed -i s/Helo/Hello/ greeting
git commit --all --message 'Spell the greeting right'
git push
git fetch https://` + task.GitHost + `/app.git`

// This boot is also the one that goes through the stand-in for the newest msb.
func TestARecordedTurnArrives(t *testing.T) {
	withoutOpenCode := `resource "msb_image" "agent" {
  packages = ["curl", "git"]
  opencode = null
}`
	onTaskHost(t, map[string]string{"replay_override.tf": withoutOpenCode}, func(t *testing.T, w taskTrial) {
		step, began := stopwatch(t), time.Now()
		var recorded turn
		require.NoError(t, json.Unmarshal([]byte(repositoryFile(t, recordedTurn)), &recorded))
		sent := recorded.requests(t)
		if testenv.MsbVersions[0] == testenv.PinnedMsb {
			w.Env = append(w.Env, w.Store.As(t, msb.NewestKnown).Env()...)
		}

		step("one apply")
		w.Apply()

		step("the replay")
		cmd := w.Command(w.Output("shell"), "-c", replay)
		cmd.Stdin = strings.NewReader(strings.Join(sent, "\n") + "\n")
		assert.Equal(t, len(w.servers.Model.Steps), strings.Count(succeed(t, cmd), `"stop_reason":"tool_use"`), "the model took each step")
		require.Equal(t, sent, w.modelRequests(t))
		w.assertWholeHistory(t, sent[len(sent)-1])
		w.assertCommit(t)

		step("neither key is in the guest")
		assertNotInGuest(t, w.Store, "task", began, w.servers.Model.Key, w.servers.Repository.Token)
		step("done")
	})
}
