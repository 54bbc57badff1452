package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// repository is one on the host.
type repository struct {
	git
	// common is the directory that its worktrees share, and format its kind of hash.
	common, format string
}

// open takes the top of a checkout, or a bare repository.
func open(ctx context.Context, dir string) (*repository, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: correct the path", dir)
	}
	if err != nil {
		return nil, err
	}
	r := &repository{git: git{dir: resolved}}
	facts, err := r.run(ctx, "rev-parse", "--show-object-format", "--is-inside-work-tree", "--git-common-dir")
	if isRefusal(err) {
		return nil, fmt.Errorf("%s is not a repository that git will open (%w): give the top of a checkout", dir, err)
	}
	if err != nil {
		return nil, err
	}
	fields := strings.SplitN(facts, "\n", 3)
	if len(fields) < 3 || strings.HasPrefix(fields[0], "-") {
		return nil, errors.New("this machine's git is too old for clones: install 2.29 or later")
	}
	if r.format, r.common = fields[0], fields[2]; !filepath.IsAbs(r.common) {
		r.common = filepath.Join(resolved, r.common)
	}
	top := r.common
	if fields[1] == "true" {
		if top, err = r.run(ctx, "rev-parse", "--show-toplevel"); err != nil {
			return nil, err
		}
	}
	if !sameFile(top, resolved) {
		return nil, fmt.Errorf("%s is only a part of the repository %s, and a clone holds all of one: give that", dir, top)
	}
	return r, nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// GitDir is where the repository at host keeps its objects, refs and settings.
func GitDir(ctx context.Context, host string) (string, error) {
	r, err := open(ctx, host)
	if err != nil {
		return "", err
	}
	return r.common, nil
}

// Find says why the host's repository can no longer be opened.
func (s Spec) Find(ctx context.Context) error {
	_, err := open(ctx, s.Host)
	return err
}

// Check says why the clone could not be made now, and which of its keys is at fault.
func (s Spec) Check(ctx context.Context) (key string, err error) {
	r, err := open(ctx, s.Host)
	if err == nil {
		err = r.checkWhole(ctx)
	}
	if err != nil {
		return "host", err
	}
	at, err := r.resolve(ctx, s.Ref)
	if err != nil || !s.Uncommitted {
		return "ref", err
	}
	return "uncommitted", r.checkCheckedOut(ctx, at)
}

// Holds reports whether the clone's history has a file of the host's checkout. file is free of links.
func (s Spec) Holds(ctx context.Context, file string) bool {
	dir, err := filepath.EvalSymlinks(s.Host)
	if err != nil || !lexical.Within(file, dir) {
		return false
	}
	r, err := open(ctx, dir)
	if err != nil {
		return false
	}
	at, _ := r.resolve(ctx, s.Ref)
	commit, _ := r.with("GIT_LITERAL_PATHSPECS=1").run(ctx, "rev-list", "--max-count=1", "--full-history", at.commit, "--", file)
	return commit != ""
}

func (r *repository) checkWhole(ctx context.Context) error {
	partial, err := r.ask(ctx, "config", "--get-regexp", `^(extensions\.partialclone|remote\..*\.partialclonefilter)$`)
	if partial != "" {
		return fmt.Errorf("%s is a partial clone, which lacks some of its own history: give a clone that was made without --filter. One with --depth will do", r.dir)
	}
	return err
}

// start is where a clone begins.
type start struct {
	// commit is empty in a repository that has none yet, and branch for a tag or a bare commit.
	commit, branch string
	// name is what the guest calls it, after host/.
	name string
}

