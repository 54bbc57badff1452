package clone

import (
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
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
	return fmt.Sprintf("%.40s@%.12s", strings.ReplaceAll(escape(name), "/", "_"), hostfile.Key(name))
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

// hostNames gives the tips of a listing under their names on the host.
func hostNames(l listing) []tip {
	var tips []tip
	taken := newNames()
	// msb/SANDBOX alone would stand for that one.
	taken.add("HEAD")
	for _, branch := range l.branches {
		name := escape(branch.name)
		if name == "" || len(name) > maxName || taken.collides(name) {
			name = flat(branch.name)
		}
		// Only a guest that lists a branch twice loses one here.
		if !taken.collides(name) {
			taken.add(name)
			tips = append(tips, tip{name, branch.id})
		}
	}
	for i, id := range l.detached {
		name := "@detached"
		if i > 0 {
			name += fmt.Sprint("-", i+1)
		}
		tips = append(tips, tip{name, id})
	}
	return tips
}
