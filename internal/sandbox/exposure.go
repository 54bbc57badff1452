package sandbox

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// The well-known places, as paths in the home directory and as variables that name others.
var (
	credentialPaths = []string{
		".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli",
		".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/containers/auth.json", ".vault-token",
		".terraformrc", ".tofurc", ".terraform.d/credentials.tfrc.json", ".npmrc", ".pypirc", ".cargo/credentials.toml",
		".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json",
		".password-store", ".local/share/keyrings", "Library/Keychains",
	}
	credentialVariables = []string{"AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "DOCKER_CONFIG", "GNUPGHOME"}
	startUpPaths        = []string{
		".profile", ".bash_profile", ".bashrc", ".zshenv", ".zprofile", ".zshrc", ".config/fish", ".gitconfig", ".config/git",
		".config/systemd/user", ".config/autostart", "Library/LaunchAgents",
	}
	pluginPaths     = []string{".terraform.d/plugins", ".terraform.d/plugin-cache", ".local/share/terraform/plugins", ".terraformrc", ".tofurc"}
	pluginVariables = []string{"TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "TF_CLI_CONFIG_FILE"}
)

// Exposure is what one mount opens to the guest, beside the files that it was meant for.
type Exposure struct {
	Host  string
	Risks []string
}

// Exposures are those of the mounts that spec adds, or makes writable.
func (m *Manager) Exposures(ctx context.Context, spec Spec) []Exposure {
	var before []msb.Mount
	if stored, _ := m.load(spec.Name); stored != nil {
		before = stored.Spec.Mounts
	}
	program, _, _ := m.msb.Check(ctx) // The plan reports a missing msb itself.
	var exposures []Exposure
	for _, mount := range spec.Mounts {
		had := func(old msb.Mount) bool { return old.Host == mount.Host && (mount.ReadOnly || !old.ReadOnly) }
		if mount.Host == "" || slices.ContainsFunc(before, had) {
			continue
		}
		if risks := (view{mount, spec.Mounts}).risks(program); len(risks) > 0 {
			exposures = append(exposures, Exposure{Host: hostfile.Abbreviate(mount.Host), Risks: risks})
		}
	}
	return exposures
}

// view is a mount among those that may cover parts of it.
type view struct {
	msb.Mount
	all []msb.Mount
}

func (v view) risks(msbProgram string) (risks []string) {
	add := func(places []string, format string) {
		for i, place := range places {
			places[i] = hostfile.Abbreviate(place)
		}
		if places = slices.Compact(slices.Sorted(slices.Values(places))); len(places) > 0 {
			risks = append(risks, fmt.Sprintf(format, strings.Join(places, ", ")))
		}
	}
	root, _ := os.Getwd()
	if root = canonical(root); v.shows(root) || (filepath.Dir(v.Host) == root && strings.Contains(filepath.Base(v.Host), ".tf")) {
		risk := "The guest can read the root module %s, with what terraform.tfvars and the state hold."
		if !v.ReadOnly {
			risk += " It can also rewrite the configuration, and so its own policy and what the next plan runs on the host."
		}
		add([]string{root}, risk+" Keep the configuration outside the mount.")
	}
	add(matching(existing(places(credentialPaths, credentialVariables)), v.reveals), "The guest can read the credentials in %s. Mount a narrower path, and hand over a token as an msb_secret.")
	if v.ReadOnly {
		return risks
	}
	const fix = " Set read_only = true, or mount a narrower path."
	provider, _ := os.Executable()
	plugins := append(places(pluginPaths, pluginVariables), provider, filepath.Join(root, ".terraform"))
	add(matching(filepath.SplitList(os.Getenv("PATH")), v.addsPrograms), "The guest can put programs on the host's PATH, in %s."+fix)
	add(matching([]string{msbProgram}, v.changes), "The guest can replace msb itself, %s."+fix)
	add(matching(existing(plugins), v.changes), "The guest can change the plugins that Terraform runs, through %s."+fix)
	add(matching(existing(places(startUpPaths, nil)), v.changes), "The guest can change what the host's shell, session or git runs, in %s."+fix)
	add(matching(gitDirs(v.Host), v.changes), "The guest can write %s, whose settings can make the host's git run any program, even at `git status`. Hand the repository over with clones instead.")
	return risks
}

// shows reports whether the guest sees a host path through this mount, and not through one on top of it.
func (v view) shows(host string) bool {
	guest := path.Join(v.Guest, strings.TrimPrefix(host, v.Host))
	return hostfile.Within(host, v.Host) && !slices.ContainsFunc(v.all, func(other msb.Mount) bool {
		return other.Guest != v.Guest && hostfile.Within(other.Guest, v.Guest) && hostfile.Within(guest, other.Guest)
	})
}

func (v view) overlaps(place string) bool {
	place = canonical(place)
	return v.shows(place) || hostfile.Within(v.Host, place)
}

func (v view) reveals(place string) bool {
	return v.overlaps(place) && filepath.Base(v.Host) != "known_hosts" && filepath.Ext(v.Host) != ".pub"
}

// changes counts a link on the way to place too, which the guest could repoint.
func (v view) changes(place string) bool { return v.overlaps(place) || linkBelow(v.Host, place) != "" }

func (v view) addsPrograms(dir string) bool {
	info, err := os.Stat(v.Host)
	isProgram := err == nil && !info.IsDir() && filepath.Dir(v.Host) == canonical(dir)
	return isProgram || v.shows(canonical(dir)) || linkBelow(v.Host, dir) != ""
}

func matching(places []string, match func(string) bool) []string {
	return slices.DeleteFunc(places, func(place string) bool { return !filepath.IsAbs(place) || !match(place) })
}

func existing(places []string) []string {
	return matching(places, func(place string) bool { _, err := os.Lstat(place); return err == nil })
}

func places(inHome, variables []string) (all []string) {
	for _, name := range inHome {
		if place, err := hostfile.Absolute("", "~/"+name); err == nil {
			all = append(all, place)
		}
	}
	for _, variable := range variables {
		for _, name := range filepath.SplitList(os.Getenv(variable)) {
			if place, err := filepath.Abs(name); err == nil && name != "" {
				all = append(all, place)
			}
		}
	}
	return all
}

// gitDirs finds the repository's own directory that dir lies in, or the first few that lie near its top.
func gitDirs(dir string) (found []string) {
	const most, mostVisits = 3, 2000
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if filepath.Base(above) == ".git" {
			return []string{dir}
		}
	}
	for queue, visits := []string{dir}, 0; len(queue) > 0 && len(found) < most && visits < mostVisits; queue, visits = queue[1:], visits+1 {
		entries, _ := os.ReadDir(queue[0])
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name })
		}
		switch {
		case has(".git"):
			found = append(found, filepath.Join(queue[0], ".git"))
		case has("HEAD") && has("objects") && has("refs"):
			found = append(found, queue[0])
		default:
			for _, entry := range entries {
				if entry.IsDir() && entry.Name() != "node_modules" {
					queue = append(queue, filepath.Join(queue[0], entry.Name()))
				}
			}
		}
	}
	return found
}
