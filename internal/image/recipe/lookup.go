package recipe

import (
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
)

// LookUp is what a command would ask an archive or a registry to choose.
type LookUp struct {
	// Install is packages for the root, and Unpack those for a build stage.
	Install, Unpack []string
	// Basics are installed in the same run as Install, and have an entry of their own in a lock.
	Basics []string
	// Source describes an apt source that it adds, less its URL.
	Source string
	// Download is a tool's archive, its npm package, or with Conda its package of conda-forge.
	Download string
	Conda    bool
	// Tree is the directory of an npm install that has no lockfile.
	Tree string
}

// Need is one entry that a lock must have. It has exactly one of Apt, Tool and Tree, which is its key there.
type Need struct {
	Label
	Apt, Tool, Tree string

	// Wanted is the packages of this run of apt, and Earlier those before it in the same root.
	Wanted  []string
	Earlier []Need
	Conda   bool
	// Unpacked marks debs that only a build stage gets.
	Unpacked bool

	run *Run
	// on is the stage that it runs in, or for apt the sources that it has.
	on []Step
}

const sourceMark = "source: "

// AptSources is the part of an Apt key that names the spec's sources.
func AptSources(key string) []string {
	return slices.DeleteFunc(strings.Split(key, " + "), func(part string) bool { return !strings.HasPrefix(part, sourceMark) })
}

// Needs lists them with each run of apt after those before it. One key may come more than once.
func (r *Recipe) Needs() []Need {
	needs := aptNeeds(r.Steps)
	for source := range Sources(r.Steps) {
		output := source.Output
		if output == nil {
			continue
		}
		needs = append(needs, aptNeeds(append(slices.Clip(output.On), Step{Label: output.Label, Run: &output.Run}))...)
		if asks := output.Run.LooksUp; asks.Download != "" || asks.Tree != "" {
			needs = append(needs, Need{Label: output.Label, Tool: asks.Download, Tree: asks.Tree, Conda: asks.Conda, run: &output.Run, on: output.On})
		}
	}
	return needs
}

// aptNeeds resolves each install on the base, together with those before it. So no install has to be carried out for a lock.
func aptNeeds(steps []Step) (needs []Need) {
	var asked []string
	var earlier []Need
	var sources []Step
	for _, step := range steps {
		if step.Run == nil {
			continue
		}
		switch asks := step.Run.LooksUp; {
		case asks.Source != "":
			asked, sources = append(asked, sourceMark+asks.Source), append(sources, step)
		case asks.Unpack != nil:
			needs = append(needs, Need{Label: step.Label, Apt: lock.ForTheBuild + strings.Join(asks.Unpack, " "), Wanted: asks.Unpack, Unpacked: true, run: step.Run})
		case asks.Install != nil:
			for _, wanted := range [][]string{asks.Basics, asks.Install} {
				if wanted != nil {
					asked = append(asked, strings.Join(wanted, " "))
					need := Need{Label: step.Label, Apt: strings.Join(asked, " + "), Wanted: wanted, Earlier: slices.Clip(earlier), run: step.Run, on: slices.Clip(sources)}
					needs, earlier = append(needs, need), append(earlier, need)
				}
			}
		}
	}
	return needs
}

// Manifest is a fingerprint of what a Tree is asked to hold. digestOf gives that of a selection's files.
func (n Need) Manifest(digestOf func(*Selection) string) string {
	var parts []string
	for _, mount := range n.run.Mounts {
		switch {
		case mount.Target != scratchDir+"/manifest" && mount.Target != scratchDir+"/project":
		case mount.From.Context != nil:
			parts = append(parts, digestOf(mount.From.Context))
		default:
			parts = append(parts, mount.From.Texts[0].Content)
		}
	}
	return digest.FromString(strings.Join(parts, "\x00")).Encoded()[:16]
}
