// Package recipe turns a spec into ordered steps, as plain data.
//
// All that we ask BuildKit to do is written here, and the JSON form of a Recipe is what the source
// hash is taken of. A field tagged `json:"-"` must therefore have no effect on the image.
package recipe

import (
	"io/fs"
	"iter"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Epoch is the time, in Unix seconds, of each copied file and of the image itself. It is late
// enough for zip, whose calendar starts in 1980.
const Epoch = 946684800

// Recipe is one image for one platform.
type Recipe struct {
	Platform string
	Epoch    int64
	Triggers string `json:",omitempty"`
	// BaseFiles is what a base that is a Dockerfile reads.
	BaseFiles *Selection `json:",omitempty"`
	// BaseMount is SettleMount, for the commands of such a base.
	BaseMount *Mount `json:",omitempty"`
	// Steps are applied to the base.
	Steps []Step
	// Checks are commands that must pass in the result, and leave nothing in it.
	Checks []Step `json:",omitempty"`
	Config Config

	// image is the spec, for Lock.
	image spec.Image
}

// Step changes a root file system. It has exactly one of Run, Copy and Layer.
type Step struct {
	Label `json:"-"`
	Run   *Run  `json:",omitempty"`
	Copy  *Copy `json:",omitempty"`
	// Layer is copied to the top of the root, with its owners and times. It is built apart from all other steps.
	Layer *Source `json:",omitempty"`
}

// Label tells the user which step is meant.
type Label struct {
	Name   string
	Origin strict.Path
}

// Run is a command.
type Run struct {
	Args []string
	User string
	Dir  string
	// ImageEnv starts from the image's environment, and not from a fixed PATH alone.
	ImageEnv bool     `json:",omitempty"`
	Env      []string `json:",omitempty"`
	Mounts   []Mount  `json:",omitempty"`
	// Offline leaves it no network but loopback.
	Offline bool `json:",omitempty"`
	// Priority is set for a slow command that uses one processor, and that later steps wait for.
	Priority Priority `json:"-"`
	// LooksUp is what a lock decides for it.
	LooksUp LookUp `json:"-"`
}

// Priority is a command's share of busy processors, as a multiple of the usual one.
type Priority uint64

// The runs of apt are the longest row of steps in a first build. The next is that of node and what npm then installs.
const (
	aptPriority  Priority = 32
	nodePriority Priority = 6
)

// Mount is there while a command runs and leaves no trace. It has exactly one of From, Cache,
// Secret, Tmpfs and PublicRoots.
type Mount struct {
	Target string
	From   *Source `json:",omitempty"`
	// File mounts this one file of From.
	File   string  `json:",omitempty"`
	Cache  *Cache  `json:",omitempty"`
	Secret *Secret `json:",omitempty"`
	Tmpfs  bool    `json:",omitempty"`
	// PublicRoots is a file with the certificates of the public authorities.
	PublicRoots bool `json:",omitempty"`
}

// Cache is a directory that is kept between builds on the same base. Its JSON is part of every
// source hash, so Wait and Shared, of which at most one is set, stay two fields.
type Cache struct {
	ID string
	// Wait queues for the cache while another build has the cache, in place of starting an empty cache.
	Wait bool `json:",omitempty"`
	// Shared lets commands use the cache at the same time, and leaves the locking to them.
	Shared bool `json:",omitempty"`
}

var outputDirs = lexical.Pattern(`/([^/]*-target|target|[._]?build|builddir|cmake-build-[^/]*|out|obj|dist)(/debug|/release)?$`)

// HoldsOutputs reports whether dir has a name under which make, cargo and their like keep what they
// have built. Copied files have the time Epoch, so such a tool would take old outputs for current.
func HoldsOutputs(dir string) bool { return outputDirs().MatchString(path.Join("/", dir)) }

// Secret names a value that the build's client supplies, and that is no part of the recipe.
type Secret struct {
	ID       string
	Optional bool `json:",omitempty"`
	// AsEnv makes the mount's target the name of a variable.
	AsEnv bool `json:",omitempty"`
}

// Copy puts the contents of From into the directory To, or its single file at To. It goes through
// the root's links to directories, and a directory that the root has keeps its owner and mode.
type Copy struct {
	From Source
	// File names the single file of a From that is Texts.
	File  string `json:",omitempty"`
	To    string
	Owner string
}

// Source is a set of files. It has exactly one of its fields.
type Source struct {
	Context  *Selection `json:",omitempty"`
	Download *Download  `json:",omitempty"`
	Texts    []Text     `json:",omitempty"`
	Output   *Output    `json:",omitempty"`
}

// Selection is files of the context. The hash takes in the files that it selects, not its excludes.
type Selection struct {
	Origin strict.Path `json:"-"`
	// From names one of the spec's other contexts.
	From    string `json:"-"`
	Path    string
	Exclude []string    `json:"-"`
	Mode    fs.FileMode `json:",omitempty"`
	// OneFile refuses a directory.
	OneFile bool `json:"-"`
	// InPlace stands in for Path: the files of each read stay where they are in the context.
	InPlace []Read `json:"-"`
	// Project does too: it selects what a package manager needs of a project.
	Project *Project `json:"-"`
}

// Unfiltered reports whether s selects as if its context had no ignore file. A set in a named context
// does, because that file was written for the repository's own Dockerfile.
func (s *Selection) Unfiltered() bool { return s.From != "" && s.Origin.Root() == "prebake" }

// Project is a directory of a context with a package manager's files, which are named as in the context.
type Project struct {
	Manager, Dir, Manifest, Lockfile string
	// FillsStore is as in spec.Prebake.
	FillsStore bool
	// Dependencies stand in for Manifest.
	Dependencies map[string]string
}

// Read is a path or a pattern of a context.
type Read struct {
	Path string
	// Wildcards makes Path a pattern, which may match nothing.
	Wildcards bool
	// Include and Exclude are relative to each match.
	Include, Exclude []string
}

// Download is one file from the network.
type Download struct {
	Label  `json:"-"`
	URL    string
	Digest digest.Digest
	Name   string
	Mode   fs.FileMode
}

// Text is a file that the recipe itself holds.
type Text struct {
	Path    string
	Mode    fs.FileMode
	Content string
}

// OutputDir is where the command of an Output puts its result.
const OutputDir = "/out"

// Output is what a command leaves in OutputDir. It runs in a build stage, which is the
// base with the steps On applied, and nothing else of that stage reaches the image.
type Output struct {
	Label `json:"-"`
	On    []Step
	Run   Run
}

// Sources yields every source that the steps read, at any depth. One may come more than once.
func Sources(steps []Step) iter.Seq[*Source] {
	return func(yield func(*Source) bool) {
		for _, step := range steps {
			for _, source := range step.sources() {
				if !yield(source) {
					return
				}
			}
		}
	}
}

func (s Step) sources() []*Source {
	var direct []*Source
	switch {
	case s.Copy != nil:
		direct = append(direct, &s.Copy.From)
	case s.Layer != nil:
		direct = append(direct, s.Layer)
	default:
		for _, mount := range s.Run.Mounts {
			if mount.From != nil {
				direct = append(direct, mount.From)
			}
		}
	}
	all := direct
	for _, source := range direct {
		if output := source.Output; output != nil {
			all = slices.AppendSeq(all, Sources(slices.Concat(output.On, []Step{{Run: &output.Run}})))
		}
	}
	return all
}

// History names each step, in words that follow from what is hashed. A user's own text is left out.
func (r *Recipe) History() (names []string) {
	own := 0
	for _, step := range r.Steps {
		if step.Origin.Root() == "steps" {
			step.Name = string(strict.Path("steps").Index(own))
			own++
		}
		names = append(names, step.Name)
	}
	return names
}

// Selections lists each set of context files that the recipe reads, once.
func (r *Recipe) Selections() []*Selection {
	var selections []*Selection
	if r.BaseFiles != nil {
		selections = append(selections, r.BaseFiles)
	}
	for source := range Sources(r.Steps) {
		if source.Context != nil && !slices.Contains(selections, source.Context) {
			selections = append(selections, source.Context)
		}
	}
	return selections
}