func (r *repository) resolve(ctx context.Context, ref string) (start, error) {
	full, err := r.fullName(ctx, ref)
	if err != nil {
		return start{}, err
	}
	at, revision := start{name: "HEAD"}, full
	switch parts := strings.SplitN(full, "/", 3); {
	case len(parts) < 3 && ref == "":
		revision = "HEAD"
	case len(parts) < 3:
		revision = ref
	case parts[1] == "heads":
		at.branch, at.name = parts[2], parts[2]
	case parts[1] == "remotes":
		_, at.branch, _ = strings.Cut(parts[2], "/")
		at.name = parts[2]
	default:
		at.name = parts[2]
	}
	if at.commit, err = r.ask(ctx, "rev-parse", "--verify", "--quiet", revision+"^{commit}"); err == nil && at.commit == "" && (ref != "" || at.branch == "") {
		err = fmt.Errorf("%s has no branch, tag or commit %q: give one that it has, or leave ref out for its current branch", r.dir, revision)
	}
	return at, err
}

// fullName is empty where ref names no ref. A branch wins over a tag, as in a checkout.
func (r *repository) fullName(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		return r.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	}
	if err := spec.CheckRef(ref); err != nil {
		return "", err
	}
	if found, err := r.ask(ctx, "show-ref", "--verify", "refs/heads/"+ref); found != "" || err != nil {
		return "refs/heads/" + ref, err
	}
	return r.ask(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", ref)
}

// kindsOf gives the type of each of ids that g has.
func kindsOf(ctx context.Context, g git, ids []string) (map[string]string, error) {
	out, err := g.feed(ctx, slices.Compact(slices.Sorted(slices.Values(ids))), "cat-file", "--batch-check=%(objectname) %(objecttype)")
	kinds := map[string]string{}
	for line := range strings.Lines(out) {
		if id, kind, _ := strings.Cut(strings.TrimSpace(line), " "); kind != "missing" {
			kinds[id] = kind
		}
	}
	return kinds, err
}

// whole gives the type of each of ids that is here with all that it needs.
func (r *repository) whole(ctx context.Context, ids []string) (map[string]string, error) {
	kinds, err := kindsOf(ctx, r.git, ids)
	if err != nil {
		return nil, err
	}
	if err = connected(ctx, r.git, slices.Collect(maps.Keys(kinds))); isRefusal(err) {
		return map[string]string{}, nil
	}
	return kinds, err
}

// commits keeps those of ids that are commits here, with all that they need.
func (r *repository) commits(ctx context.Context, ids []string) ([]string, error) {
	kinds, err := r.whole(ctx, ids)
	maps.DeleteFunc(kinds, func(_, kind string) bool { return kind != "commit" })
	return slices.Sorted(maps.Keys(kinds)), err
}

// connected makes sure that no object is missing below ids.
func connected(ctx context.Context, g git, ids []string) error {
	_, err := g.feed(ctx, ids, "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all")
	return err
}

// boundary is the commits at which a shallow repository's history ends.
func (r *repository) boundary() ([]string, error) {
	text, err := os.ReadFile(filepath.Join(r.common, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// submodule is one that a commit names. Its repository is nil unless the host has checked it out.
type submodule struct {
	*repository
	path, commit string
}

func (r *repository) submodules(ctx context.Context, commit string) ([]submodule, error) {
	if commit == "" {
		return nil, nil
	}
	out, err := r.run(ctx, "ls-tree", "-r", "-d", "-z", commit)
	var all []submodule
	for entry := range strings.SplitSeq(out, "\x00") {
		rest, isSubmodule := strings.CutPrefix(entry, "160000 commit ")
		id, path, _ := strings.Cut(rest, "\t")
		if !isSubmodule || !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			continue
		}
		// The commit may be a guest's, since merged. But git checks out no .git, and a link could lead anywhere.
		sub, dir := submodule{path: path, commit: id}, filepath.Join(r.dir, path)
		if resolved, _ := filepath.EvalSymlinks(filepath.Join(dir, ".git")); resolved == filepath.Join(dir, ".git") {
			sub.repository, _ = open(ctx, dir)
		}
		all = append(all, sub)
	}
	return all, errors.Join(err, ctx.Err())
}
