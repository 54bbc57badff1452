package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// stage is where, below its place, a clone is put together.
const stage = ".msb-clone/tree"

// Placement is what Place did.
type Placement struct {
	// Made is false where the guest had a repository already.
	Made     bool
	Warnings []string
}

// Place gives the guest its clone, unless it has one. It finishes one that was interrupted, and
// replaces no file.
func (s Spec) Place(ctx context.Context, guest Guest) (Placement, error) {
	state, err := s.probe(ctx, guest)
	if err != nil || state == "present" {
		return Placement{}, err
	}
	p := &placer{guest: guest, spec: s}
	if state == "empty" {
		if err := p.stageAll(ctx); err != nil {
			return Placement{}, err
		}
	}
	status, err := answer(ctx, guest, script("publish", s.Guest))
	if err != nil {
		return Placement{}, err
	}
	var kept []string
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) > len("XY ") {
			kept = append(kept, printable(entry[len("XY "):]))
		}
	}
	if len(kept) > 0 {
		p.warn("What was in %s before the clone was kept, so git shows as changed: %s. To have the commit's, run `git restore .` there.", s.Guest, some(kept))
	}
	return Placement{Made: true, Warnings: p.warnings}, nil
}

// probe gives "present", "staged" or "empty".
func (s Spec) probe(ctx context.Context, guest Guest) (string, error) {
	out, err := answer(ctx, guest, script("probe", s.Guest))
	if user, denied := strings.CutPrefix(strings.TrimSpace(out), "denied "); denied && err == nil {
		give := script("give", s.Guest, user)
		give.Root = true
		if _, err := answer(ctx, guest, give); err != nil {
			return "", fmt.Errorf("the guest's user cannot write to %s, and cannot be given it (%w): choose another guest path", s.Guest, err)
		}
		out, err = answer(ctx, guest, script("probe", s.Guest))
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
	first, own := parcel{header: prefixed("remote ", remotes)}, "HEAD"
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
		if attributes, _ := r.ask(ctx, "cat-file", "blob", at.commit+":.gitattributes"); strings.Contains(attributes, "filter=lfs") {
			p.warn("%s uses Git LFS, and its clone has only the pointers to those files. The guest can get them from the remote with `git lfs pull`.", r.dir)
		}
	}
	if err := r.send(ctx, p.guest, script("receive", path.Join(p.spec.Guest, stage, below), r.format), first); err != nil {
		return err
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
	_, err = answer(ctx, guest, receive)
	stop()
	_ = pack.Close()
	// The host's own failure is the cause of the guest's.
	if packErr := <-packed; isRefusal(packErr) {
		return packErr
	}
	return err
}
