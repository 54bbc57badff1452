package gitindex

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const oneCommit = `mkdir -p a/b c "$long" && touch .env a/.env a/b/.env c/.env "$long/.env" é && git add . && git commit -qm one && touch a/b/.env.local untracked`

func checkout(t testing.TB, script string) string {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "long=a/"+strings.Repeat("x", 200), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.test")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

func read(path string) []byte {
	data, _ := os.ReadFile(path)
	return data
}

func TestEachFormOfIndex(t *testing.T) {
	const all = ".env a/.env a/b/.env c/.env é"
	for script, want := range map[string]string{
		"git init -q; " + oneCommit:                                                                                                                 all,
		"git init -q; " + oneCommit + "; git add -N untracked":                                                                                      all + " untracked",
		"git init -q; " + oneCommit + "; git update-index --index-version 4":                                                                        all,
		"git init -q --object-format=sha256; " + oneCommit:                                                                                          all,
		"git init -q; " + oneCommit + "; git rm -q --cached a/.env":                                                                                 ".env a/b/.env c/.env é",
		"git init -q; " + oneCommit + "; git sparse-checkout set --sparse-index c":                                                                  ".env c/.env é",
		"git init -q; " + oneCommit + "; git update-index --split-index":                                                                            "",
		"git init -q; " + oneCommit + "; truncate -s 200 .git/index":                                                                                "",
		"git init -q; " + oneCommit + "; git init -q c; touch c/other; git -C c add other":                                                          ".env a/.env a/b/.env é",
		"git init -q --separate-git-dir=elsewhere; echo elsewhere >.gitignore; " + oneCommit:                                                        all,
		"git init -q c; cd c; touch .env; git add .; git commit -qm x; git worktree add -q ../a":                                                    "a/.env c/.env",
		"git init -q; git init -q s; touch s/.env; git -C s add .; git -C s commit -qm x; git -c protocol.file.allow=always submodule -q add ./s c": "c/.env",
		"touch .env": "",
	} {
		dir := checkout(t, script)
		var files, got []string
		for name := range strings.FieldsSeq(all + " untracked a/b/.env.local") {
			files = append(files, filepath.Join(dir, name))
		}
		tracked := Tracked(read, files)
		for _, file := range files {
			if tracked[file] {
				got = append(got, file[len(dir)+1:])
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), script)
	}
}

func FuzzIndex(f *testing.F) {
	for _, version := range []string{"2", "4"} {
		index := read(checkout(f, "git init -q; "+oneCommit+"; git update-index --index-version "+version) + "/.git/index")
		for end := 0; end <= len(index); end += 13 {
			f.Add(index[:end])
		}
	}
	f.Fuzz(func(t *testing.T, index []byte) {
		require.Subset(t, []string{".env"}, find(index, 20, map[string]bool{".env": true}))
	})
}
