package detect

import (
	"errors"
	goversion "go/version"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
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
	tool := r.asTested(r.toolIn(name, usual, marks[0], dirs))
	for _, dir := range dirs {
		// A module of Go's, or a range with no end, names only the oldest version that will do.
		own := r.toolIn(name, usual, "", []string{dir})
		if name != "go" && own.VersionFile != "" && own.Range.Text != tool.Range.Text && !isEndless(own) && !own.Range.Allows(tool.Range.Exact) {
			r.omit("%s asks for %s %s. An image has one version, which is that of %s.", own.VersionFile, name, own.Range.Text, tool.VersionFile)
		}
	}
	return tool
}

var runsTests = lexical.Pattern(`test|^ci\.`)

// isEndless reports whether a tool's range takes every later release. For Python that is every later 3.
func isEndless(tool Tool) bool {
	return tool.Range.Allows("999.0.0") || (tool.Name == "python" && tool.Range.Allows("3.999.0"))
}

// asTested gives a tool with no newest version the newest that the project's own CI runs. A later one often breaks its tests.
func (r *repository) asTested(tool Tool) Tool {
	if tool.VersionFile != "" && (tool.Range.Name != "" || !isEndless(tool)) {
		return tool
	}
	allowed, newest := tool.Range, ""
	if tool.VersionFile == "" {
		allowed = version.Range{}
	}
	entries, _ := os.ReadDir(filepath.Join(r.top, versionfile.WorkflowDir)) // A project need not have any.
	for _, entry := range entries {
		file := path.Join(versionfile.WorkflowDir, entry.Name())
		if !lexical.IsPlain(file) || !versionfile.CanName(tool.Name, file) {
			continue
		}
		said, err := versionfile.Read(tool.Name, file, []byte(r.text(file)))
		// The last release of a series stands for it.
		last := "v" + said.Range + strings.Repeat(".999", 2-strings.Count(said.Range, "."))
		// Of two that name the same version, the one that runs the tests is likelier to stay.
		if err == nil && allowed.Allows(last[1:]) && (semver.Compare(last, newest) > 0 || (last == newest && runsTests().MatchString(entry.Name()))) {
			newest, tool.VersionFile = last, file
			tool.Range, _ = version.Parse(version.NPM, said.Range) // It is one or two numbers.
		}
	}
	return tool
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
			r.omit("%s asks for a %s that is not a numbered release, such as a nightly, and only those can be installed.", file, tool)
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
	if kind, states := r.stated(name, lockfile); states && tool.Range.Exact == "" && tool.Range.Allows(kind.Text+".999.999") && isEndless(tool) {
		tool.VersionFile, tool.Range = lockfile, kind
	}
	return tool
}
