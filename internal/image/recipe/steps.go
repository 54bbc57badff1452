package recipe

import (
	"cmp"
	"maps"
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
	commands := 0
	for n, step := range b.image.Steps {
		label := Label{Name: step.Name, Origin: strict.Path("steps").Index(n)}
		if !step.IsFor(b.image.Platform) {
			continue
		}
		if step.Copy == "" && step.Download == "" && step.Content == nil {
			// Its text may hold a sensitive value, and Terraform does not say.
			label.Name = cmp.Or(label.Name, "run")
			commands++
			steps = append(steps, Step{Label: label, Run: b.userRun(step, commands, othersEnv)})
			continue
		}
		placed := &Copy{To: b.image.GuestPath(step.To)}
		placed.Owner = b.owner(step.Owner, placed.To)
		switch {
		case step.Content != nil:
			label.Name, placed.File = cmp.Or(label.Name, "write "+placed.To), path.Base(placed.To)
			placed.From.Texts = []Text{{Path: placed.File, Mode: cmp.Or(step.FileMode(), 0o644), Content: *step.Content}}
		case step.Copy != "":
			label.Name = cmp.Or(label.Name, "copy "+step.Copy+" to "+placed.To)
			placed.From.Context = &Selection{Origin: label.Origin.Key("copy"), From: step.From, Path: path.Clean(step.Copy), Exclude: step.Exclude, Mode: step.FileMode()}
		default:
			label.Name = cmp.Or(label.Name, "download "+step.DownloadName()+" to "+placed.To)
			placed.From = b.download(label, step)
		}
		steps = append(steps, Step{Label: label, Copy: placed})
	}
	return steps
}

func (b builder) checks() []Step {
	var checks []Step
	for n, script := range b.image.Checks {
		run := &Run{Args: bash(script), User: spec.Agent, Dir: b.image.Workdir, ImageEnv: true, Offline: true}
		checks = append(checks, Step{Label: Label{"check", strict.Path("checks").Index(n)}, Run: run})
	}
	return checks
}

func bash(script string) []string {
	return []string{"/bin/bash", "-e", "-o", "pipefail", "-c", "--", script}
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

func (b builder) userRun(step spec.Step, number int, othersEnv []string) *Run {
	command := Command{Args: bash(step.Run), User: cmp.Or(step.User, "root"), Dir: path.Clean(b.image.GuestPath(step.Workdir)), Number: number}
	run := &Run{User: "root", Dir: "/", ImageEnv: true, Env: []string{"DEBIAN_FRONTEND=noninteractive"}, Mounts: []Mount{SettleMount()}}
	if !strings.HasPrefix(b.owner(command.User, ""), strconv.Itoa(spec.AgentID)+":") {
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
	command.Caches = []string{"/var/cache/apt", "/var/lib/apt/lists"}
	for _, dir := range step.Cache {
		command.Caches = append(command.Caches, path.Clean(dir))
	}
	command.Caches = slices.Compact(slices.Sorted(slices.Values(command.Caches)))
	for _, dir := range command.Caches {
		run.Mounts = append(run.Mounts, Mount{Target: dir, Cache: &Cache{ID: command.User + dir}})
	}
	run.Args = command.Settled()
	return b.online(run)
}

func (b builder) download(label Label, step spec.Step) Source {
	file := &Download{Label: label, URL: step.Download, Digest: sha256Of(step.SHA256), Name: step.DownloadName(), Mode: cmp.Or(step.FileMode(), 0o644)}
	if !step.Unpack {
		return Source{Download: file}
	}
	file.Name = "archive"
	unpack := script("unpack.sh", strconv.Itoa(step.StripComponents))
	unpack.Mounts = append(unpack.Mounts, Mount{Target: scratchDir + "/in", From: &Source{Download: file}})
	return Source{Output: &Output{
		Label: Label{"unpack " + step.DownloadName(), label.Origin},
		On:    b.buildStage("libarchive-tools"),
		Run:   *outputOnly(unpack),
	}}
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
