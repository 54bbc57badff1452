package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/credential"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// largestCredential is more than any well-known file of credentials holds.
const largestCredential = 1 << 20

// Guard knows which of this machine's files a guest must not be given.
type Guard struct {
	secrets map[hostfile.ID]string
	places  []string
}

// NewGuard takes the name of each secret, by the file that it is read from.
func NewGuard(secretFiles map[string]string) Guard {
	g := Guard{secrets: map[hostfile.ID]string{}}
	for file, name := range secretFiles {
		if id, found := hostfile.Identify(file); found {
			g.secrets[id] = name
		}
	}
	for _, name := range append([]string{".claude.json"}, credential.InHome...) {
		// These are settings more often than not, so their content decides.
		if slices.Contains([]string{".npmrc", ".terraformrc", ".tofurc"}, name) {
			continue
		}
		if path, err := hostfile.Absolute("", "~/"+name); err == nil {
			g.places = append(g.places, path, hostfile.Canonical(path))
		}
	}
	return g
}

// Withholds says why a regular file must stay on the host, and is empty if it need not.
func (g Guard) Withholds(path string) string {
	real := hostfile.Canonical(path)
	if id, _ := hostfile.Identify(real); g.secrets[id] != "" {
		return "it is the file of a secret"
	}
	if why := g.withholdsPlace(path, real); why != "" {
		return why
	}
	if name := filepath.Base(real); strings.Contains(name, ".tfstate") || strings.Contains(name, ".tfvars") {
		return "it is Terraform's, and may hold credentials"
	}
	content, _ := hostfile.ReadAtMost(real, largestCredential) // The copy reports a file that cannot be read.
	if credential.IsKey(content) || credential.KindOf("/", path).HeldIn(content) || credential.KindOf("/", real).HeldIn(content) {
		return holdsCredentials
	}
	return ""
}

const holdsCredentials = "it holds credentials"

func (g Guard) withholdsPlace(names ...string) string {
	for _, name := range names {
		if slices.ContainsFunc(g.places, func(place string) bool { return lexical.Within(name, place) }) {
			return holdsCredentials
		}
	}
	return ""
}

var (
	// agentSettings can hold the token of a model or of an MCP server.
	agentSettings = lexical.Pattern(`(?i)^(settings(\.local)?\.json|config\.(toml|json)|mcp\.json|mcp-oauth-tokens.*|google_accounts\.json)$`)
	// Codex names a variable under these keys.
	namesVariable = lexical.Pattern(`(?m)^\s*env_key\s*=.*$`)
	// agentState is what an agent keeps for itself beside its settings. It has the user's conversations and
	// this machine's paths, and changes all the time.
	agentState = lexical.Pattern(`/(\.claude/(history\.jsonl|projects|todos|tasks|plans|sessions|session-env|shell-snapshots|file-history|paste-cache|statsig|stats-cache\.json|telemetry|debug|ide|backups|cache|local|downloads|plugins)` +
		`|\.codex/(history\.jsonl|sessions|archived_sessions|shell_snapshots|log|\.?tmp|cache|models_cache\.json|version\.json|[^/]*\.sqlite[^/]*)` +
		`|\.gemini/(tmp|history|installation_id|state\.json|projects\.json|trustedFolders\.json))$`)
)

func settingsHoldCredentials(path string, content []byte) bool {
	return agentSettings().MatchString(filepath.Base(path)) && (credential.Settings.HeldIn(namesVariable().ReplaceAll(content, nil)) || strict.HoldsToken(string(content)))
}
