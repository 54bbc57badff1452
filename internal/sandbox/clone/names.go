package clone

import (
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// maxName keeps a name within what a file system allows one file.
const maxName = 200

// escape makes any text a part of a ref's name that means nothing to git, a shell or a terminal.
// An ordinary branch's name stays as it is. The result has no @, so a name with one is ours.
func escape(name string) string {
	var out strings.Builder
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		first, rest := i == 0 || name[i-1] == '/', name[i+size:]
		var plain bool
		switch r {
		case '/':
			plain = !first && rest != ""
		case '.':
			part, _, _ := strings.Cut(rest, "/")
			plain = !first && name[i-1] != '.' && part != "" && !strings.EqualFold(part, "lock")
		case '-', '+':
			plain = !first
		default:
			plain = r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
		}
		if plain {
			out.WriteRune(r)
		} else {
			for _, b := range []byte(name[i : i+size]) {
				fmt.Fprintf(&out, "%%%02X", b)
			}
		}
		i += size
	}
	return out.String()
}

// flat is a short name of one part, which is name's alone.
func flat(name string) string {
	return fmt.Sprintf("%.40s@%.12s", strings.ReplaceAll(escape(name), "/", "_"), lexical.Key(name))
}

// fold gives one form to the names that some file system takes for the same.
func fold(name string) string { return cases.Fold().String(norm.NFKC.String(name)) }

// names is a set of refs that can exist together as files, on any file system.
type names struct{ files, dirs map[string]bool }

func newNames() names { return names{map[string]bool{}, map[string]bool{}} }

func (n names) collides(name string) bool {
	name = fold(name)
	taken := n.dirs[name]
	for ; name != "." && name != "/"; name = path.Dir(name) {
		taken = taken || n.files[name]
	}
	return taken
}

func (n names) add(name string) {
	name = fold(name)
	n.files[name] = true
	for name = path.Dir(name); name != "." && name != "/"; name = path.Dir(name) {
		n.dirs[name] = true
	}
}

// The names that are ours, beside the guest's branches.
const (
	detachedName    = "@detached"
	uncommittedName = "@uncommitted"
	lfsName         = "@lfs"
	stashesDir      = "@stash/"
	tagsDir         = "@tags/"
	otherRefsDir    = "@refs/"
)

// give escapes a name of the guest's, so that it can exist below dir. It is empty for a name that was given before.
func (n names) give(dir, guestName string) string {
	name := dir + escape(guestName)
	if name == dir || len(name) > maxName || n.collides(name) {
		name = dir + flat(guestName)
	}
	if n.collides(name) {
		return ""
	}
	n.add(name)
	return name
}

// hostNames gives the tips of a listing under their names on the host.
func hostNames(l listing) []tip {
	var tips []tip
	taken := newNames()
	// msb/SANDBOX alone would stand for msb/SANDBOX/HEAD.
	taken.add("HEAD")
	add := func(dir string, guestTips []tip) {
		for _, t := range guestTips {
			if t.name = taken.give(dir, t.name); t.name != "" {
				tips = append(tips, t)
			}
		}
	}
	add("", l.branches)
	for i, id := range l.detached {
		name := detachedName
		if i > 0 {
			name += fmt.Sprint("-", i+1)
		}
		tips = append(tips, tip{name: name, id: id})
	}
	// A stash's number changes with each new one, so it goes by its ID.
	for _, id := range l.stashes {
		if name := stashesDir + id[:12]; !taken.collides(name) {
			taken.add(name)
			tips = append(tips, tip{name: name, id: id})
		}
	}
	add(tagsDir, l.tags)
	add(otherRefsDir, l.otherRefs)
	return tips
}
