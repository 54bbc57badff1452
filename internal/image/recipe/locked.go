package recipe

import (
	"cmp"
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
	r.followLockOnTmux(locked)
	// Stages share their commands, so a need may come more than once.
	byRun := map[*Run]*lockPiece{}
	for _, need := range r.Needs() {
		own := cmp.Or(byRun[need.run], &lockPiece{})
		if byRun[need.run] = own; !own.add(need, locked, digestOf) {
			return &need
		}
	}
	for run, own := range byRun {
		run.Mounts = append(run.Mounts, own.mounts(locked)...)
		if snapshot := r.image.Apt.Snapshot; snapshot != "" && (run.LooksUp.Install != nil || run.LooksUp.Unpack != nil) {
			run.Env = append(run.Env, "MSB_SNAPSHOT="+mirrorOr(snapshot, ""))
		}
	}
	return nil
}

// lockPiece is the keys of a lock that one command reads.
type lockPiece struct {
	apt        []string
	tool, tree string
}

// add reports whether the lock has what is needed.
func (p *lockPiece) add(need Need, locked *lock.Platform, digestOf func(*Selection) string) (found bool) {
	switch {
	case need.Apt != "":
		if _, found = locked.Apt[need.Apt]; !slices.Contains(p.apt, need.Apt) {
			p.apt = append(p.apt, need.Apt)
		}
	case need.Tool != "":
		p.tool, found = need.Tool, locked.Tools[need.Tool] != nil
	default:
		p.tree, found = need.Tree, locked.Trees[need.Tree].Manifest == need.Manifest(digestOf)
	}
	return found
}

func (p *lockPiece) mounts(locked *lock.Platform) (mounts []Mount) {
	add := func(target string, texts ...Text) {
		mounts = append(mounts, Mount{Target: target, From: &Source{Texts: texts}})
	}
	if p.apt != nil {
		add(lockMount, plainText("debs", locked.DebList(p.apt...)), plainText("apt-fetch.sh", images.Script("build/apt-fetch.sh")))
	}
	if p.tool != "" {
		add(lockMount, plainText("downloads", locked.DownloadList(p.tool)))
	}
	if p.tree != "" {
		add(lockfileMount, plainText("package-lock.json", locked.Trees[p.tree].Lockfile()))
	}
	return mounts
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
	return question(need, slices.Concat(b.baseSteps(), need.on), *outputOnly(run))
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
