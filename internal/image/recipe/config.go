package recipe

import (
	"maps"
	"slices"
	"strings"
)

// SystemPath is the PATH of the recipe's own commands, and part of every image's.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Config is what the image says about itself. It never has an entrypoint or a command, because
// msb runs neither.
type Config struct {
	User    string
	Workdir string
	// Path is the image's PATH. "$PATH" in it stands for the base's.
	Path []string
	// Defaults yield to the base's variables, and Env overrides them.
	Defaults map[string]string `json:",omitempty"`
	Env      map[string]string `json:",omitempty"`
	Labels   map[string]string `json:",omitempty"`
}

// Environ is the image's environment on a base that has the given one.
func (c Config) Environ(base []string) []string {
	env := map[string]string{"PATH": SystemPath}
	maps.Copy(env, c.Defaults)
	for _, pair := range base {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	// These would describe the base's user, who is not the image's.
	delete(env, "HOME")
	delete(env, "USER")
	var dirs []string
	for _, dir := range expandPath(c.Path, strings.Split(env["PATH"], ":")) {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	maps.Copy(env, c.Env)
	env["PATH"] = strings.Join(dirs, ":")
	return environ(env)
}

func expandPath(dirs, inherited []string) []string {
	var expanded []string
	for _, dir := range dirs {
		if dir == "$PATH" || dir == "${PATH}" {
			expanded = append(expanded, inherited...)
		} else {
			expanded = append(expanded, dir)
		}
	}
	return expanded
}

func environ(env map[string]string) []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, name+"="+env[name])
	}
	return pairs
}
