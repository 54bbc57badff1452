package sandbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Remove deletes the VM and the disk, and leaves the record to Forget. Unless last has ForceDestroy, it first
// saves the work in the clones, and fails if it cannot. last is the spec in Terraform's state.
// Another owner's VM of the same name is left alone, with a warning.
func (s *Sandbox) Remove(ctx context.Context, last spec.Spec) error {
	if err := s.Settle(ctx, s.ID); err != nil {
		return err
	}
	kept, err := s.disk().Inspect(nil)
	if err != nil {
		return err
	}
	if err := s.clearLeftovers(s.ID); err != nil {
		return err
	}
	if s.VM != nil && !s.HasVMOf(s.ID) {
		s.VM = nil
		s.Warn(fmt.Sprintf("The sandbox %q in msb was left alone, because it is not the one that this configuration made.", s.Name))
	}
	if s.Record == nil && s.VM == nil && kept.Owner != s.ID.Owner && s.ID.Adopt == "" {
		return nil
	}
	if !last.ForceDestroy {
		// Where the record is lost, the state's clones stand in for it.
		if err := s.rescue(ctx, cmp.Or(s.Record, &state.Record{Spec: last, Clones: last.Clones})); err != nil {
			return err
		}
		// A removal that is cut short can leave a disk that no VM boots from, so the next try must not need to fetch.
		if s.Record != nil && len(s.Record.Clones) > 0 {
			s.Record.Clones = nil
			_ = s.Save() // A full disk must not keep a destroy from freeing it.
		}
	}
	if err := s.discard(ctx); err != nil {
		return err
	}
	return s.retireEarlierShell(ctx, s.Record)
}

// discard removes the VM, if there is one, and the kept disk.
func (s *Sandbox) discard(ctx context.Context) error {
	if err := s.destroyVM(ctx); err != nil {
		return err
	}
	return s.disk().Remove(ctx)
}

// Forget is the last step of a removal, because without the record Terraform takes the destroy for finished.
func (s *Sandbox) Forget(ctx context.Context) error {
	if err := s.shell(s.ID.Owner).Retire(ctx); err != nil {
		return err
	}
	return s.Delete()
}
