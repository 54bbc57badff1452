package task

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Step is one call of an agent's tool.
type Step struct {
	Tool  string
	Input Input
	// Expect must be in the tool's result for the script to go on.
	Expect string
}

// Input holds the arguments of OpenCode's tools bash, read and edit.
type Input struct {
	Command   string `json:"command,omitempty"`
	Timeout   int    `json:"timeout,omitempty"`
	FilePath  string `json:"filePath,omitempty"`
	OldString string `json:"oldString,omitempty"`
	NewString string `json:"newString,omitempty"`
}

// Bash is a step that runs a command, with a time limit that suits an emulated machine.
func Bash(command, expect string) Step {
	return Step{"bash", Input{Command: command, Timeout: 600_000}, expect}
}

// Model speaks Anthropic's streaming Messages API. It answers every prompt by taking its steps in
// order, and then says the last one's result. It keeps no state: the agent resends its history.
type Model struct {
	Key   string
	Steps []Step
}

// Conversation is the body of a request to the model.
type Conversation struct {
	Model    string
	Tools    []struct{ Name string }
	Messages []struct {
		Role    string
		Content []struct{ Type, Content string }
	}
}

// Results gives what the tools have returned since the last prompt.
func (c Conversation) Results() []string {
	var results []string
	for _, message := range c.Messages {
		for _, block := range message.Content {
			if block.Type == "tool_result" {
				results = append(results, block.Content)
			} else if message.Role == "user" {
				results = nil
			}
		}
	}
	return results
}

func (m Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked Conversation
	if r.Header.Get("X-Api-Key") != m.Key {
		refuse(w, http.StatusUnauthorized, "authentication_error", "invalid x-api-key")
	} else if r.Method != http.MethodPost || r.URL.Path != "/v1/messages" {
		refuse(w, http.StatusNotFound, "not_found_error", "only POST /v1/messages is served")
	} else if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request_error", err.Error())
	} else {
		m.answer(stream{w, asked})
	}
}

func (m Model) answer(s stream) {
	results := s.asked.Results()
	done := len(results)
	switch {
	// OpenCode also asks for a title, and offers no tools then.
	case len(s.asked.Tools) == 0:
		s.say("A scripted task")
	case done > len(m.Steps):
		s.say("There are more results than steps.")
	case done > 0 && !strings.Contains(results[done-1], m.Steps[done-1].Expect):
		s.say(fmt.Sprintf("Step %d failed: its result lacks %q.", done, m.Steps[done-1].Expect))
	case done == len(m.Steps):
		s.say(results[done-1])
	default:
		s.call(m.Steps[done])
	}
}

func refuse(w http.ResponseWriter, status int, kind, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":%s,"message":%s}}`, encode(kind), encode(message))
}

// stream writes one message of one block, as server-sent events.
type stream struct {
	w     http.ResponseWriter
	asked Conversation
}

func (s stream) say(text string) {
	s.message("end_turn", `{"type":"text","text":""}`, `{"type":"text_delta","text":%s}`, text)
}

func (s stream) call(step Step) {
	block := fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%s,"input":{}}`, len(s.asked.Messages), encode(step.Tool))
	s.message("tool_use", block, `{"type":"input_json_delta","partial_json":%s}`, encode(step.Input))
}

func (s stream) message(stopReason, block, delta, content string) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	s.event("message_start", `,"message":{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[],"usage":{"input_tokens":1,"output_tokens":0}}`,
		len(s.asked.Messages), encode(s.asked.Model))
	s.event("content_block_start", `,"index":0,"content_block":%s`, block)
	for part := range slices.Chunk([]rune(content), 100) {
		s.event("content_block_delta", `,"index":0,"delta":`+delta, encode(string(part)))
	}
	s.event("content_block_stop", `,"index":0`)
	s.event("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":1}`, stopReason)
	s.event("message_stop", "")
}

func (s stream) event(kind, fields string, args ...any) {
	fmt.Fprintf(s.w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(fields, args...))
	_ = http.NewResponseController(s.w).Flush()
}

func encode[T string | Input](value T) string {
	// Neither type can fail to encode.
	text, _ := json.Marshal(value)
	return string(text)
}
