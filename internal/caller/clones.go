package caller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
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

func (a answerer) fetch(ctx context.Context, need host.Need, maxBytes int64) (answer host.Answer, reports []clone.Report) {
	ctx, cancel := context.WithTimeoutCause(ctx, need.Fetch.Limit, fmt.Errorf("it took more than %s", need.Fetch.Limit.Round(time.Second)))
	defer cancel()
	// The host must get its answers under the clones that it has named.
	var destinations []spec.Clone
	named := map[spec.Clone][]spec.Clone{}
	for _, asked := range need.Fetch.Clones {
		to, granted := asked, true
		if a.into != "" {
			to = spec.Clone{Host: a.into, Guest: path.Join("/", asked.Guest)}
		} else if a.Far() {
			to, granted = a.grant.destination(asked)
		}
		if !granted {
			asked.Guest = lexical.PlainText(asked.Guest)
			reports = append(reports, clone.Report{Clone: clone.Spec(asked), Guest: asked.Guest, Failures: []string{
				"its repository " + notGranted + ", or name a repository with: msbtf fetch --into DIRECTORY",
			}})
			answer.Fetched = append(answer.Fetched, describe(reports[len(reports)-1], asked))
		} else if named[to] = append(named[to], asked); len(named[to]) == 1 {
			destinations = append(destinations, to)
		}
	}
	for _, report := range clone.Fetch(ctx, guest{a.Of(a.sandbox), need.Fetch.VM, !need.Fetch.Unlocked}, need.Fetch.Namespace, destinations, maxBytes) {
		reports = append(reports, report)
		for _, asked := range named[spec.Clone(report.Clone)] {
			answer.Fetched = append(answer.Fetched, describe(report, asked))
		}
	}
	return answer, reports
}

func describe(report clone.Report, asked spec.Clone) host.Fetched {
	fetched := host.Fetched{Clone: asked}
	if len(report.Saved) > 0 {
		fetched.Saved = []string{fmt.Sprintf("The work in %s is saved in %s, as %s.", report.Guest, report.Host, report.Refs())}
	}
	for _, failure := range report.Failures {
		fetched.Unsaved = append(fetched.Unsaved, report.Guest+": "+failure)
	}
	return fetched
}

// Fetch brings the work in a sandbox's clones into their repositories, or all of it into one. The sandbox need not run.
func Fetch(ctx context.Context, h *host.Host, sandbox, into string, maxBytes int64) (reports []clone.Report, err error) {
	a := answerer{Site: At(h), sandbox: sandbox, into: into}
	if a.grant, err = loadGrant(ctx, h, sandbox); err != nil {
		return nil, err
	}
	var turn sync.Mutex
	_, err = host.Serve(h.Sandboxes.Fetch(ctx, sandbox), func(need host.Need, _ io.Writer) host.Answer {
		turn.Lock()
		defer turn.Unlock()
		answer, more := a.serve(ctx, host.Need{Find: need.Find, Fetch: need.Fetch}, nil, maxBytes)
		reports = append(reports, more...)
		return answer
	})
	return reports, err
}

// offerable are the clones that a running guest has, and that are still asked for.
func offerable(ctx context.Context, h *host.Host, sandbox string) ([]spec.Clone, error) {
	all, err := h.Sandboxes.Clones(ctx, sandbox)
	if err != nil {
		return nil, err
	}
	if !h.Far() {
		clones := spec.Destinations(all.Given, all.Wanted, func(c spec.Clone) bool { return clone.Spec(c).Find(ctx) != nil })
		return slices.DeleteFunc(clones, func(c spec.Clone) bool { return !slices.ContainsFunc(all.Wanted, c.SamePlaces) }), nil
	}
	g, err := loadGrant(ctx, h, sandbox)
	clones := slices.DeleteFunc(g.Clones, func(c spec.Clone) bool { return !slices.Contains(spec.GuestPaths(all.Given), c.Guest) })
	if err == nil && len(clones) == 0 {
		err = errors.New("its repository " + notGranted)
	}
	return clones, err
}

// Offer gives a running sandbox's clones the newer commits of their repositories. An empty ref means each clone's
// own ref, and an empty path means all the clones.
func Offer(ctx context.Context, h *host.Host, sandbox, path, ref string) (offers []clone.Offered, err error) {
	clones, err := offerable(ctx, h, sandbox)
	if err != nil {
		return nil, err
	}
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
