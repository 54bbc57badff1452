package sandbox

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const (
	// listLockTimeout keeps one long apply from holding up the list.
	listLockTimeout = 2 * time.Second
	listWorkers     = 4
)

// Summary is one sandbox of a list.
type Summary struct {
	Name   string `json:"name"`
	Active bool   `json:"active"`
	// Why says why it is not active.
	Why    string         `json:"why,omitempty"`
	Status string         `json:"status"`
	Image  string         `json:"image"`
	Owner  string         `json:"owner"`
	Ports  []microvm.Port `json:"ports"`
}

// Names are those of the sandboxes that have a record. It runs nothing.
func (m *Manager) Names() ([]string, error) { return hostfile.RecordNames(m.recordsDir()) }

// List has every sandbox that msb or a record knows, by name. One that cannot be read says so in its Why.
func (m *Manager) List(ctx context.Context) ([]Summary, error) {
	names, err := m.msb.SandboxNames(ctx)
	if err != nil {
		return nil, err
	}
	records, err := m.Names()
	if err != nil {
		return nil, err
	}
	names = sortedSet(append(names, records...))
	summaries := make([]Summary, len(names))
	var workers errgroup.Group
	workers.SetLimit(listWorkers)
	for i, name := range names {
		workers.Go(func() error {
			summaries[i] = m.summarise(ctx, name)
			return ctx.Err()
		})
	}
	return summaries, workers.Wait()
}

func (m *Manager) summarise(ctx context.Context, name string) Summary {
	summary := Summary{Name: name, Status: "unknown", Ports: []microvm.Port{}}
	waiting, cancel := context.WithTimeout(ctx, listLockTimeout)
	defer cancel()
	unlock, err := hostfile.LockShared(waiting, m.lockPath(name))
	if err != nil {
		if summary.Why = firstLine(err); waiting.Err() != nil {
			summary.Why = "an apply is changing it"
		}
		return summary
	}
	defer unlock()
	id, status, err := m.Lookup(ctx, name)
	if err != nil {
		summary.Why = firstLine(err)
		return summary
	}
	summary.Active, summary.Status, summary.Owner = status.Active, status.Status, id.Owner
	if status.Spec != nil {
		summary.Image = status.Spec.Image
	}
	if vm := status.VM; vm != nil {
		summary.Image, summary.Ports = vm.Image, append(summary.Ports, vm.Ports...)
	}
	switch {
	case id.Owner == "":
		summary.Why = "Terraform did not make it"
	case !status.Active:
		summary.Why = cmp.Or(status.Problem, "it is disabled")
	}
	return summary
}
