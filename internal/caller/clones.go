package caller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// guest lets this machine's git talk to the git in a VM.
type guest struct {
	host     *host.Host
	vm       string
	inChange bool
}

func (g guest) Run(ctx context.Context, c clone.Command) error {
	return g.host.Streams.Exec(ctx, host.Program{VM: g.vm, Args: c.Args, Root: c.Root, InChange: g.inChange}, c.Stdin, c.Stdout, c.Stderr)
}

func destinations(ctx context.Context, clones host.Clones) []spec.Clone {
	return spec.Destinations(clones.Given, clones.Wanted, func(c spec.Clone) bool { return clone.Spec(c).Find(ctx) != nil })
}

// Fetch brings the work in a sandbox's clones into their repositories. The sandbox need not run.
func Fetch(ctx context.Context, h *host.Host, sandbox string, maxBytes int64) (reports []clone.Report, err error) {
	_, err = host.Serve(h.Sandboxes.Fetch(ctx, sandbox), func(need host.Need, _ io.Writer) (answer host.Answer) {
		if need.Fetch != nil {
			reports, answer = fetch(ctx, h, need, maxBytes)
		} else if err := clone.Spec(*need.Find).Find(ctx); err != nil {
			answer.Error = err.Error()
		}
		return answer
	})
	return reports, err
}

// Offer gives a running sandbox's clones the newer commits of their repositories. An empty ref means each clone's
// own ref, and an empty path means all the clones.
func Offer(ctx context.Context, h *host.Host, sandbox, path, ref string) (offers []clone.Offered, err error) {
	all, err := h.Sandboxes.Clones(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	// A clone that is no longer asked for stays on record only to be fetched.
	clones := slices.DeleteFunc(destinations(ctx, all), func(c spec.Clone) bool { return !slices.ContainsFunc(all.Wanted, c.SamePlaces) })
	if paths := spec.GuestPaths(clones); path != "" && !slices.Contains(paths, path) {
		return nil, fmt.Errorf("it has no clone at %s: choose one of %q", path, paths)
	}
	for _, c := range clones {
		if path != "" && c.Guest != path {
			continue
		}
		more, failure := clone.Spec(c).Offer(ctx, guest{h, sandbox, false}, ref)
		if offers = append(offers, more...); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c.Guest, failure))
		}
	}
	return offers, err
}
