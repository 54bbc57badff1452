package tmux

import (
	"path"
	"slices"
	"strings"
)

// agent says how a coding agent goes on with its last conversation.
type agent struct {
	// resume follows the program's name.
	resume []string
	// With any of own, the user has chosen a conversation, or a mode that has none.
	own string
	// valued are the options whose value is a setting, as against a prompt.
	valued string
	// prompts are the options whose value is a prompt.
	prompts string
}

var agents = map[string]agent{
	"claude": {
		resume: []string{"--continue"}, own: "-c --continue -r --resume --session-id -p --print mcp config doctor",
		valued: "--model --fallback-model --permission-mode --add-dir --settings --mcp-config --agent --effort --append-system-prompt --system-prompt --allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools",
	},
	"codex": {
		resume: []string{"resume", "--last"}, own: "resume fork exec e review login mcp",
		valued: "-m --model -c --config -p --profile -s --sandbox -a --ask-for-approval -C --cd --add-dir --enable --disable",
	},
	"gemini": {
		resume: []string{"--resume", "latest"}, own: "-r --resume -p --prompt mcp extensions",
		valued: "-m --model --approval-mode --include-directories -e --extensions --allowed-tools", prompts: "-i --prompt-interactive",
	},
	"opencode": {
		resume: []string{"--continue"}, own: "-c --continue -s --session run serve web attach",
		valued: "-m --model --agent --port --hostname --log-level", prompts: "--prompt",
	},
}

func isOneOf(options, word string) bool {
	option, _, _ := strings.Cut(word, "=")
	return slices.Contains(strings.Fields(options), option)
}

// isResumable reports whether a session had an agent in a conversation when it was ended from outside.
func isResumable(s Session) bool {
	return s.State == Interrupted && len(s.Args) > 0 && resumed(s.Args) != nil
}

// resumed is args for the last conversation. It is nil for any other program than an agent, and where args choose for themselves.
func resumed(args []string) []string {
	a, known := agents[path.Base(args[0])]
	switch {
	case !known:
		return nil
	// The user's command goes on with the last conversation as it is.
	case slices.Contains(args[1:], a.resume[len(a.resume)-1]):
		return args
	case slices.ContainsFunc(args[1:], func(word string) bool { return isOneOf(a.own, word) }):
		return nil
	}
	return slices.Concat(args[:1], a.resume, args[1:])
}

// withoutPrompt keeps the options of an agent's command. Its first prompt would start the same work again.
func withoutPrompt(args []string) []string {
	a, kept := agents[path.Base(args[0])], slices.Clone(args[:1])
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		word := args[i]
		isValue := isOneOf(a.valued, args[i-1]) && !strings.Contains(args[i-1], "=")
		if isValue || slices.Contains(a.resume, word) || (strings.HasPrefix(word, "-") && !isOneOf(a.prompts, word)) {
			kept = append(kept, word)
		}
	}
	return kept
}
