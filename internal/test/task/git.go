package task

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
)

// Repository is a bare git repository, which it serves over HTTP to those who have the token.
type Repository struct {
	Dir, Token string
}

// create gives the repository one commit on main, whose files are all executable.
func (r Repository) create(files map[string]string) error {
	tree, err := os.MkdirTemp("", "tree")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tree)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(tree, name), []byte(content), 0o755); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch=main"},
		{"--work-tree", tree, "add", "--all"},
		{"--work-tree", tree, "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--message=Add a greeting"},
	} {
		if _, err := r.Git(args...); err != nil {
			return err
		}
	}
	return nil
}

// Git runs git in the repository, with none of this machine's settings.
func (r Repository) Git(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + r.Dir}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %v: %w: %s", args, err, output)
	}
	return string(output), nil
}

func (r Repository) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// Like GitHub, it takes any user's name.
	if _, password, _ := request.BasicAuth(); password != r.Token {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "invalid token", http.StatusUnauthorized)
		return
	}
	backend := cgi.Handler{Path: "/usr/bin/env", Args: []string{"git", "http-backend"}, Env: []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent",
	}}
	backend.ServeHTTP(w, request)
}
