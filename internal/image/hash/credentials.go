package hash

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"

	"github.com/msb-terraform/terraform-provider-msb/internal/credential"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/gitindex"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Credential is a selected file that holds credentials. Such a file is refused, and not left out,
// because the hash must not depend on what one checkout's git tracks.
type Credential struct {
	// Source is the file's place in the context.
	Source string
	// LoginLine is set for a login in a package's address, which neither git nor an exception excuses.
	LoginLine int
}

// Credentials finds the credentials in a selection's tree that the user has not asked for by name. It reads
// only the few files whose names make them suspect.
func (c *Context) Credentials(selection *recipe.Selection, tree *Tree) (found []Credential, err error) {
	exclude, err := newFilter(selection.Exclude)
	if err != nil {
		return nil, err
	}
	prebaked := selection.Origin.Root() == "prebake"
	for i := range tree.Entries {
		entry := &tree.Entries[i]
		if !entry.Mode.IsRegular() {
			continue
		}
		kind := credential.KindOf(c.dir, entry.Source)
		// A set's own files can have any name.
		_, derived := tree.texts[entry.Path]
		namesPackages := kind == credential.Lockfile || (prebaked && (selection.OneFile || derived || kind == credential.Manifest))
		if (kind == credential.Ordinary && !entry.isKey && !namesPackages) || (!prebaked && credential.InPackage(entry.Source)) {
			continue
		}
		content, err := tree.ReadFile(entry)
		if err != nil {
			return nil, err
		}
		if namesPackages {
			if line := credential.DependencyLoginLine(content); line > 0 {
				found = append(found, Credential{entry.Source, line})
				continue
			}
		}
		asked := c.ignore.names(entry.Source) || exclude.names(entry.Path) || (!prebaked && selects(selection, tree, entry.Source))
		if !asked && (entry.isKey || kind.HeldIn(content)) {
			found = append(found, Credential{Source: entry.Source})
		}
	}
	return found, nil
}

// selects reports whether a step or a Dockerfile gives the path of this very file.
func selects(selection *recipe.Selection, tree *Tree, source string) bool {
	if selection.InPlace == nil {
		// A link such as .env may lead to the file, but a link with a harmless name must not.
		return path.Clean(selection.Path) == source || (tree.OneFile && credential.KindOf("", selection.Path) == credential.Store)
	}
	return slices.ContainsFunc(selection.InPlace, func(read recipe.Read) bool {
		return read.Path == source || slices.ContainsFunc(read.Include, func(include string) bool { return path.Join(read.Path, include) == source })
	})
}

var escapePattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// names reports whether an exception matches file, and ends in the file's own name.
func (f *filter) names(file string) bool {
	return f != nil && slices.ContainsFunc(f.exceptions, func(exception []string) bool {
		matched, _ := patternmatcher.MatchesOrParentMatches(file, []string{path.Join(exception...)}) // newFilter tried the pattern
		return matched && exception[len(exception)-1] == escapePattern.Replace(path.Base(file))
	})
}

// Refusals is RefusalsIn for a context on this host.
func (c *Context) Refusals(found []Credential) []string {
	const largestIndex = 512 << 20
	read := func(path string) []byte {
		data, _ := hostfile.ReadAtMost(path, largestIndex) // What cannot be read tracks nothing.
		return data
	}
	return RefusalsIn(c.dir, hostfile.Abbreviate(cmp.Or(c.ignoreFile, filepath.Join(c.dir, ".dockerignore"))), read, found)
}

// RefusalsIn says what to do about each credential that git does not track. read gives the files
// of the repositories around the context at dir.
func RefusalsIn(dir, ignoreFile string, read func(path string) []byte, found []Credential) (refusals []string) {
	var files []string
	for _, c := range found {
		files = append(files, path.Join(dir, c.Source))
	}
	tracked := gitindex.Tracked(read, files)
	for i, c := range found {
		switch name, pattern := lexical.Printable(c.Source), lexical.Printable(escapePattern.Replace(c.Source)); {
		case c.LoginLine > 0:
			refusals = append(refusals, fmt.Sprintf("line %d of %s has an address with a login, which would be kept in the image: "+
				"remove the login from that file, and give it to the build as a build secret", c.LoginLine, name))
		case !tracked[files[i]]:
			refusals = append(refusals, fmt.Sprintf("%s holds credentials and git does not track it, so it is refused. To ignore it, add the line %s to %s. "+
				"To put it in the image, ask for it by name with the line !%[2]s", name, pattern, ignoreFile))
		}
	}
	const most = 10
	if len(refusals) > most {
		return append(refusals[:most], fmt.Sprintf("%d more files hold credentials: deal with the others first", len(refusals)-most))
	}
	return refusals
}
