package clone

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var errNoClone = errors.New("the guest has no repository there")

// listing is what the guest says that one of its repositories holds. Only its IDs are checked.
type listing struct {
	// repository is the same for all worktrees of one repository.
	repository string
	// otherRefs are those outside the branches, tags and remotes, such as notes.
	branches, tags, otherRefs []tip
	// detached is the commits that its worktrees are at, and that no ref holds.
	detached, stashes []string
	// remotes is the tips of its remotes, and boundary where its history ends.
	remotes, boundary []string
	// pushed has the branches and tags, by ID, whose commits a remote has too.
	pushed map[string]bool
}

// tip is a name for an object.
type tip struct {
	name, id string
	// anyKind means that the object need not be a commit.
	anyKind bool
}

// fits reports whether the tip may lead to an object of that type. The type is empty for a missing one.
func (t tip) fits(kind string) bool { return kind == "commit" || (t.anyKind && kind != "") }

func idsOf(tips []tip) (ids []string) {
	for _, t := range tips {
		ids = append(ids, t.id)
	}
	return ids
}

func (l listing) ids() []string {
	return slices.Concat(idsOf(l.branches), idsOf(l.tags), idsOf(l.otherRefs), l.detached, l.stashes, l.remotes)
}

var objectID = map[string]func() *regexp.Regexp{"sha1": lexical.Pattern(`^[0-9a-f]{40}$`), "sha256": lexical.Pattern(`^[0-9a-f]{64}$`)}

func checkID(id, format, line string) error {
	if objectID[format] == nil || !objectID[format]().MatchString(id) {
		return fmt.Errorf("the guest's list of refs has the line %s, which names no %s object", printable(strings.TrimSpace(line)), format)
	}
	return nil
}

func list(ctx context.Context, guest Guest, dir, format string) (listing, error) {
	out, err := Answer(ctx, guest, script("list", dir))
	if err != nil {
		return listing{}, err
	}
	if out == "absent\n" {
		return listing{}, errNoClone
	}
	l := listing{pushed: map[string]bool{}}
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if err := checkID(id, format, line); err != nil {
			return listing{}, err
		}
		l.add(id, name)
	}
	return l, nil
}

func (l *listing) add(id, name string) {
	ref, isRef := strings.CutPrefix(name, "refs/")
	switch dir, rest, _ := strings.Cut(ref, "/"); {
	case isRef && dir == "heads":
		l.branches = append(l.branches, tip{name: rest, id: id})
	case isRef && dir == "tags":
		l.tags = append(l.tags, tip{name: rest, id: id, anyKind: true})
	// git maintenance keeps its own copy of the remotes in refs/prefetch.
	case isRef && (dir == "remotes" || dir == "prefetch"):
		l.remotes = append(l.remotes, id)
	case ref == "stash":
		// The newest stash is listed twice: as the ref, and as the first entry of its log.
		if len(l.stashes) != 1 || l.stashes[0] != id {
			l.stashes = append(l.stashes, id)
		}
	case isRef:
		l.otherRefs = append(l.otherRefs, tip{name: ref, id: id, anyKind: true})
	case name == "repository":
		l.repository = id
	case name == "detached":
		l.detached = append(l.detached, id)
	case name == "shallow":
		l.boundary = append(l.boundary, id)
	case name == "pushed":
		l.pushed[id] = true
	}
}
