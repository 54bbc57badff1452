package clone

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// maxWorktrees is for one repository.
const maxWorktrees = 1000

// findings is the answer of guest/snapshot.sh.
type findings struct {
	tips []tip
	// trees has the guest's directory for each tip that is a worktree's.
	trees    map[string]string
	nested   []nested
	problems []string
}

// nested is a repository that the guest has found inside another.
type nested struct {
	dir string
	// below is its path in the worktree, and empty for the repository of a submodule alone.
	below string
}

// fetchFiles brings what is not committed in a repository's worktrees, and gives the repositories inside them.
func (f *fetcher) fetchFiles(ctx context.Context, s *source) []nested {
	var found findings
	err := s.receive(ctx, func(pack io.Writer) (_ []tip, err error) {
		command, out := script("snapshot", s.dir, s.host.format), &headed{rest: pack}
		command.Stdin = asLines(slices.Sorted(maps.Keys(s.shared)))
		if err := f.capture(ctx, command, out); err != nil {
			return nil, err
		}
		found, err = out.parse(s.host.format)
		return s.lacking(found.tips), err
	})
	for _, problem := range found.problems {
		s.report.fail("some files were not fetched: %s", oneLine(problem))
	}
	if err == nil {
		// A worktree that is clean again must not seem to have the changes of an earlier fetch.
		outdated := slices.DeleteFunc(slices.Collect(maps.Keys(s.before)), func(name string) bool { return !strings.HasPrefix(name, uncommittedName) })
		err = s.track(ctx, found.tips, outdated)
	}
	if err != nil {
		s.report.fail("what is not committed could not be fetched: %v", err)
		return found.nested
	}
	for _, t := range found.tips {
		if tree, isWorktree := found.trees[t.name]; isWorktree {
			s.noteChanges(ctx, t, tree)
		}
	}
	return found.nested
}

// noteChanges names the files in which a snapshot differs from its HEAD.
func (s *source) noteChanges(ctx context.Context, t tip, tree string) {
	var changed lexical.Head // The names only inform, so the first few will do.
	_ = s.host.stream(ctx, nil, &changed, "diff-tree", "-r", "-z", "--name-only", "--no-renames", t.id+"^", t.id, "--")
	names := strings.Split(string(changed), "\x00")
	for _, name := range names[:len(names)-1] {
		if t.name != uncommittedName {
			name = tree + "/" + name
		}
		s.report.noteUncommitted(name)
	}
}

// headed splits a stream into records that end in NUL, an empty one, and the rest.
type headed struct {
	records []byte
	ended   bool
	rest    io.Writer
}

func (h *headed) Write(data []byte) (int, error) {
	size := len(data)
	for !h.ended && len(data) > 0 {
		part, after, whole := bytes.Cut(data, []byte{0})
		h.ended = len(part) == 0 && (len(h.records) == 0 || h.records[len(h.records)-1] == 0)
		if h.records, data = append(h.records, part...), after; whole {
			h.records = append(h.records, 0)
		}
		if len(h.records) > maxAnswer {
			return 0, errLongAnswer
		}
	}
	_, err := h.rest.Write(data)
	return size, err
}

func (h *headed) parse(format string) (findings, error) {
	if !h.ended {
		return findings{}, fmt.Errorf("the guest's answer %s is cut short", printable(string(h.records)))
	}
	found, taken, tree := findings{trees: map[string]string{}}, newNames(), ""
	for record := range strings.SplitSeq(string(h.records), "\x00") {
		switch kind, value, _ := strings.Cut(record, " "); kind {
		case "tree":
			tree = value
		case "nested":
			found.nested = append(found.nested, nested{path.Join("/", tree, value), value})
		case "gitdir":
			found.nested = append(found.nested, nested{dir: path.Join("/", value)})
		case "problem":
			found.problems = append(found.problems, value)
		case "commit", "lfs":
			id, worktree, _ := strings.Cut(value, " ")
			if err := checkID(id, format, record); err != nil {
				return findings{}, err
			}
			name := uncommittedName
			if kind == "lfs" {
				name = lfsName
			} else if worktree != "" {
				name = taken.give(uncommittedName+"-", strings.ReplaceAll(worktree, "/", "_"))
			}
			if name == "" || len(found.tips) > maxWorktrees || slices.ContainsFunc(found.tips, func(t tip) bool { return t.name == name }) {
				return findings{}, fmt.Errorf("the guest names a worktree twice, or more than %d", maxWorktrees)
			}
			if found.tips = append(found.tips, tip{name: name, id: id}); kind == "commit" {
				found.trees[name] = tree
			}
		}
	}
	return found, nil
}
