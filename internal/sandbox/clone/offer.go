package clone

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
)

// offered is where the guest finds the host's commits.
const offered = "refs/remotes/host/"

// Offered is a commit of the host's that the guest now has.
type Offered struct {
	Guest string `json:"guest"`
	// Name is the guest's for it, such as host/main.
	Name   string `json:"name"`
	Commit string `json:"commit"`
}

// Offer gives the guest the host's commits, as a remote-tracking branch. It changes none of the
// guest's own branches or files. ref is empty for the clone's own. The guest has no say in what is sent.
func (s Spec) Offer(ctx context.Context, guest Guest, ref string) ([]Offered, error) {
	r, err := open(ctx, s.Host)
	if err != nil {
		return nil, err
	}
	at, err := r.resolve(ctx, cmp.Or(ref, s.Ref))
	if err != nil || at.commit == "" {
		return nil, err
	}
	return r.offer(ctx, guest, s.Guest, at)
}

func (r *repository) offer(ctx context.Context, guest Guest, dir string, at start) ([]Offered, error) {
	has, err := list(ctx, guest, dir, r.format)
	if err != nil {
		return nil, err
	}
	shared, err := r.commits(ctx, has.ids())
	if err != nil {
		return nil, err
	}
	boundary, err := r.commits(ctx, has.boundary)
	if err != nil {
		return nil, err
	}
	news := parcel{revisions: slices.Concat(prefixed("--shallow ", boundary), prefixed("^", shared))}
	news.add(offered+at.name, at.commit)
	if err := r.send(ctx, guest, script("receive", dir), news); err != nil {
		return nil, err
	}
	all := []Offered{{Guest: printable(dir), Name: "host/" + at.name, Commit: at.commit}}
	submodules, err := r.submodules(ctx, at.commit)
	for _, sub := range submodules {
		if !sub.available(ctx) {
			continue
		}
		more, err := sub.offer(ctx, guest, path.Join(dir, sub.path), start{commit: sub.commit, name: "HEAD"})
		if all = append(all, more...); err != nil && !errors.Is(err, errNoClone) {
			return all, err
		}
	}
	return all, err
}
