package secretstore

import (
	"context"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// Loan is a secret's record, for a sandbox in another store than the secret's resource.
type Loan struct {
	Name     string
	Revision secret.Revision
	Source   secret.Source
}

// String keeps a write-only value out of anything that prints a Loan.
func (l Loan) String() string { return l.Name }

// Borrow keeps the loans of a sandbox whose record already names them. No resource holds them here, so each goes with its last user.
func (s Store) Borrow(ctx context.Context, loans []Loan) error {
	if len(loans) == 0 {
		return nil
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, loan := range loans {
		stored, found, err := s.load(loan.Revision)
		switch {
		case err != nil:
			return err
		case found && !stored.Borrowed:
			continue // The lender is this very store, under another address.
		case stored.Revision != loan.Revision.Bare():
			stored = newRecord(loan.Revision.ID(), "")
		}
		stored.Name, stored.Revision, stored.Source, stored.Borrowed, stored.Released = loan.Name, loan.Revision.Bare(), loan.Source, true, true
		if err := hostfile.Save(s.Msb.Files(), s.path(loan.Revision.ID()), stored); err != nil {
			return err
		}
	}
	return nil
}

// IsBorrowed is false for a record that cannot be read.
func (s Store) IsBorrowed(revision secret.Revision) bool {
	stored, _, _ := s.load(revision)
	return stored.Borrowed
}
