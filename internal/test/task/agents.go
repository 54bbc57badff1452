package task

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// What a scripted API is asked, and what it answers.
const (
	// Errand has it call the agent's shell with ErrandCommand, and say ErrandDone once it has the result.
	Errand        = "Run the errand"
	ErrandCommand = "env >errand.txt; echo RESULT-$((6 * 7))"
	ErrandDone    = "The errand is done"
	// Greeting is its answer to any other prompt.
	Greeting = "Greetings from the script"

	errandResult = "RESULT-42"
)

// Agent is a built-in coding agent, with a stand-in for its API.
type Agent struct {
	Name, Version, Service, Host, KeyVariable string
	// Batch runs it with no terminal, on the prompt that follows.
	Batch string
	// Interactive starts it in a terminal, with the prompt that follows.
	Interactive string

	keyHeader, keyPrefix string
	// answer says text, or with none calls the shell.
	answer func(w http.ResponseWriter, r *http.Request, text string)
}

// Agents are at the versions that the tests run.
var Agents = []Agent{
	{
		Name: "claude", Version: "2.1.358", Service: "anthropic", Host: "api.anthropic.com", KeyVariable: "ANTHROPIC_API_KEY",
		Batch: "claude --dangerously-skip-permissions --print", Interactive: "claude", keyHeader: "X-Api-Key", answer: messages,
	},
	{
		Name: "codex", Version: "0.177.3", Service: "openai", Host: "api.openai.com", KeyVariable: "OPENAI_API_KEY",
		Batch: "codex exec", Interactive: "codex", keyHeader: "Authorization", keyPrefix: "Bearer ", answer: responses,
	},
	{
		Name: "gemini", Version: "0.72.0", Service: "gemini", Host: "generativelanguage.googleapis.com", KeyVariable: "GEMINI_API_KEY",
		Batch: "gemini --yolo --prompt", Interactive: "gemini --prompt-interactive", keyHeader: "X-Goog-Api-Key", answer: generateContent,
	},
}

// API refuses a request that lacks key. It keeps no state: an agent resends its history.
func (a Agent) API(key string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch history := string(body); {
		case r.Header.Get(a.keyHeader) != a.keyPrefix+key:
			refuse(w, http.StatusUnauthorized, "authentication_error", "invalid key")
		case r.Method != http.MethodPost:
			refuse(w, http.StatusNotFound, "not_found_error", "only POST is served")
		case strings.Contains(history, errandResult):
			a.answer(w, r, ErrandDone)
		case strings.Contains(history, Errand):
			a.answer(w, r, "")
		default:
			a.answer(w, r, Greeting)
		}
	})
}

// messages is Anthropic's API.
func messages(w http.ResponseWriter, _ *http.Request, text string) {
	s := stream{w, Conversation{Model: ModelName}}
	if text == "" {
		s.call(Step{Tool: "Bash", Input: Input{Command: ErrandCommand}})
	} else {
		s.say(text)
	}
}

// responses is OpenAI's API. Codex offers one tool, which runs JavaScript that calls the others.
func responses(w http.ResponseWriter, _ *http.Request, text string) {
	item := fmt.Sprintf(`{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%s}]}`, encode(text))
	if text == "" {
		program := "// @exec: {\"yield_time_ms\": 600000}\ntext(await tools.exec_command({cmd: " + encode(ErrandCommand) + ", yield_time_ms: 30000}))"
		item = fmt.Sprintf(`{"type":"custom_tool_call","id":"ctc_1","call_id":"call_1","name":"exec","input":%s}`, encode(program))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	s := stream{w: w}
	s.event("response.created", `,"response":{"id":"resp_1"}`)
	s.event("response.output_item.done", `,"item":%s`, item)
	s.event("response.completed", `,"response":{"id":"resp_1"}`)
}

// generateContent is Google's API. Gemini CLI first asks, with no stream, how hard the prompt is.
func generateContent(w http.ResponseWriter, r *http.Request, text string) {
	const candidate = `{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`
	if !strings.HasSuffix(r.URL.Path, ":streamGenerateContent") {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, candidate, `{"text":`+encode(`{"complexity_reasoning":"scripted","complexity_score":1}`)+`}`)
		return
	}
	part := `{"text":` + encode(text) + `}`
	if text == "" {
		part = `{"functionCall":{"name":"run_shell_command","args":{"command":` + encode(ErrandCommand) + `}}}`
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: "+candidate+"\n\n", part)
}
