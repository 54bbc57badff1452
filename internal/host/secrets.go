package host

import (
	"context"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
)

// Secrets are the operations on secrets. The caller reads each value, and the host keeps only a write-only value.
type Secrets interface {
	// Observe notes that a state has the secret. It gives the latest revision, which is empty if the host lacks the secret.
	Observe(ctx context.Context, revision secret.Revision) (secret.Revision, error)
	// Preview reports whether Apply would have something to write.
	Preview(ctx context.Context, revision secret.Revision, read Reading) (changed bool, err error)
	// Apply gives the revision of the secret's value.
	Apply(ctx context.Context, request SecretRequest) (secret.Revision, error)
	// Remove deletes a secret, or names the sandboxes that it must wait for.
	Remove(ctx context.Context, revision secret.Revision) (users []string, err error)
	// Files gives the name of each secret that comes from a file of the caller's, by that file. No image may copy such a file.
	Files(ctx context.Context) (map[string]string, error)
	// Source says where a secret's value comes from. It has a write-only value.
	Source(ctx context.Context, binding secret.Binding) (secret.Source, error)
}

type secrets struct{ store *store }

// Reading is what the caller has found at a secret's source.
type Reading = secretstore.Reading

// Loan is a secret's record, for a sandbox in another store.
type Loan = secretstore.Loan

func (s secrets) Observe(ctx context.Context, revision secret.Revision) (secret.Revision, error) {
	s.store.claims.Confirm(revision.ID())
	s.store.Secrets.Confirm(ctx, revision)
	return s.store.Secrets.Current(revision)
}

func (s secrets) Preview(_ context.Context, revision secret.Revision, read Reading) (changed bool, err error) {
	return s.store.Secrets.Changed(revision, read)
}

// SecretRequest asks that a secret have what its source has now.
type SecretRequest struct {
	Name, Owner string
	// Previous is empty for a new secret.
	Previous secret.Revision
	Reading  Reading
	// Renew asks for a new revision even if the value is the same.
	Renew bool
}

func (s secrets) Apply(ctx context.Context, request SecretRequest) (secret.Revision, error) {
	if request.Previous == "" {
		return s.store.Secrets.Create(ctx, s.store.claims, request.Owner, request.Name, request.Reading)
	}
	return s.store.Secrets.Update(ctx, request.Previous, request.Name, request.Reading, request.Renew)
}

func (s secrets) Remove(ctx context.Context, revision secret.Revision) (users []string, err error) {
	return s.store.Secrets.Release(ctx, revision)
}

func (s secrets) Files(_ context.Context) (map[string]string, error) {
	return s.store.Secrets.SourceFiles(s.store.served)
}

func (s secrets) Source(_ context.Context, binding secret.Binding) (secret.Source, error) {
	return s.store.Secrets.SourceOf(binding)
}
