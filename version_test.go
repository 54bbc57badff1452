package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/semver"
)

const (
	someChangelog = "# Changelog\n\n## 0.4.0\n\n### 1.2.3\n\n## 0.3.0\n"
	someCommit    = "1a2b3c4d5e6f70819a2b3c4d5e6f70819a2b3c4d"
)

func TestTheVersionOfWhatGoStamps(t *testing.T) {
	for _, build := range []struct{ how, stamp, revision, want string }{
		{"a tag's checkout", "v0.3.0", someCommit, "0.3.0"},
		{"go install of a tag", "v0.3.0", "", "0.3.0"},
		{"a candidate's tag", "v0.4.0-rc.1", someCommit, "0.4.0-rc.1"},
		{"an edited tag", "v0.3.0+dirty", someCommit, "0.4.0+dev.1a2b3c4d5e6f.modified"},
		{"after a tag", "v0.3.1-0.20270101000000-1a2b3c4d5e6f", someCommit, "0.4.0+dev.1a2b3c4d5e6f"},
		{"no tags", "v0.0.0-20270101000000-1a2b3c4d5e6f+dirty", someCommit, "0.4.0+dev.1a2b3c4d5e6f.modified"},
		{"go install of a branch", "v0.0.0-20270101000000-1a2b3c4d5e6f", "", "0.4.0+dev.1a2b3c4d5e6f"},
		{"copied files", "(devel)", "", "0.4.0+dev"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: build.stamp}}
		if build.revision != "" {
			info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: build.revision}}
		}
		assert.Equal(t, build.want, stampedSource(info).version(someChangelog), build.how)
	}
}

func TestTheVersionOfASourceArchive(t *testing.T) {
	dir := t.TempDir()
	sh := func(script string) string {
		cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@example.test "$@"; }; `+script, "sh", dir)
		out, err := cmd.Output()
		require.NoError(t, err, script)
		return string(out)
	}
	versionAfter := func(script string) (version, commit string) {
		from, archived := archivedSource(sh(`cd "$1"; ` + script + `; git archive HEAD | tar -xO .git_archival.txt`))
		require.True(t, archived)
		return from.version(someChangelog), sh(`git -C "$1" rev-parse HEAD`)[:12]
	}
	_, archived := archivedSource(sh(`cp .gitattributes .git_archival.txt "$1"; cat .git_archival.txt`))
	require.False(t, archived, "a checkout has the placeholder")

	version, commit := versionAfter("git init -q; git add .; git commit -qm one")
	assert.Equal(t, "0.4.0+dev."+commit, version)
	version, _ = versionAfter("git tag v0.3.0")
	assert.Equal(t, "0.3.0", version)
	version, commit = versionAfter("git commit -q --allow-empty -m two")
	assert.Equal(t, "0.4.0+dev."+commit, version)
}

func TestTheChangelogIsNewestFirstAndHasEachRecordedRelease(t *testing.T) {
	var headings []string
	for _, match := range newestHeading.FindAllStringSubmatch(changelog, -1) {
		if len(headings) > 0 {
			assert.Positive(t, semver.Compare("v"+headings[len(headings)-1], "v"+match[1]))
		}
		headings = append(headings, match[1])
	}
	fixtures, err := filepath.Glob("internal/test/acceptance/survival/testdata/releases/*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		assert.Contains(t, headings, filepath.Base(fixture))
	}
	assert.Regexp(t, `^`+regexp.QuoteMeta(headings[0])+`\+dev`, buildVersion(), "a test's program is no release")
}
