package spec

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

//go:embed python-builds.txt
var pythonBuilds string

var pythonBuildDate = lexical.Pattern(`^20\d{6}$`)

// pythonBuild takes VERSION or VERSION+DATE apart. date is empty for a version that we know no build of.
func pythonBuild(given string) (version, date string) {
	version, date, dated := strings.Cut(given, "+")
	if !dated {
		_, rest, _ := strings.Cut(pythonBuilds, "\n"+version+" ")
		date, _, _ = strings.Cut(rest, "\n")
	}
	return version, date
}

func knownPythons() (versions []string) {
	for line := range strings.Lines(pythonBuilds) {
		versions = append(versions, strings.Fields(line)[0])
	}
	return versions
}

// pythonArchive is a build of python-build-standalone, because python.org publishes none for Linux.
func pythonArchive(t Target) Archive {
	version, date := pythonBuild(t.Version)
	flavour := "install_only_stripped"
	if date < "20240726" {
		flavour = "install_only"
	}
	// An older build's pip looks for python3.N beside the link that it was started by.
	minor := "python" + version[:max(strings.LastIndex(version, "."), 0)]
	return Archive{
		Path:      fmt.Sprintf("%s/cpython-%s+%[1]s-%[3]s-unknown-linux-gnu-%[4]s.tar.gz", date, version, t.Arch("x86_64", "aarch64"), flavour),
		Checksums: date + "/SHA256SUMS",
		Links:     append([]string{minor + "=bin/" + minor}, pythonLinks...),
	}
}

var pythonLinks = []string{"python=bin/python3", "python3=bin/python3", "pip=bin/pip3", "pip3=bin/pip3"}

func checkPython(t Target, tools Tools) error {
	version, date := pythonBuild(t.Version)
	switch {
	case tools["python"].Source == SourceCondaForge && version != t.Version:
		return fmt.Errorf("conda-forge's versions have no date: write %q", version)
	case tools["python"].Source != SourceCondaForge && !pythonBuildDate().MatchString(date):
		return fmt.Errorf(`this release knows no build of Python %s. Add the date of a release of python-build-standalone that has it, as in "%[1]s+20260929", or set source = %q`,
			version, SourceCondaForge)
	}
	return nil
}
