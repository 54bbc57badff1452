package files

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// manifestPath lists what the guest was last given. It lies on the disk that it describes, so a new disk or a restored one needs no record on the host.
const manifestPath = "./.local/state/msbtf/files"

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed write.sh
	writeScript string
)

// Guest runs a program as the guest's user, and gives what it printed. Nothing of that is trusted.
type Guest func(ctx context.Context, args []string, stdin io.Reader) (string, error)

// Copy is a Tree, and its path in the guest.
type Copy struct {
	*Tree
	Guest string
}

// found is what the guest says of its files, by their paths from its home.
type found struct {
	// given are the versions that the last sync wrote, and has the checksums of what is there now.
	given, has map[string]string
}

// Sync brings the guest's copies up to date, and removes those that are no longer asked for. It loses nothing that the guest has written.
func Sync(ctx context.Context, guest Guest, copies []Copy) (warnings []string, err error) {
	wanted := map[string]file{}
	// The entry with the longer path names a part of the other, and wins.
	for _, c := range slices.SortedFunc(slices.Values(copies), func(a, b Copy) int { return len(a.Guest) - len(b.Guest) }) {
		for _, f := range c.files {
			wanted[fromHome(path.Join(c.Guest, f.below))] = f
		}
	}
	paths := slices.Sorted(maps.Keys(wanted))
	answer, err := guest(ctx, []string{"/bin/sh", "-c", surveyScript, "survey", manifestPath}, strings.NewReader(strings.Join(paths, "\n")+"\n"))
	if err != nil {
		return nil, err
	}
	c := parse(answer).compare(wanted)
	if c.isEmpty {
		return nil, nil
	}
	_, err = guest(ctx, []string{"/bin/sh", "-c", writeScript, "write"}, c.encode(wanted))
	return c.warnings[:min(len(c.warnings), maxWarnings)], err
}

const maxWarnings = 50

func fromHome(guestPath string) string {
	if below, inHome := strings.CutPrefix(guestPath, spec.Home); inHome {
		return "." + below
	}
	return guestPath
}

func shown(guestPath string) string {
	if below, inHome := strings.CutPrefix(guestPath, "./"); inHome {
		guestPath = spec.Home + "/" + below
	}
	return fmt.Sprintf("%.300q", guestPath)
}

func parse(answer string) found {
	f := found{map[string]string{}, map[string]string{}}
	for line := range strings.SplitSeq(answer, "\n") {
		kind, rest, _ := strings.Cut(line, " ")
		switch version, name, whole := strings.Cut(rest, "  "); {
		case !whole:
		case kind == "given":
			f.given[name] = version
		case kind == "has":
			f.has[name] = version
		}
	}
	return f
}

// change is what a sync does.
type change struct {
	// orders are the lines for write.sh.
	orders, writes, warnings []string
	isEmpty                  bool
}

func (f found) compare(wanted map[string]file) (c change) {
	sumOf := func(version string) string { return strings.TrimSuffix(version, "+x") }
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		version, given, has := wanted[name].version(), f.given[name], f.has[name]
		// While the host's file is as it was, the guest's own edit stays in force.
		if has != "" && given == version {
			continue
		}
		if c.writes = append(c.writes, name); has != "" && has != sumOf(given) && has != sumOf(version) {
			suffix := ".guest-" + lexical.Key(has)[:8]
			c.orders = append(c.orders, "keep "+suffix+" "+name)
			c.warnings = append(c.warnings, fmt.Sprintf("The guest had its own %s. That is now %s, and yours has its place.", shown(name), shown(name+suffix)))
		}
	}
	dropped := slices.DeleteFunc(slices.Sorted(maps.Keys(f.given)), func(name string) bool { _, stays := wanted[name]; return stays })
	for _, name := range dropped {
		switch f.has[name] {
		case "":
		case sumOf(f.given[name]):
			c.orders = append(c.orders, "remove - "+name)
		default:
			c.warnings = append(c.warnings, fmt.Sprintf("%s is no longer copied. It stays in the guest, because the guest has changed it.", shown(name)))
		}
	}
	c.isEmpty = len(c.writes)+len(dropped) == 0
	return c
}

// encode puts the manifest last, so that a sync which is cut short is made again.
func (c change) encode(wanted map[string]file) io.Reader {
	var out, manifest bytes.Buffer
	for _, order := range append(c.orders, "") {
		fmt.Fprintln(&out, order)
	}
	archive := tar.NewWriter(&out)
	add := func(name string, f file) {
		header := &tar.Header{Name: name, Size: int64(len(f.content)), Mode: 0o644, ModTime: time.Now().Truncate(time.Second), Format: tar.FormatGNU}
		if f.executable {
			header.Mode = 0o755
		}
		// A buffer takes any write, and this format any name.
		_ = archive.WriteHeader(header)
		_, _ = archive.Write(f.content)
	}
	for _, name := range c.writes {
		add(name, wanted[name])
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		fmt.Fprintf(&manifest, "%s  %s\n", wanted[name].version(), name)
	}
	add(manifestPath, file{content: manifest.Bytes()})
	_ = archive.Close()
	return &out
}
