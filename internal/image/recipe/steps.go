package recipe

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (b builder) userSteps(othersEnv []string) []Step {
	var steps []Step
	var beside []*Copy // the copies that are being built side by side
	for n, step := range b.image.Steps {
		label := Label{Name: step.Name, Origin: strict.Path("steps").Index(n)}
		if step.Copy == "" && step.Download == "" {
			// Its text may hold a sensitive value, and Terraform does not say.
			label.Name = cmp.Or(label.Name, "run")
			steps, beside = append(steps, Step{Label: label, Run: b.userRun(step, othersEnv)}), nil
			continue
		}
		placed := &Copy{To: b.image.GuestPath(step.To)}
		placed.Owner = b.owner(step.Owner, placed.To)
		if step.Copy != "" {
			label.Name = cmp.Or(label.Name, "copy "+step.Copy+" to "+placed.To)
			placed.From.Context = &Selection{Origin: label.Origin.Key("copy"), From: step.From, Path: path.Clean(step.Copy), Exclude: step.Exclude, Mode: step.FileMode()}
		} else {
			label.Name = cmp.Or(label.Name, "download "+downloadName(step.Download)+" to "+placed.To)
			placed.From = b.download(label, step)
		}
		if placed.Apart = len(beside) > 0 && !slices.ContainsFunc(beside, placed.dependsOn); !placed.Apart {
			beside = nil
		}
		steps, beside = append(steps, Step{Label: label, Copy: placed}), append(beside, placed)
	}
	return steps
}

// dependsOn reports whether c could land on something that earlier made: a file, a link, or a
// parent directory, which belongs to the owner of whichever copy creates it.
func (c *Copy) dependsOn(earlier *Copy) bool {
	top := func(p string) string { return strings.SplitN(p+"/", "/", 3)[1] }
	return spec.Below(c.To, earlier.To) || spec.Below(earlier.To, c.To) ||
		(c.Owner != earlier.Owner && top(c.To) == top(earlier.To))
}

// owner gives USER:GROUP. We know the numbers of our two users, which spares BuildKit a look-up.
func (b builder) owner(given, to string) string {
	if given == "" {
		given = "root"
		if spec.Below(to, b.image.Workdir) || spec.Below(to, spec.AgentHome) {
			given = spec.Agent
		}
	}
	known := map[string]string{"root": "0", spec.Agent: strconv.Itoa(spec.AgentID)}
	user, group, _ := strings.Cut(given, ":")
	group = cmp.Or(group, user)
	return cmp.Or(known[user], user) + ":" + cmp.Or(known[group], group)
}

func (b builder) userRun(step spec.Step, othersEnv []string) *Run {
	run := &Run{
		// A heredoc in a file with CRLF line ends would hand bash a carriage return on each line.
		Args:     []string{"/bin/bash", "-e", "-o", "pipefail", "-c", "--", strings.ReplaceAll(step.Run, "\r\n", "\n")},
		User:     cmp.Or(step.User, "root"),
		Dir:      path.Clean(b.image.GuestPath(step.Workdir)),
		ImageEnv: true,
		Env:      []string{"DEBIAN_FRONTEND=noninteractive"},
	}
	if !strings.HasPrefix(b.owner(run.User, ""), strconv.Itoa(spec.AgentID)+":") {
		run.Env = append(run.Env, othersEnv...)
	}
	run.Env = append(run.Env, environ(step.Env)...)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(step.Secrets))) {
		run.Mounts = append(run.Mounts, Mount{Target: "/run/secrets/" + name, Secret: &Secret{ID: name}})
	}
	for _, variable := range slices.Sorted(maps.Keys(step.SecretEnv)) {
		run.Mounts = append(run.Mounts, Mount{Target: variable, Secret: &Secret{ID: step.SecretEnv[variable], AsEnv: true}})
	}
	// With these two mounted, a step that runs apt leaves no lists or archives in the image.
	caches := []string{"/var/cache/apt", "/var/lib/apt/lists"}
	for _, dir := range step.Cache {
		caches = append(caches, path.Clean(dir))
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(caches))) {
		run.Mounts = append(run.Mounts, Mount{Target: dir, Cache: &Cache{ID: run.User + dir}})
	}
	return b.online(run)
}

func (b builder) download(label Label, step spec.Step) Source {
	file := &Download{Label: label, URL: step.Download, Digest: sha256Of(step.SHA256), Name: downloadName(step.Download), Mode: cmp.Or(step.FileMode(), 0o644)}
	if !step.Unpack {
		return Source{Download: file}
	}
	file.Name = "archive"
	unpack := script("unpack.sh", strconv.Itoa(step.StripComponents))
	unpack.Mounts = append(unpack.Mounts, Mount{Target: scratchDir + "/in", From: &Source{Download: file}})
	return Source{Output: &Output{
		Label: Label{"unpack " + downloadName(step.Download), label.Origin},
		On:    b.downloadStage(),
		Run:   *outputOnly(unpack),
	}}
}

func downloadName(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		if name := path.Base(path.Clean("/" + parsed.Path)); name != "/" {
			return name
		}
	}
	return "download"
}

func sha256Of(sum string) digest.Digest {
	return digest.NewDigestFromEncoded(digest.SHA256, strings.ToLower(strings.TrimPrefix(sum, "sha256:")))
}

// shorten makes text fit one line of a log.
func shorten(text string) string {
	const width = 60
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > width {
		return string(line[:width]) + "..."
	}
	return string(line)
}
