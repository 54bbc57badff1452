package detect

import (
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// git is empty when the command fails. Without the file system monitor, these commands run no program that a repository names.
func (r *repository) git(args ...string) string {
	out, _ := exec.Command("git", append([]string{"-C", r.top, "-c", "core.fsmonitor=false"}, args...)...).Output()
	return string(out)
}

// untracked lists the files and directories that a clone will not have. A directory ends in a slash.
func (r *repository) untracked(flags ...string) []string {
	return strings.Split(r.git(append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, flags...)...), "\x00")
}

// noteUncommitted names what the image is made from and the clone would lack.
func (r *repository) noteUncommitted() {
	if r.git("rev-parse", "--verify", "--quiet", "HEAD") == "" {
		r.omit("The repository has no commit, so there is nothing to clone yet: commit its files before the apply.")
		return
	}
	untracked := r.untracked()
	for _, set := range r.Sets {
		if slices.Contains(untracked, set.Lockfile) {
			r.omit("%s is not committed, so the sandbox's clone will lack it: commit it before the apply.", set.Lockfile)
		}
	}
}

var scpLike = lexical.Pattern(`^(?:[^@/]+@)?([\w.-]+):[^/]`)

func (r *repository) gitServer() string {
	remote := strings.TrimSpace(r.git("remote", "get-url", "origin"))
	if match := scpLike().FindStringSubmatch(remote); match != nil {
		return "https://" + match[1]
	}
	switch parsed, err := url.Parse(remote); {
	case err != nil || parsed.Host == "":
		return ""
	case parsed.Scheme == "http" || parsed.Scheme == "https":
		return parsed.Scheme + "://" + parsed.Host
	default:
		return "https://" + parsed.Hostname()
	}
}
