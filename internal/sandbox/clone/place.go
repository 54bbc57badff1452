package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// stage is where, below its place, a clone is put together.
const stage = ".msb-clone/tree"

// Placement is what Place did.
type Placement struct {
	// Made is false where the guest had a repository already.
	Made     bool
	Warnings []string
	// Author is what the repository has of its own.
	Author spec.GitIdentity
}

// Wishes are what a clone takes from outside its repository.
type Wishes struct {
	// Git is what the configuration says of the author. It wins over the repository.
	Git spec.GitIdentity
	// Withholds says why a file that is not committed must stay on the host, and is empty if it need not.
	Withholds func(path string) string
}

// Place gives the guest its clone, unless it has one. It finishes one that was interrupted, and
// replaces no file.
func (s Spec) Place(ctx context.Context, guest Guest, wishes Wishes) (Placement, error) {
	p := &placer{guest: guest, spec: s, Wishes: wishes}
	probe := script("probe", s.Guest)
	var author spec.GitIdentity
	// The guest's clone outlives the host's repository, and then keeps its author.
	if r, err := open(ctx, s.Host); err == nil {
		author = r.author(ctx, wishes.Git)
		probe.Args = append(probe.Args, author.Name, author.Email)
	}
	state, err := s.probe(ctx, guest, probe)
	if err != nil || state == "present" {
		return Placement{Author: author}, err
	}
	if state == "empty" {
		if err := p.stageAll(ctx); err != nil {
			return Placement{}, err
		}
	}
	listed, err := Answer(ctx, guest, script("publish", s.Guest))
	if err != nil {
		return Placement{}, err
	}
	var kept []string
	for entry := range strings.SplitSeq(listed, "\x00") {
		if entry != "" {
			kept = append(kept, printable(entry))
		}
	}
	if len(kept) > 0 {
		p.warn("What was in %s before the clone was kept, so git shows as changed: %s. To have the commit's, run `git restore .` there.", s.Guest, some(kept))
	}
	return Placement{Made: true, Warnings: p.warnings, Author: author}, nil
}

// probe gives "present", "staged" or "empty".
func (s Spec) probe(ctx context.Context, guest Guest, probe Command) (string, error) {
	out, err := Answer(ctx, guest, probe)
	if user, denied := strings.CutPrefix(strings.TrimSpace(out), "denied "); denied && err == nil {
		give := script("give", s.Guest, user)
		give.Root = true
		if _, err := Answer(ctx, guest, give); err != nil {
			return "", fmt.Errorf("the guest's user cannot write to %s, and cannot be given it (%w): choose another guest path", s.Guest, err)
		}
		out, err = Answer(ctx, guest, probe)
	}
	switch state := strings.TrimSpace(out); {
	case err != nil:
		return "", err
	case state == "present" || state == "staged" || state == "empty":
		return state, nil
	case state == "no-git":
		return "", errors.New(`the image has no git: add "git" to the packages of its msb_image`)
	}
	return "", fmt.Errorf("the guest's user cannot write to %s: choose another guest path", s.Guest)
}

type placer struct {
	Wishes
	guest    Guest
	spec     Spec
	warnings []string
}

func (p *placer) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *placer) stageAll(ctx context.Context) error {
	r, err := open(ctx, p.spec.Host)
	if err != nil {
		return err
	}
	at, err := r.resolve(ctx, p.spec.Ref)
	if err != nil {
		return err
	}
	return p.stage(ctx, r, at, ".")
}

// stage sends one repository, and then its submodules. below is its path in the clone.
func (p *placer) stage(ctx context.Context, r *repository, at start, below string) error {
	if err := r.checkWhole(ctx); err != nil {
		return err
	}
	remotes, err := r.remotes(ctx)
	if err != nil {
		return err
	}
	author := r.author(ctx, p.Git)
	first, own := parcel{header: []string{"name " + author.Name, "email " + author.Email}}, "HEAD"
	for _, remote := range remotes {
		first.header = append(first.header, remote.kind+" "+remote.name+" "+remote.address)
	}
	if at.branch != "" {
		first.header, own = append(first.header, "branch "+at.branch), "refs/heads/"+at.branch
	}
	if at.commit != "" {
		first.add(own, at.commit)
		first.add(offered+at.name, at.commit)
		tags, err := r.run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "--merged="+at.commit, "refs/tags")
		if err != nil {
			return err
		}
		for line := range strings.Lines(tags) {
			name, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			first.add(name, id)
		}
		r.addUpstream(ctx, &first, at, remotes)
		if found, _ := r.ask(ctx, "grep", "--files-with-matches", "--no-textconv", "--no-recurse-submodules", "-E", `^[^#]*filter=lfs`, at.commit, "--", ":(glob)**/.gitattributes"); found != "" {
			p.warn("%s uses Git LFS, and its clone has only the pointers to those files. The guest can get them from the remote with `git lfs pull`.", r.dir)
		}
	}
	if err := r.send(ctx, p.guest, script("receive", path.Join(p.spec.Guest, stage, below), r.format), first); err != nil {
		return err
	}
	if p.spec.Uncommitted {
		if err := p.sendUncommitted(ctx, r, at, below); err != nil {
			return err
		}
	}
	submodules, err := r.submodules(ctx, at.commit)
	for _, sub := range submodules {
		if !sub.available(ctx) {
			p.warn("The submodule %s is empty in the guest, because the host has not checked out its commit. Run `git submodule update --init --recursive` in the guest, or on the host before a clone is made.",
				printable(path.Join(p.spec.Guest, below, sub.path)))
		} else if err := p.stage(ctx, sub.repository, start{commit: sub.commit, name: "HEAD"}, path.Join(below, sub.path)); err != nil {
			return err
		}
	}
	return errors.Join(err, ctx.Err())
}

func (s submodule) available(ctx context.Context) bool {
	if s.repository == nil || s.checkWhole(ctx) != nil {
		return false
	}
	found, _ := s.commits(ctx, []string{s.commit})
	return len(found) > 0
}

// parcel is what guest/receive.sh is sent: its lines, and the revisions to pack.
type parcel struct{ header, revisions []string }

func (p *parcel) add(ref, id string) {
	p.header, p.revisions = append(p.header, "ref "+ref+" "+id), append(p.revisions, id)
}

// send packs only what the revisions reach, so other branches, stashes and dropped commits stay behind.
func (r *repository) send(ctx context.Context, guest Guest, receive Command, p parcel) error {
	boundary, err := r.boundary()
	if err != nil {
		return err
	}
	packing, stop := context.WithCancel(ctx)
	defer stop()
	pack, out := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := r.stream(packing, asLines(p.revisions), out, "pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout")
		packed <- err
		_ = out.Close()
	}()
	receive.Stdin = io.MultiReader(asLines(append(append(p.header, prefixed("shallow ", boundary)...), "")), pack)
	_, err = Answer(ctx, guest, receive)
	stop()
	_ = pack.Close()
	// The host's own failure is the cause of the guest's.
	if packErr := <-packed; isRefusal(packErr) {
		return packErr
	}
	return err
}
