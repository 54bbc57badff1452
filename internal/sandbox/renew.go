package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Renewal is a new value for one secret of a running sandbox, or why there is none.
type Renewal struct {
	Secret string
	// Delivery says which revision of the secret was read, and how.
	Delivery       secret.Delivery
	Value, Failure string
	// Wait is how long the source has asked to be left alone.
	Wait time.Duration
}

// String keeps the value out of anything that prints a Renewal.
func (r Renewal) String() string { return r.Secret }

// Renew rotates a secret live, and changes no revision. After a failure the VM keeps the old value.
func (s *Sandbox) Renew(ctx context.Context, renewal Renewal) error {
	if err := s.RequireRecord(); err != nil {
		return err
	}
	name := renewal.Secret
	last := s.Record.Deliveries[name]
	// An apply has come between the read and now, and the value may be one that it has taken away.
	if s.Record.Spec.SecretRevisions()[name] != renewal.Delivery.Revision || (last.At.After(renewal.Delivery.At) && !last.At.After(time.Now())) {
		return nil
	}
	err := Answer{Error: renewal.Failure}.err()
	if err == nil {
		err = s.rotate(ctx, renewal)
	}
	next := renewal.Delivery
	next.Fingerprint = s.Secrets.Fingerprint(next.Revision, renewal.Value)
	switch period := next.Due.Sub(next.At); {
	case err != nil:
		if next = last.Failed(time.Now(), state.FirstLine(err), renewal.Wait); next.Failure != last.Failure {
			s.Journal().NoteFailure(journal.Renewal, "%s keeps its old value: %s", name, next.Failure)
		}
	case next.Fingerprint != last.Fingerprint:
		s.Journal().Note(journal.Renewal, "%s has a new value", name)
		// The old value should last for two periods from when it was read, and half of the rest is to spare.
		s.guest().Reconnect(ctx, min(period, last.At.Add(2*period).Sub(next.At))/2)
	case last.Failure != "":
		s.Journal().Note(journal.Renewal, "%s can be read again", name)
	}
	s.read = map[string]secret.Delivery{name: next}
	s.noteDeliveries()
	return errors.Join(err, s.SaveNotes())
}

// rotate also serves a VM whose last apply failed, since its agent may still be at work. It gives msb the hosts
// that the VM has already, and only if that apply did not take any access away.
func (s *Sandbox) rotate(ctx context.Context, renewal Renewal) error {
	if err := s.Inspect(ctx); err != nil {
		return err
	}
	r, name := s.Record, renewal.Secret
	if !s.HasVMOf(r.Identity()) || s.VM.Status != microvm.StatusRunning || r.CreatedAt() != s.VM.CreatedAt {
		return errors.New("it is not running. " + r.Advice())
	}
	at := slices.IndexFunc(s.VM.Secrets, func(use microvm.Secret) bool { return use.Name == name })
	if at < 0 || r.VM.Boot == nil || r.VM.Boot.Secrets[name] != renewal.Delivery.Revision || s.Goal().Narrows(s.VM) || s.VM.Secrets[at].HeaderFields != nil {
		return errors.New("its VM is not as the last apply asked. Run terraform apply")
	}
	if _, err := s.Secrets.AppliedSource(secret.Binding{Name: name, Revision: renewal.Delivery.Revision}); err != nil {
		return err
	}
	if err := s.Secrets.NoteDelivery(ctx, renewal.Delivery.Revision, renewal.Value); err != nil {
		return err
	}
	change := microvm.Modification{Set: microvm.Settings{Secrets: s.VM.Secrets[at : at+1]}}
	return s.Msb.Sandboxes.Modify(ctx, s.Name, change, msb.SecretValues{name: renewal.Value})
}
