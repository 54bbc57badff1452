package main

import (
	_ "embed"
	"regexp"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

var (
	// version is set by the linker in a release, and by `make VERSION=...`.
	version string

	//go:embed CHANGELOG.md
	changelog string
	// archival is "COMMIT DESCRIPTION" in a source archive, because `git archive` fills it in.
	//
	//go:embed .git_archival.txt
	archival string
)

// source is what a build knows of the code that it was made from. Any field may be empty.
type source struct {
	// tag is that of this very commit.
	tag, commit string
	modified    bool
}

func buildVersion() string {
	if version != "" {
		return version
	}
	from, archived := archivedSource(archival)
	if info, ok := debug.ReadBuildInfo(); ok && !archived {
		from = stampedSource(info)
	}
	return from.version(changelog)
}

var (
	archiveLine = regexp.MustCompile(`^([0-9a-f]{40,}) (\S*)`)
	// afterATag is how `git describe` ends for a commit that has no tag of its own.
	afterATag = regexp.MustCompile(`-\d+-g[0-9a-f]+$`)
	// newestHeading is the release that the code leads up to.
	newestHeading = regexp.MustCompile(`(?m)^## (\d+\.\d+\.\d+)\b`)
)

func archivedSource(text string) (from source, archived bool) {
	match := archiveLine.FindStringSubmatch(text)
	if match == nil {
		return from, false
	}
	if from.commit = match[1]; !afterATag.MatchString(match[2]) {
		from.tag = match[2]
	}
	return from, true
}

// stampedSource reads the module's version, which Go takes from git or from `go install ...@VERSION`.
func stampedSource(info *debug.BuildInfo) source {
	stamp, modified := strings.CutSuffix(info.Main.Version, "+dirty")
	from := source{tag: stamp, modified: modified}
	if module.IsPseudoVersion(stamp) {
		from.tag = ""
		from.commit, _ = module.PseudoVersionRev(stamp) // A pseudo-version always has one.
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			from.commit = setting.Value
		}
	}
	return from
}

// version is the tag of a release. Terraform passes over a pre-release unless a configuration names
// it exactly, so every other build is marked by build metadata, as in 0.3.0+dev.53e87de0a1b2.
func (s source) version(changelog string) string {
	if semver.IsValid(s.tag) && !s.modified {
		return strings.TrimPrefix(s.tag, "v")
	}
	text := newestHeading.FindStringSubmatch(changelog)[1] + "+dev"
	if s.commit != "" {
		text += "." + s.commit[:min(len(s.commit), 12)]
	}
	if s.modified {
		text += ".modified"
	}
	return text
}
