package recipe

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// BuildIDSecret is the ID under which a client may supply a text that is new in every build. As a
// secret, it is no part of a cache key.
const BuildIDSecret = "msb/build-id"

// apt has two caches, so that the image and its build stages install side by side. A third
// passes the package lists from one to the other. Their IDs are in the hash.
const (
	imageCache      = "apt-image"
	buildStageCache = "apt-workshop"
	listsCache      = "apt-lists"
)

// packages installs what the tools need first, so that a new package of the user's redoes none of it.
func (b builder) packages(forTools []Step, more ...string) []Step {
	packages := withDefaults(b.image.Packages, more)
	steps := slices.Clone(forTools)
	for _, name := range slices.Sorted(maps.Keys(b.image.Apt.Sources)) {
		steps = append(steps, aptSource(name, b.image.Apt.Sources[name]))
	}
	if len(packages) > 0 {
		steps = append(steps, b.aptInstall("packages", packages...))
	}
	switch {
	case *b.image.Sudo:
		return b.withBasics(steps, "sudo", "ca-certificates", "sudo")
	case len(steps) > 0 || len(b.image.Tools) > 0:
		return b.withBasics(steps, "packages", "ca-certificates")
	}
	return steps
}

// withBasics installs our own needs with the first step's packages, which saves a run of apt. A source of the
// user's must not supply them, so before one they get a run of their own.
func (b builder) withBasics(steps []Step, origin strict.Path, basics ...string) []Step {
	if len(steps) == 0 || steps[0].Run.LooksUp.Install == nil {
		return slices.Insert(steps, 0, b.aptInstall(origin, basics...))
	}
	first := steps[0].Run.LooksUp.Install
	joined := b.aptInstall(origin, withDefaults(first, basics)...)
	joined.Label, joined.Run.LooksUp.Basics, joined.Run.LooksUp.Install = steps[0].Label, basics, first
	return append([]Step{joined}, steps[1:]...)
}

// withDefaults adds each of more whose version packages has not chosen.
func withDefaults(packages, more []string) []string {
	all := slices.Clone(packages)
	for _, name := range more {
		if !slices.ContainsFunc(packages, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			all = append(all, name)
		}
	}
	return all
}

func (b builder) aptInstall(origin strict.Path, packages ...string) Step {
	packages = slices.Compact(slices.Sorted(slices.Values(packages)))
	run := b.withApt(script("apt-install.sh", packages...), imageCache)
	run.LooksUp.Install, run.Priority = packages, aptPriority
	run.Mounts = append(run.Mounts,
		folderMount("build/dpkg", "path", "dpkg", "py3compile", "update-ca-certificates"),
		// dpkg syncs this journal several times for each package, and leaves it empty.
		Mount{Target: "/var/lib/dpkg/updates", Tmpfs: true},
		// Packages must not start their services during a build.
		Mount{Target: "/usr/sbin/policy-rc.d", File: "policy", From: &Source{Texts: []Text{{Path: "policy", Mode: 0o755, Content: "#!/bin/sh\nexit 101\n"}}}})
	return Step{Label: Label{"install packages: " + shorten(strings.Join(packages, " ")), origin}, Run: run}
}

// buildStage is a root with the given packages, for a command whose output alone reaches the image.
func (b builder) buildStage(packages ...string) []Step {
	if len(packages) == 0 {
		return b.baseSteps()
	}
	all := append([]string{"ca-certificates"}, packages...)
	run := b.withApt(script("apt-unpack.sh", all...), buildStageCache)
	run.LooksUp.Unpack = all
	return append(b.baseSteps(), Step{Label: Label{"fetch for the build: " + strings.Join(packages, " "), "base"}, Run: run})
}

// withApt queues a command for one of apt's caches.
func (b builder) withApt(run *Run, cache string) *Run {
	run = b.fetching(run)
	run.Mounts = append(run.Mounts,
		scriptMount("apt-lists.sh", "lists"), scriptMount("apt-own.awk", "own"),
		Mount{Target: scratchDir + "/build-id", Secret: &Secret{ID: BuildIDSecret, Optional: true}},
		Mount{Target: scratchDir + "/apt", Cache: &Cache{ID: cache, Wait: true}},
		Mount{Target: scratchDir + "/apt-shared", Cache: &Cache{ID: listsCache, Shared: true}},
	)
	return run
}

func aptSource(name string, source spec.AptSource) Step {
	label := Label{"add the apt source " + name, strict.Path("apt.sources").Key(name)}
	components := source.Components
	if flat := slices.ContainsFunc(source.Suites, func(s string) bool { return strings.HasSuffix(s, "/") }); !flat && len(components) == 0 {
		components = []string{"main"}
	}
	// The spec's rules leave no space or line break in any of these.
	entry := "Types: deb\nURIs: " + source.URL + "\nSuites: " + strings.Join(source.Suites, " ") + "\n"
	if len(components) > 0 {
		entry += "Components: " + strings.Join(components, " ") + "\n"
	}

	var key Source
	switch {
	case source.KeyFile != "":
		key.Context = &Selection{Origin: label.Origin.Key("key_file"), Path: path.Clean(source.KeyFile), Mode: 0o644, OneFile: true}
	case source.KeyURL != "":
		key.Download = &Download{Label: Label{"download the key of " + name, label.Origin}, URL: source.KeyURL, Digest: sha256Of(source.KeySHA256), Name: "key", Mode: 0o644}
	default:
		key.Texts = []Text{{Path: "key", Mode: 0o644, Content: source.Key}}
	}
	run := script("apt-source.sh", name, entry)
	run.Mounts = append(run.Mounts, Mount{Target: scratchDir + "/key", From: &key})
	run.LooksUp.Source = strings.Join(slices.Concat([]string{name}, source.Suites, components), " ")
	return Step{Label: label, Run: run}
}
