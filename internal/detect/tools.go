package detect

import (
	"errors"
	goversion "go/version"
	"path"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
)

// Tool is one that the project needs.
type Tool struct {
	Name string
	// Because is the file that shows the need.
	Because string
	// VersionFile names its version, and is empty if no file does. Range is what it says, or else our choice.
	VersionFile string
	Range       version.Range
}

// languages has the files that mark a project of each, and the version for one that names none.
var languages = []struct {
	tool, usual string
	marks       []string
}{
	{"node", "lts/*", []string{"package.json", ".nvmrc", ".node-version"}},
	// Pinned packages more often have a wheel for this one than for the newest.
	{"python", "3.12", []string{"pyproject.toml", "setup.py", "Pipfile", ".python-version"}},
	{"go", "latest", []string{"go.work", "go.mod"}},
	{"rust", "stable", []string{"Cargo.toml", "rust-toolchain.toml", "rust-toolchain"}},
}

func (r *repository) findTools() {
	for _, language := range languages {
		marks := r.named(language.marks...)
		if language.tool == "python" {
			marks = append(marks, r.lockfilesOf(spec.PipManager)...)
		}
		if slices.Contains(r.Container.tools, language.tool) {
			marks = append(marks, r.Container.File)
		}
		for _, file := range []string{"mise.toml", ".mise.toml", ".tool-versions"} {
			if _, states := r.stated(language.tool, file); states {
				marks = append(marks, file)
			}
		}
		if len(marks) > 0 {
			r.Tools = append(r.Tools, r.tool(language.tool, language.usual, marks))
		}
	}
	r.takeNewestGo()
	for _, manager := range []string{spec.NPMManager, spec.PNPMManager, spec.YarnManager, spec.BunManager} {
		r.findManager(manager)
	}
	for _, manager := range []string{spec.UVManager, spec.PoetryManager} {
		if marks := r.lockfilesOf(manager); len(marks) > 0 {
			r.Tools = append(r.Tools, r.tool(manager, "latest", marks))
		}
	}
}

func (r *repository) lockfilesOf(manager string) (files []string) {
	for _, set := range r.Sets {
		if set.Manager == manager {
			files = append(files, set.Lockfile)
		}
	}
	return files
}

// tool takes the first file that names a version: at the top, and else beside each of marks.
func (r *repository) tool(name, usual string, marks []string) Tool {
	dirs := []string{"."}
	for _, mark := range marks {
		dirs = append(dirs, path.Dir(mark))
	}
	return r.toolIn(name, usual, marks[0], slices.Compact(dirs))
}

func (r *repository) toolIn(name, usual, because string, dirs []string) Tool {
	for _, dir := range dirs {
		for _, file := range versionfile.Names(name) {
			if file == path.Base(r.Container.File) && dir == "." {
				file = r.Container.File
			}
			if wanted, states := r.stated(name, path.Join(dir, file)); states {
				return Tool{name, because, path.Join(dir, file), wanted}
			}
		}
	}
	wanted, _ := version.Parse(spec.ToolNamed(name).Ranges, usual) // The text is ours.
	return Tool{Name: name, Because: because, Range: wanted}
}

// stated notes a file that names a version which cannot be used.
func (r *repository) stated(tool, file string) (wanted version.Range, states bool) {
	if !slices.Contains(r.files, file) && file != r.Container.File {
		return wanted, false
	}
	said, err := versionfile.Read(tool, file, []byte(r.text(file)))
	switch {
	case errors.Is(err, versionfile.ErrSilent):
	case err != nil:
		r.omit("%s %v.", file, err)
	default:
		if wanted, err = version.Parse(spec.ToolNamed(tool).Ranges, said.Range); err != nil {
			r.omit("What %s says of %s is no release's version, so it is not used.", file, tool)
		}
	}
	return wanted, err == nil
}

// takeNewestGo is for several modules, each of which can be built with the Go of the most demanding.
func (r *repository) takeNewestGo() {
	at := slices.IndexFunc(r.Tools, func(tool Tool) bool { return tool.Name == "go" })
	newest, newestFile := "", ""
	for _, file := range r.named("go.work", "go.mod") {
		language, toolchain, _ := versionfile.GoLines(r.text(file))
		for _, line := range []string{language, toolchain} {
			if goversion.Compare(line, newest) > 0 {
				newest, newestFile = line, file
			}
		}
	}
	if newestFile == "" {
		return
	}
	wanted, states := r.stated("go", newestFile)
	// A version that mise names stands, unless it is too old.
	own := r.Tools[at]
	if isModule := slices.Contains(r.named("go.work", "go.mod"), own.VersionFile); states && (isModule || goversion.Compare("go"+own.Range.Text, newest) < 0) {
		r.Tools[at].VersionFile, r.Tools[at].Range = newestFile, wanted
	}
}

// findManager takes the version of the project that is nearest to the top. An image has one version, so a set that needs another is left out.
func (r *repository) findManager(name string) {
	namesIt := func(file string) bool {
		own, _, _ := versionfile.PackageManager(r.text(path.Join(path.Dir(file), "package.json")))
		return own == name
	}
	// npm comes with node, so only a project that names it needs the tool.
	marks := slices.DeleteFunc(r.lockfilesOf(name), func(file string) bool { return name == spec.NPMManager && !namesIt(file) })
	if namesIt("package.json") && (len(marks) == 0 || path.Dir(marks[0]) != ".") {
		marks = append([]string{"package.json"}, marks...)
	}
	if len(marks) == 0 {
		return
	}
	first := r.manager(name, marks[0])
	r.Tools = append(r.Tools, first)
	for _, file := range marks[1:] {
		if own := r.manager(name, file).Range; own.Text != first.Range.Text && (first.Range.Exact == "" || !own.Allows(first.Range.Exact)) {
			r.omit("%s is not prebaked, because it needs %s %s, and the image has the one of %s.", file, name, own.Text, marks[0])
			r.Sets = slices.DeleteFunc(r.Sets, func(set Set) bool { return set.Lockfile == file })
		}
	}
}

// manager prefers the lockfile's kind to a wide range such as ">=9", because a later major version may not take the lockfile.
func (r *repository) manager(name, lockfile string) Tool {
	tool := r.toolIn(name, "latest", lockfile, []string{path.Dir(lockfile)})
	if kind, states := r.stated(name, lockfile); states && tool.Range.Exact == "" && tool.Range.Allows(kind.Text+".999.999") && tool.Range.Allows("999.0.0") {
		tool.VersionFile, tool.Range = lockfile, kind
	}
	return tool
}
