package files

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// homes are a user's on the host, and a guest's.
type homes struct {
	t           *testing.T
	host, guest string
}

func newHomes(t *testing.T, script string) homes {
	h := homes{t, hostfile.Canonical(t.TempDir()), t.TempDir()}
	t.Setenv("HOME", h.host)
	h.sh(h.host, script)
	return h
}

func (h homes) sh(dir, script string) string {
	h.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(h.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (h homes) sync(names ...string) string {
	var copies []Copy
	for _, name := range names {
		tree, err := Collect(filepath.Join(h.host, name), NewGuard(nil))
		require.NoError(h.t, err)
		copies = append(copies, Copy{tree, "~/" + name})
	}
	warnings, err := Sync(h.t.Context(), func(ctx context.Context, args []string, stdin io.Reader) (string, error) {
		// The real sync would wait for all that this machine is writing.
		args[2] = "sync() { :; }\n" + args[2]
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "HOME="+h.guest), stdin, h.t.Output()
		out, err := cmd.Output()
		return string(out), err
	}, copies)
	require.NoError(h.t, err)
	return strings.Join(warnings, "\n")
}

func (h homes) inGuest() string {
	return h.sh(h.guest, `grep -r . --exclude-dir=.local . | sed 's/guest-[0-9a-f]*/guest/' | LC_ALL=C sort | paste -sd' '`)
}

func TestNothingThatTheGuestWroteIsLost(t *testing.T) {
	h := newHomes(t, `mkdir -p 's/a skill' && for f in same ours theirs both dropped 'a skill/-x' edited; do echo 1 >"s/$f"; done; echo 1 >image`)
	h.sh(h.guest, "echo 0 >image")
	assert.Contains(t, h.sync("s", "image"), `The guest had its own "~/image"`)
	assert.Empty(t, h.sync("s", "image"))

	h.sh(h.host, "cd s; echo 2 | tee ours >both; chmod +x same; rm -r dropped edited 'a skill'")
	h.sh(h.guest, "cd s; echo 3 | tee theirs both edited >own")
	warnings := h.sync("s", "image")
	assert.Regexp(t, `^The guest had its own "~/s/both".*\n"~/s/edited" is no longer copied[^\n]*$`, warnings)
	assert.Equal(t, "./image.guest:0 ./image:1 ./s/both.guest:3 ./s/both:2 ./s/edited:3 ./s/ours:2 ./s/own:3 ./s/same:1 ./s/theirs:3", h.inGuest())
	h.sh(h.guest, "test -x s/same && test ! -e 's/a skill'")

	// A new image may take the files, and leave the list of them.
	h.sh(h.guest, "rm -r s")
	assert.Empty(t, h.sync("s"))
	assert.Equal(t, "./image.guest:0 ./s/both:2 ./s/ours:2 ./s/same:1 ./s/theirs:1", h.inGuest())
}

func TestLinksAreFollowedAndCredentialsStay(t *testing.T) {
	h := newHomes(t, `mkdir -p dotfiles/skills/a .claude/projects/p .ssh .codex
		echo rules >dotfiles/CLAUDE.md; echo skill >dotfiles/skills/a/SKILL.md; echo hunter2 | tee token .ssh/any .claude/projects/p/chat .claude/history.jsonl >prod.tfvars
		echo '{"mcpServers": {}}' >.claude.json; printf 'env_key = "OPENAI_API_KEY"\n' >.codex/config.toml
		cd .claude; ln -s ../dotfiles/CLAUDE.md ../dotfiles/skills .; ln -s ../token notes; ln -s ../.ssh keys; ln -s ../prod.tfvars vars; ln -s nowhere broken; ln -s . loop; ln ../token hard
		echo '{"claudeAiOauth": {"accessToken": "hunter2"}}' >.credentials.json; echo '{"env": {"ANTHROPIC_AUTH_TOKEN": "hunter2"}}' >settings.json
		mkfifo pipe; printf '\377\376A\0=\0b\0' >skills/a/.env`)
	guard := NewGuard(map[string]string{h.host + "/token": "TOKEN"})
	tree, err := Collect(h.host+"/.claude", guard)
	require.NoError(t, err)
	assert.Equal(t, []file{{"CLAUDE.md", []byte("rules\n"), false}, {"skills/a/SKILL.md", []byte("skill\n"), false}}, tree.files)
	assert.Len(t, tree.LeftOut, 12)
	assert.Contains(t, tree.LeftOut, `"~/.claude/.credentials.json" stays on the host, because it holds credentials.`)

	for _, name := range []string{".claude/.credentials.json", ".claude/settings.json", ".claude.json", ".ssh", ".claude/keys"} {
		_, err := Collect(h.host+"/"+name, guard)
		assert.ErrorContains(t, err, "Hand a token over as an msb_secret", name)
	}
	_, err = Collect(h.host+"/.codex/config.toml", guard)
	assert.NoError(t, err)

	digest := func(script string) string {
		h.sh(h.host, script)
		tree, err := Collect(h.host+"/.claude", guard)
		require.NoError(t, err)
		return tree.Digest()
	}
	assert.Equal(t, tree.Digest(), digest("touch dotfiles/CLAUDE.md; echo more >>.claude/history.jsonl"))
	assert.NotEqual(t, tree.Digest(), digest("echo more >>dotfiles/CLAUDE.md"))
}
