package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const listWorkers = 16

// loadAll takes three lists, however many sandboxes there are. A box is by the name of its StatefulSet, and not sorted out.
func (c *Cluster) loadAll(ctx context.Context) (map[string]*box, error) {
	api, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	all := allOf(claim.Sandbox, "")
	sets, setsErr := api.StatefulSets.List(ctx, all)
	claims, claimsErr := api.Claims.List(ctx, all)
	pods, podsErr := api.Pods.List(ctx, all)
	boxes := map[string]*box{}
	for _, set := range sets {
		boxes[set.Name] = &box{cluster: c, api: api, set: set}
	}
	for _, claim := range claims {
		boxes[claim.Name] = cmp.Or(boxes[claim.Name], &box{cluster: c, api: api})
		boxes[claim.Name].claim = claim
	}
	for _, pod := range pods {
		if name, first := strings.CutSuffix(pod.Name, "-0"); first && boxes[name] != nil {
			boxes[name].pod = pod
		}
	}
	return boxes, explain(cmp.Or(setsErr, claimsErr, podsErr))
}

func (s sandboxes) Names(ctx context.Context) (names []string, err error) {
	boxes, err := s.loadAll(ctx)
	for _, b := range boxes {
		if b.sortOut() == nil && b.record != nil {
			names = append(names, b.record.Spec.Name)
		}
	}
	slices.Sort(names)
	return names, err
}

// List enters no pod, so it knows no sessions. It reads the log of each pod that says that something is wrong.
func (s sandboxes) List(ctx context.Context) ([]host.Summary, error) {
	boxes, err := s.loadAll(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]host.Summary, len(boxes))
	var workers errgroup.Group
	workers.SetLimit(listWorkers)
	for i, object := range slices.Collect(maps.Keys(boxes)) {
		workers.Go(func() error {
			summaries[i] = boxes[object].summarise(ctx, object)
			return ctx.Err()
		})
	}
	err = workers.Wait()
	slices.SortFunc(summaries, func(a, b host.Summary) int { return strings.Compare(a.Name, b.Name) })
	return summaries, err
}

func (b *box) summarise(ctx context.Context, object string) host.Summary {
	summary := host.Summary{Name: strings.TrimPrefix(object, "msb-"), Status: "unknown", Ports: []microvm.Port{}, Sessions: []string{}}
	if err := b.sortOut(); err != nil {
		summary.Why = state.FirstLine(err)
		return summary
	}
	r := b.record
	b.name = r.Spec.Name
	summary.Name, summary.Owner, summary.Image, summary.Status, summary.Why = b.name, r.Owner, r.Spec.Image, plan.StatusAbsent, b.drift()
	if vm := b.seen().VM; vm != nil {
		summary.Image, summary.Status, summary.Ports = vm.Image, vm.Status, append(summary.Ports, vm.Ports...)
	}
	switch {
	case summary.Why != "":
	case !r.Spec.Enabled:
		summary.Why = "it is disabled"
	case b.ready():
		summary.Active = true
	default:
		var said host.Summary
		line, err := b.api.LastLine(ctx, b.pod.Name, container)
		if err == nil && json.Unmarshal(line, &said) != nil {
			said.Why = oneLine(string(line))
		}
		// A pod that says that all is well, and is not ready, has not been heard from since.
		if summary.Active = said.Active && len(said.Troubles) > 0; !summary.Active {
			summary.Why = cmp.Or(said.Why, "its pod is not ready")
		}
		summary.Status, summary.Troubles = cmp.Or(said.Status, "unknown"), said.Troubles
	}
	return summary
}
