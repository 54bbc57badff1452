package recipe

import (
	"crypto/rand"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
)

const (
	lockMount     = scratchDir + "/lock"
	lockfileMount = scratchDir + "/lockfile"
)

// AnswerFile is where a question leaves its answer, in OutputDir.
const AnswerFile = "answer"

// Lock gives each command its own piece of the lock, so that a change redoes only what uses that
// piece. It returns the first need that the lock lacks, and r must then not be built.
func (r *Recipe) Lock(locked *lock.Platform, digestOf func(*Selection) string) *Need {
	type piece struct {
		target string
		texts  []Text
	}
	r.followLockOnTmux(locked)
	pieces := map[*Run][]piece{}
	for _, need := range r.Needs() {
		next, found := piece{target: lockMount}, false
		switch {
		case need.Apt != "":
			_, found = locked.Apt[need.Apt]
			next.texts = []Text{plainText("debs", locked.DebList(need.Apt)), plainText("apt-fetch.sh", images.Script("build/apt-fetch.sh"))}
		case need.Tool != "":
			found, next.texts = locked.Tools[need.Tool] != nil, []Text{plainText("downloads", locked.DownloadList(need.Tool))}
		default:
			tree := locked.Trees[need.Tree]
			found, next = tree.Manifest == need.Manifest(digestOf), piece{lockfileMount, []Text{plainText("package-lock.json", tree.Lockfile())}}
		}
		if !found {
			return &need
		}
		// Stages share their commands.
		if !slices.ContainsFunc(pieces[need.run], func(p piece) bool { return p.target == next.target }) {
			pieces[need.run] = append(pieces[need.run], next)
		}
	}
	for run, own := range pieces {
		for _, p := range own {
			run.Mounts = append(run.Mounts, Mount{Target: p.target, From: &Source{Texts: p.texts}})
		}
		if snapshot := r.image.Apt.Snapshot; snapshot != "" && (run.LooksUp.Install != nil || run.LooksUp.Unpack != nil) {
			run.Env = append(run.Env, "MSB_SNAPSHOT="+mirrorOr(snapshot, ""))
		}
	}
	return nil
}

// followLockOnTmux leaves tmux out of an image whose lock has all but that, because a lock promises one digest for good.
func (r *Recipe) followLockOnTmux(locked *lock.Platform) {
	stepsOf := func(b builder) (steps []Step, isLocked bool) {
		steps = slices.Concat(b.baseSteps(), b.aptSteps(b.parts()))
		return steps, !slices.ContainsFunc(aptNeeds(steps), func(need Need) bool { _, found := locked.Apt[need.Apt]; return !found })
	}
	if with, isLocked := stepsOf(builder{image: r.image}); !isLocked {
		if without, isLocked := stepsOf(builder{image: r.image, withoutTmux: true}); isLocked {
			r.Steps = slices.Concat(without, r.Steps[len(with):])
		}
	}
}

func plainText(name, content string) Text { return Text{Path: name, Mode: 0o644, Content: content} }

// AskApt is the question of an Apt need, for lock.ParseApt.
func (r *Recipe) AskApt(need Need, pins lock.Pins) *Output {
	b := builder{image: r.image}
	var wanted []string
	for _, step := range append(need.Earlier, need) {
		wanted = append(wanted, step.Wanted...)
	}
	index, preferences := pins.Files()
	run := b.withApt(scriptOf("query", "apt-resolve.sh", wanted...), imageCache)
	run.Mounts = append(run.Mounts, Mount{Target: scratchDir + "/pins", From: &Source{Texts: []Text{plainText("Packages", index), plainText("preferences", preferences)}}})
	// This stage has certificates, and dpkg's database is still the base's.
	return question(need, slices.Concat(b.buildStage(), need.on), *outputOnly(run))
}

// AskTool is the question of a Tool need.
func (r *Recipe) AskTool(need Need) *Output { return question(need, need.on, *need.run) }

// AskTree is the question of a Tree need. npm keeps what it can of lockfile, which may be empty.
func (r *Recipe) AskTree(need Need, lockfile string) *Output {
	run := *need.run
	if lockfile != "" {
		run.Mounts = append(slices.Clip(run.Mounts), Mount{Target: lockfileMount, From: &Source{Texts: []Text{plainText("package-lock.json", lockfile)}}})
	}
	return question(need, builder{image: r.image}.npmStage(), run)
}

// question is never answered from BuildKit's cache.
func question(need Need, on []Step, run Run) *Output {
	run.Env = append(slices.Clip(run.Env), "MSB_RESOLVE="+rand.Text())
	return &Output{Label: Label{"look up what is needed to " + need.Name, need.Origin}, On: on, Run: run}
}
