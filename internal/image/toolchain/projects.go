package toolchain

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// project is a prebaked set, with its place in the spec.
type project struct {
	spec.Prebake
	at strict.Path
}

func projectsOf(image spec.Image, manager string) (projects []project) {
	for _, name := range slices.Sorted(maps.Keys(image.Prebake)) {
		if set := image.Prebake[name]; set.Manager() == manager {
			projects = append(projects, project{set, strict.Path("prebake").Key(name).Key("lockfile")})
		}
	}
	return projects
}

func (p project) beside(name string) string { return path.Join(path.Dir(p.Lockfile), name) }

// text is empty for a file that cannot be read, which the set itself reports.
func (p project) text(read Reader, name string) string {
	data, _ := read(p.From, p.beside(name))
	text, _ := lexical.DecodeText(data)
	return text
}

// projectsThatChoose are those with a say in a tool's version. npm comes with node, so only a project that names it has one.
func projectsThatChoose(image spec.Image, tool string, read Reader) (projects []project) {
	for _, p := range projectsOf(image, tool) {
		if tool == spec.NPMManager && p.Lockfile != "" {
			if name, _, _ := versionfile.PackageManager(p.text(read, "package.json")); name == tool {
				projects = append(projects, p)
			}
		} else if spec.NamesOwnVersion(tool) {
			projects = append(projects, p)
		}
	}
	return projects
}

// followProjects narrows a package manager's version to what its projects name. With any other version
// the manager would download that one in the sandbox, or refuse to run.
func (w *Want) followProjects(projects []project, read Reader) (problems strict.Problems) {
	for _, p := range projects {
		manifest := p.beside("package.json")
		name, wanted, _ := versionfile.PackageManager(p.text(read, "package.json"))
		switch named, err := version.Parse(version.NPM, wanted); {
		case name == "":
		case name != w.Name:
			problems.Addf(p.at, "is a lockfile of %s, and packageManager in %s is %.20q: give that manager's lockfile, or correct packageManager", w.Name, manifest, name)
		case err != nil || named.Exact == "":
			problems.Addf(p.at, "packageManager in %s has no exact version: write it as in %s@1.2.3", manifest, w.Name)
		case w.Range.Text != "" && !w.Range.Allows(named.Exact):
			problems.Addf(p.at, "packageManager in %s is %s@%s, and the image is to have %s. Make them the same, or remove tools.%[2]s", manifest, w.Name, named.Exact, *w)
		default:
			w.Range, w.File, w.Origin = named, manifest, p.at
		}
	}
	if w.Range.Text != "" || problems != nil {
		return problems
	}
	first := projects[0]
	w.Origin = first.at
	for _, file := range []string{first.beside("package.json"), first.Lockfile} {
		if err := w.readFile(read, first.From, file); err == nil {
			return nil
		} else if !errors.Is(err, versionfile.ErrSilent) {
			problems.Addf(first.at, "%v", err)
			return problems
		}
	}
	w.Range, _ = version.Parse(version.NPM, "latest")
	return nil
}

func goNeeds(image spec.Image, read Reader) (needs []Want) {
	for _, p := range projectsOf(image, spec.GoManager) {
		language, toolchain, _ := versionfile.GoLines(p.text(read, "go.mod"))
		for _, line := range []string{language, toolchain} {
			if oldest, err := version.Parse(version.NPM, ">="+strings.TrimPrefix(line, "go")); err == nil {
				needs = append(needs, Want{Range: oldest, Origin: p.at, File: p.beside("go.mod")})
			}
		}
	}
	return needs
}

// checkGo refuses a Go that would download a newer one in the sandbox.
func (w *Wanted) checkGo(image spec.Image) (problems strict.Problems) {
	has := image.Tools["go"].Version
	for _, need := range w.goNeeds {
		if has != "" && !need.Range.Allows(has) && !problems.Touch(need.Origin) && image.Env["GOTOOLCHAIN"] != "local" {
			problems.Addf(need.Origin, "%s needs Go %s, and the image is to have %s: raise tools.go, or give it version_file = %q", need.File, need.Range.Text, has, need.File)
		}
	}
	return problems
}
