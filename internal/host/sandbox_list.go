package host

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const listWorkers = 4

// Summary is one sandbox of a list.
type Summary struct {
	Name   string `json:"name"`
	Active bool   `json:"active"`
	// Why says why it is not active.
	Why      string         `json:"why,omitempty"`
	Status   string         `json:"status"`
	Image    string         `json:"image"`
	Owner    string         `json:"owner"`
	Ports    []microvm.Port `json:"ports"`
	Sessions []string       `json:"sessions"`
	// Troubles say which of its secrets are not being renewed.
	Troubles []string `json:"troubles,omitempty"`
}

func (s sandboxes) Names(_ context.Context) ([]string, error) { return s.store.Records.Names() }

func (s sandboxes) List(ctx context.Context) ([]Summary, error) {
	names, err := s.store.Msb.Sandboxes.Names(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := s.Names(ctx)
	if err != nil {
		return nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, recorded...))))
	summaries := make([]Summary, len(names))
	var workers errgroup.Group
	workers.SetLimit(listWorkers)
	for i, name := range names {
		workers.Go(func() error {
			summaries[i] = s.summarise(ctx, name)
			return ctx.Err()
		})
	}
	return summaries, workers.Wait()
}

// Summarise is one line of Sandboxes.List.
func (m *Machine) Summarise(ctx context.Context, name string) Summary {
	return sandboxes{m.store}.summarise(ctx, name)
}

func (s sandboxes) summarise(ctx context.Context, name string) Summary {
	summary := Summary{Name: name, Status: "unknown", Ports: []microvm.Port{}, Sessions: []string{}}
	report, err := s.report(ctx, name, state.ForList, (*state.Entry).Holder)
	if err != nil {
		summary.Why = state.FirstLine(err)
		return summary
	}
	summary.Active, summary.Status, summary.Owner = report.Active, report.VMStatus, report.Claim.Owner
	summary.Sessions, summary.Troubles = append(summary.Sessions, report.Sessions...), report.Troubles
	if report.Spec != nil {
		summary.Image = report.Spec.Image
	}
	if vm := report.VM; vm != nil {
		summary.Image, summary.Ports = vm.Image, append(summary.Ports, vm.Ports...)
	}
	switch {
	case summary.Owner == "":
		summary.Why = "Terraform did not make it"
	case !report.Active:
		summary.Why = cmp.Or(report.Problem, "it is disabled")
	}
	return summary
}
