package kubernetes

import (
	"context"
	"errors"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
)

// secrets keeps where each value comes from, and a digest by which a change is seen. Each pod borrows the records that it needs.
type secrets struct{ *Cluster }

// ErrWriteOnly refuses a secret that has no source but the configuration.
var ErrWriteOnly = errors.New("a cluster has nowhere to keep value_wo until a sandbox boots, because no object of its API may hold the value: " +
	"use from_env, from_file or from_command, or put it into a Secret of your own and use from_kubernetes")

func (s secrets) load(ctx context.Context, revision secret.Revision) (note[secretstore.Record], error) {
	if err := revision.Check(); err != nil {
		return note[secretstore.Record]{}, err
	}
	return loadNote[secretstore.Record](ctx, s.Cluster, claim.Secret, revision.ID())
}

func (s secrets) Observe(ctx context.Context, revision secret.Revision) (secret.Revision, error) {
	n, err := s.load(ctx, revision)
	return n.record.Revision, err
}

func (s secrets) Preview(ctx context.Context, revision secret.Revision, read host.Reading) (bool, error) {
	n, err := s.load(ctx, revision)
	return err == nil && n.record.Differs(read), err
}

func (s secrets) Apply(ctx context.Context, request host.SecretRequest) (secret.Revision, error) {
	if request.Reading.Source.Value != "" {
		return "", ErrWriteOnly
	}
	id := request.Previous.ID()
	if id == "" {
		id = claim.NewHolder()
	}
	n, err := loadNote[secretstore.Record](ctx, s.Cluster, claim.Secret, id)
	if err == nil {
		n.record, err = n.record.Updated(id, request.Name, request.Reading, request.Renew)
	}
	if err != nil {
		return "", err
	}
	return n.record.Revision, n.save(ctx, s.Cluster)
}

// Remove waits for no sandbox, because each has its own copy of the record.
func (s secrets) Remove(ctx context.Context, revision secret.Revision) ([]string, error) {
	n, err := s.load(ctx, revision)
	if err != nil {
		return nil, err
	}
	return nil, n.delete(ctx, s.Cluster)
}

func (s secrets) Files(ctx context.Context) (map[string]string, error) {
	notes, err := listNotes[secretstore.Record](ctx, s.Cluster, claim.Secret, "")
	files := map[string]string{}
	for _, n := range notes {
		if from := n.record.Source; from.Away && from.Path() != "" {
			files[from.Path()] = n.record.Name
		}
	}
	return files, err
}

// Source believes the cluster only as far as the binding's seal.
func (s secrets) Source(ctx context.Context, binding secret.Binding) (secret.Source, error) {
	if known, found := s.sources.Load(binding.Revision); found {
		return known.(secret.Source), nil
	}
	n, err := s.load(ctx, binding.Revision)
	switch {
	case err != nil:
		return secret.Source{}, err
	case !n.exists():
		return secret.Source{}, fmt.Errorf("%s has no record of the secret %s: apply its msb_secret with the same host", s.Near.Address, binding.Name)
	}
	if err := binding.CheckSeal(n.record.Source, s.Near.Address); err != nil {
		return secret.Source{}, err
	}
	s.sources.Store(binding.Revision, n.record.Source)
	return n.record.Source, nil
}
