package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Difference is how one image differs from another. Its texts come from the images, and are unchecked.
type Difference struct {
	// Packages and Settings have a line for each, as in "curl 1 -> 2".
	Packages []string     `json:"packages"`
	Settings []string     `json:"settings"`
	Files    []FileChange `json:"files"`
}

// FileChange is a path that differs.
type FileChange struct {
	Path string `json:"path"`
	// Change is added or removed, or lists those of content, mode, owner and time that differ.
	Change string `json:"change"`
	// Step made it: in the second image, or for a removed file in the first.
	Step string `json:"step"`
}

// Diff says what makes after of before.
func Diff(before, after *Inventory) Difference {
	d := Difference{
		Packages: append([]string{}, after.versions().Changes(before.versions())...),
		Settings: append([]string{}, after.settings().Changes(before.settings())...),
		Files:    []FileChange{},
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before.Files)), maps.Keys(after.Files))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		was, had := before.Files[name]
		switch is, has := after.Files[name]; {
		case !has:
			d.Files = append(d.Files, FileChange{name, "removed", was.Step})
		case !had:
			d.Files = append(d.Files, FileChange{name, "added", is.Step})
		case was.changes(is) != "":
			d.Files = append(d.Files, FileChange{name, was.changes(is), is.Step})
		}
	}
	return d
}

func (f File) changes(other File) string {
	var changes []string
	note := func(differs bool, what string) {
		if differs {
			changes = append(changes, what)
		}
	}
	note(f.Content != other.Content, "content")
	note(f.Mode != other.Mode, "mode")
	note(f.UID != other.UID || f.GID != other.GID, "owner")
	note(f.Time != other.Time && changes == nil, "time")
	return strings.Join(changes, ", ")
}

func (in *Inventory) versions() lock.Versions {
	versions := lock.Versions{}
	for _, p := range in.Packages {
		prefix, named := map[string]string{"deb": "", "generic": "tool "}[p.Kind]
		if !named {
			prefix = p.Kind + " "
		}
		versions.Add(prefix+p.Name, cmp.Or(p.Version, "unknown"))
	}
	return versions
}

func (in *Inventory) settings() lock.Versions {
	config, settings := in.Config.Config, lock.Versions{}
	set := func(name, value string) { settings.Add(name, strconv.Quote(value)) }
	set("user", config.User)
	set("workdir", config.WorkingDir)
	set("architecture", in.Config.Architecture)
	for name, words := range map[string][]string{"entrypoint": config.Entrypoint, "cmd": config.Cmd} {
		if len(words) > 0 {
			settings.Add(name, fmt.Sprintf("%q", words))
		}
	}
	for _, pair := range config.Env {
		name, value, _ := strings.Cut(pair, "=")
		set("env."+name, value)
	}
	for name, value := range config.Labels {
		// Ours only say again that the images differ.
		if !strings.HasPrefix(name, spec.LabelPrefix) {
			set("labels."+name, value)
		}
	}
	return settings
}
