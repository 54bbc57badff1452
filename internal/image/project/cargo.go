package project

import (
	"bytes"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// cargoSettings say where crates come from. The file's other keys can name a program to run, or hold a token.
type cargoSettings struct {
	Source map[string]struct {
		ReplaceWith string `toml:"replace-with,omitempty"`
		Registry    string `toml:"registry,omitempty"`
	} `toml:"source,omitempty"`
	Registries map[string]struct {
		Index string `toml:"index,omitempty"`
	} `toml:"registries,omitempty"`
}

type cargoManifest struct {
	Package struct{ Name string }

	Bin, Test, Bench, Example []struct{ Name, Path string }
}

var cargoPath = lexical.Pattern(`\bpath\s*=\s*["'](\.\.[^"']*)["']`)

// cargo takes the manifests of the workspace. `cargo fetch` wants the file of each target to be there, and reads none.
func (r *reader) cargo(lockfile string) error {
	var lock struct {
		Package []struct{ Name, Source string }
	}
	if err := keepTOML(r, lockfile, &lock); err != nil {
		return err
	}
	var own []string
	for _, locked := range lock.Package {
		if locked.Source == "" {
			own = append(own, locked.Name)
		}
	}
	root := path.Join(r.dir, "Cargo.toml")
	if err := keepTOML(r, root, new(cargoManifest)); err != nil {
		return err
	}
	names, err := r.Find(r.dir, []string{"**/Cargo.toml"})
	if err != nil {
		return err
	}
	for n := 0; n < len(names); n++ {
		name, dir := names[n], path.Dir(names[n])
		var manifest cargoManifest
		text, err := r.Read(name)
		// A repository also has the manifests of its tests, and of other workspaces.
		if err != nil || decodeTOML(name, text, &manifest) != nil || (name != root && !slices.Contains(own, manifest.Package.Name)) {
			continue
		}
		r.Texts[name] = text
		r.cargoTargets(dir, manifest)
		for _, found := range cargoPath().FindAllSubmatch(text, -1) {
			if outside, err := locate(dir, string(found[1])+"/Cargo.toml"); err == nil && !slices.Contains(names, outside) {
				names = append(names, outside)
			}
		}
	}
	return r.cargoSettings()
}

func (r *reader) cargoTargets(dir string, manifest cargoManifest) {
	if manifest.Package.Name == "" {
		return
	}
	files := []string{"src/lib.rs"}
	for folder, targets := range map[string][]struct{ Name, Path string }{"src/bin": manifest.Bin, "tests": manifest.Test, "benches": manifest.Bench, "examples": manifest.Example} {
		for _, target := range targets {
			if target.Path == "" {
				files = append(files, folder+"/"+target.Name+".rs")
			}
		}
	}
	// default-run may name the program that cargo finds by itself.
	if bytes.Contains(r.Texts[path.Join(dir, "Cargo.toml")], []byte("default-run")) {
		programs, _ := r.Find(dir, []string{"src/main.rs", "src/bin/*.rs", "src/bin/*/main.rs"})
		for _, program := range programs {
			r.Texts[program] = []byte{}
		}
		files = slices.DeleteFunc(files, func(file string) bool { return path.Dir(file) == "src/bin" })
	}
	for _, file := range files {
		if name, err := locate(dir, file); err == nil {
			r.Texts[name] = []byte{}
		}
	}
}

// cargoSettings reads the files that cargo would, from the workspace up to the top of the context.
func (r *reader) cargoSettings() error {
	for dir := r.dir; ; dir = path.Dir(dir) {
		for _, file := range []string{".cargo/config.toml", ".cargo/config"} {
			name := path.Join(dir, file)
			text, missing := r.Read(name)
			if missing != nil {
				continue
			}
			var settings cargoSettings
			if err := decodeTOML(name, text, &settings); err != nil {
				return err
			}
			if len(settings.Source)+len(settings.Registries) > 0 {
				r.Texts[name], _ = toml.Marshal(settings) // It has just been decoded.
			}
		}
		if dir == "." {
			return nil
		}
	}
}
