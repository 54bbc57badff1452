// Package toolchain gives each tool of a spec one exact version, from the spec, from a
// repository's files and from the lock. It looks nothing up.
package toolchain

import (
	"errors"
	"fmt"
	"maps"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// MaxFileSize is far above any file that names a version, of which a lockfile is the largest.
const MaxFileSize = 64 << 20

// Reader reads a file of the named context, or of the main one. It gives nil for a file that is not there.
type Reader func(from, name string) ([]byte, error)

// openCode has a key of its own in a spec, and is a tool like any other here. A release of it can come before that of its SDK.
var openCode = spec.Tool{Name: "opencode", Index: spec.Index{Packages: []string{spec.PluginSDK, "opencode-ai"}, InEach: true}}

// Want is what is asked of one tool's version.
type Want struct {
	spec.Selected
	Range  version.Range
	Origin strict.Path
	// File is the one that states Range, if the spec does not.
	File string

	unlocked string
}

// String is as in `node "22", from .nvmrc`.
func (w Want) String() string {
	if w.File == "" {
		return fmt.Sprintf("%s %q", w.Name, w.Range.Text)
	}
	return fmt.Sprintf("%s %q, from %s", w.Name, w.Range.Text, w.File)
}

// Choice is the lock's entry for an exact version.
func (w Want) Choice(exact string) lock.Choice {
	choice := lock.Choice{Version: exact, Name: w.Range.Name}
	if w.FromCondaForge(w.Options) {
		choice.Source = spec.SourceCondaForge
	}
	return choice
}

// Fits reports whether a lock's entry still answers w.
func (w Want) Fits(choice lock.Choice) bool {
	own := w.Choice(choice.Version)
	return choice.Version != "" && w.Range.Allows(choice.Version) && own.Source == choice.Source && (own.Name == "" || own.Name == choice.Name)
}

// Wanted is a spec, and what it and its files ask of each tool.
type Wanted struct {
	image spec.Image
	wants []Want
	// goNeeds are the oldest Go that each set's module can be built with.
	goNeeds []Want
}

// Read takes a valid spec.
func Read(image spec.Image, read Reader) (*Wanted, strict.Problems) {
	w := &Wanted{image: image}
	var problems strict.Problems
	for _, name := range spec.ToolNames() {
		tool := spec.ToolNamed(name)
		options, given := image.Tools[name]
		projects := projectsThatChoose(image, name, read)
		if (!given && projects == nil) || tool.FromApt(options) {
			continue
		}
		want, err := stated(spec.Selected{Tool: tool, Options: options}, read)
		if err != nil {
			problems.Addf(want.Origin, "%v", err)
			continue
		}
		if projects != nil {
			problems = append(problems, want.followProjects(projects, read)...)
		}
		w.wants = append(w.wants, want)
	}
	if image.OpenCode != nil {
		wanted, _ := version.Parse(version.NPM, image.OpenCode.Version) // The spec is valid.
		w.wants = append(w.wants, Want{Selected: spec.Selected{Tool: openCode}, Range: wanted, Origin: "opencode.version"})
	}
	w.goNeeds = goNeeds(image, read)
	return w, problems
}

// stated has no Range for a tool that the spec gives no version.
func stated(tool spec.Selected, read Reader) (want Want, err error) {
	want = Want{Selected: tool, Origin: strict.Path("tools").Key(tool.Name).Key("version")}
	file := tool.Options.VersionFile
	if file == "" {
		want.Range, _ = version.Parse(tool.Ranges, tool.Options.Version) // The spec is valid.
		return want, nil
	}
	want.Origin += "_file"
	switch err = want.readFile(read, tool.Options.From, file); {
	case errors.Is(err, errMissing):
		return want, fmt.Errorf("%w: correct the path, or set from to the context that has it", err)
	case errors.Is(err, versionfile.ErrSilent):
		return want, fmt.Errorf("%w: name one there, or set version in place of version_file", err)
	}
	return want, err
}

var errMissing = errors.New("does not exist")

func (w *Want) readFile(read Reader, from, name string) error {
	data, err := read(from, name)
	if err == nil && data == nil {
		err = errMissing
	}
	var said versionfile.Stated
	if err == nil {
		said, err = versionfile.Read(w.Name, name, data)
	}
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	wanted, err := version.Parse(w.Ranges, said.Range)
	if err != nil {
		return fmt.Errorf("what %s says of %s %w. Only releases can be installed, so for a nightly or another build use a run step", name, w.Name, err)
	}
	w.Range, w.File, w.unlocked = wanted, name, said.Unlocked
	return nil
}

// Open lists what a lock must decide.
func (w *Wanted) Open() (open []Want) {
	for _, want := range w.wants {
		if want.Range.Exact == "" {
			open = append(open, want)
		}
	}
	return open
}

// Outline is the spec with a stand-in for each open version. It serves to look those up.
func (w *Wanted) Outline() spec.Image {
	return w.with(func(Want) string { return "0.0.0" })
}

// Behind is a lock that does not answer a want. It completes a sentence that starts with the file's name.
type Behind struct {
	Want Want
	Had  lock.Choice
}

func (b Behind) Error() string {
	if b.Had.Version == "" {
		return fmt.Sprintf("is behind its spec: it has no version for %s", b.Want)
	}
	return fmt.Sprintf("is behind its spec: it has %s %s, and the spec now asks for %s", b.Want.Name, b.Had.Version, b.Want)
}

// Exact is the spec with exact versions. locked is nil for a spec with no lock_file. The error is Behind, or strict.Problems.
func (w *Wanted) Exact(locked *lock.Platform) (spec.Image, error) {
	var problems strict.Problems
	for _, want := range w.Open() {
		switch {
		case locked == nil && want.unlocked == "":
			problems.Addf(want.Origin, "the version of %s is not exact, and a plan looks nothing up. Set lock_file, such as \"agent.lock.json\", and run `msbtf lock`. Or give an exact version", want)
		case locked != nil && !want.Fits(locked.Choices[want.Name]):
			return spec.Image{}, Behind{want, locked.Choices[want.Name]}
		}
	}
	if problems != nil {
		return spec.Image{}, problems
	}
	image := w.with(func(want Want) string {
		if locked == nil {
			return want.unlocked
		}
		return locked.Choices[want.Name].Version
	})
	return image, append(image.ValidateVersions(), w.checkGo(image)...).Err()
}

func (w *Wanted) with(choose func(Want) string) spec.Image {
	image := w.image
	image.Tools = spec.Tools{}
	maps.Copy(image.Tools, w.image.Tools)
	for _, want := range w.wants {
		exact := want.Range.Exact
		if exact == "" {
			exact = choose(want)
		}
		if want.Name == openCode.Name {
			image.OpenCode = new(*image.OpenCode)
			image.OpenCode.Version = exact
			continue
		}
		want.Options.Version, want.Options.VersionFile, want.Options.From = exact, "", ""
		image.Tools[want.Name] = want.Options
	}
	return image
}
