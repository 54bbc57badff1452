package clone

import (
	"cmp"
	"context"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// author is the name and the address that the repository commits with, where they are its own, as through an
// includeIf. The user's usual ones reach the guest as its system settings.
func (r *repository) author(ctx context.Context, configured spec.GitIdentity) spec.GitIdentity {
	own := func(key, given string) string {
		here, _ := r.ask(ctx, "config", "--get", key)
		usual, _ := r.ask(ctx, "--git-dir=/dev/null", "config", "--get", key)
		if given != "" || here == usual || strings.ContainsAny(here, "\r\n") {
			return ""
		}
		return here
	}
	return spec.GitIdentity{Name: own("user.name", configured.Name), Email: own("user.email", configured.Email)}
}

// addUpstream gives the clone's branch the upstream that it has on the host, if the guest gets that remote.
func (r *repository) addUpstream(ctx context.Context, to *parcel, at start, remotes []remote) {
	name, merge, _ := strings.Cut(at.name, "/")
	if at.branch == "" {
		return
	} else if at.name == at.branch {
		name, _ = r.ask(ctx, "config", "--get", "branch."+at.branch+".remote")
		merge, _ = r.ask(ctx, "config", "--get", "branch."+at.branch+".merge")
		merge = strings.TrimPrefix(merge, "refs/heads/")
	}
	if spec.CheckRef(merge) != nil || !slices.ContainsFunc(remotes, func(known remote) bool { return known.name == name }) {
		return
	}
	to.header = append(to.header, "upstream "+name+" refs/heads/"+merge)
	tracking := "refs/remotes/" + name + "/" + merge
	if id, _ := r.ask(ctx, "rev-parse", "--verify", "--quiet", tracking+"^{commit}"); id != "" {
		to.add(tracking, id)
	}
}

// remote is one address of a remote. kind is url or pushurl.
type remote struct{ kind, name, address string }

// remotes are those that the guest could reach.
func (r *repository) remotes(ctx context.Context) ([]remote, error) {
	out, err := r.ask(ctx, "config", "--local", "--null", "--get-regexp", `^remote\..*\.(push)?url$`)
	var remotes []remote
	for entry := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		key, written, _ := strings.Cut(strings.TrimPrefix(entry, "remote."), "\n")
		dot := max(strings.LastIndex(key, "."), 0)
		if name := key[:dot]; remoteName().MatchString(name) && name != "host" {
			if address := r.reachable(ctx, written); address != "" {
				remotes = append(remotes, remote{key[dot+1:], name, address})
			}
		}
	}
	return remotes, err
}

// reachable spells an address so that it needs none of the user's settings. HTTPS comes first, because SSH does not leave a guest.
func (r *repository) reachable(ctx context.Context, written string) string {
	expanded, _ := r.ask(ctx, "ls-remote", "--get-url", "--", written)
	for _, address := range []string{withoutLogin(expanded), withoutLogin(written)} {
		if strings.HasPrefix(address, "http") && strings.Contains(address, "://") {
			return address
		}
	}
	return withoutAlias(ctx, withoutLogin(expanded))
}

// sshAlias finds a host that only ~/.ssh/config can know, such as work or github.com-work.
var sshAlias = lexical.Pattern(`^(ssh://)?(\w[\w.-]*@)?(\w[\w-]*|\w[\w.-]*\.[A-Za-z]+[-_][\w-]+)([:/].*)$`)

func withoutAlias(ctx context.Context, address string) string {
	parts := sshAlias().FindStringSubmatch(address)
	if parts == nil || strings.HasPrefix(parts[4], "://") {
		return address
	}
	// With -G, ssh prints its settings and connects to nothing.
	out, _ := exec.CommandContext(ctx, "ssh", "-G", "--", parts[3]).Output() // Without ssh the address stays as it is.
	for line := range strings.Lines(string(out)) {
		if name, found := strings.CutPrefix(strings.TrimSpace(line), "hostname "); found && remoteName().MatchString(name) && name != parts[3] {
			return parts[1] + cmp.Or(parts[2], "git@") + strings.TrimPrefix(name, "ssh.") + parts[4]
		}
	}
	return address
}

var (
	remoteName = lexical.Pattern(`^\w[\w.-]*$`)
	scpAddress = lexical.Pattern(`^(\w[\w.-]*@)?\w[\w.-]*:[\w./~+%-]+$`)
)

// withoutLogin is empty for a path on the host, for a helper's address, and where a token would remain.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	switch {
	case !strings.Contains(address, "://") && scpAddress().MatchString(address):
	case err != nil || parsed.Host == "" || !slices.Contains([]string{"https", "http", "ssh", "git"}, parsed.Scheme):
		return ""
	// A password with a slash in it reads as a host and a path.
	case strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@"):
		return ""
	default:
		bare := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}
		if parsed.Scheme == "ssh" && parsed.User != nil {
			bare.User = url.User(parsed.User.Username())
		}
		address = bare.String()
	}
	if strict.HoldsToken(address) {
		return ""
	}
	return address
}
