package remote

import (
	"context"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

type volumes struct{ *Client }

type observedVolume struct {
	Held  claim.Claim
	Holds bool
}

var observeVolume = define("Volumes.Observe", func(ctx context.Context, f far, volume host.Volume) (r observedVolume, err error) {
	r.Held, r.Holds, err = f.Volumes.Observe(ctx, volume)
	return r, err
})

func (v volumes) Observe(ctx context.Context, volume host.Volume) (claim.Claim, bool, error) {
	r, err := observeVolume.call(ctx, v.Client, volume)
	return r.Held, r.Holds, err
}

var volumeUsers = define("Volumes.Users", func(ctx context.Context, f far, name string) ([]string, error) { return f.Volumes.Users(ctx, name) })

func (v volumes) Users(ctx context.Context, name string) ([]string, error) {
	return volumeUsers.call(ctx, v.Client, name)
}

var importVolume = define("Volumes.Import", func(ctx context.Context, f far, a importArguments) (host.Volume, error) {
	return f.Volumes.Import(ctx, a.Name, a.Owner)
})

func (v volumes) Import(ctx context.Context, name, owner string) (host.Volume, error) {
	return importVolume.call(ctx, v.Client, importArguments{name, owner})
}

type appliedVolume struct {
	Made    host.Volume
	Existed bool
}

var applyVolume = define("Volumes.Apply", func(ctx context.Context, f far, wanted host.Volume) (r appliedVolume, err error) {
	r.Made, r.Existed, err = f.Volumes.Apply(ctx, wanted)
	return r, err
})

func (v volumes) Apply(ctx context.Context, wanted host.Volume) (host.Volume, bool, error) {
	v.creates.Store(true)
	r, err := applyVolume.call(ctx, v.Client, wanted)
	return r.Made, r.Existed, err
}

type removedVolume struct {
	Users     []string
	LeftAlone string
}

var removeVolume = define("Volumes.Remove", func(ctx context.Context, f far, volume host.Volume) (r removedVolume, err error) {
	r.Users, r.LeftAlone, err = f.Volumes.Remove(ctx, volume)
	return r, err
})

func (v volumes) Remove(ctx context.Context, volume host.Volume) ([]string, string, error) {
	r, err := removeVolume.call(ctx, v.Client, volume)
	return r.Users, r.LeftAlone, err
}

type secrets struct{ *Client }

var observeSecret = define("Secrets.Observe", func(ctx context.Context, f far, revision secret.Revision) (secret.Revision, error) {
	return f.Secrets.Observe(ctx, revision)
})

func (s secrets) Observe(ctx context.Context, revision secret.Revision) (secret.Revision, error) {
	current, err := observeSecret.call(ctx, s.Client, revision)
	if err != nil || current == "" {
		return "", err
	}
	return current, current.Check()
}

var previewSecret = define("Secrets.Preview", func(ctx context.Context, f far, request host.SecretRequest) (bool, error) {
	return f.Secrets.Preview(ctx, request.Previous, request.Reading)
})

func (s secrets) Preview(ctx context.Context, revision secret.Revision, read host.Reading) (bool, error) {
	// The seal shows that this is the source, so a sandbox's plan need not ask for it.
	if read.Source.Away && revision.Sealed(read.Source) == revision {
		s.sources.Store(revision, read.Source)
	}
	return previewSecret.call(ctx, s.Client, host.SecretRequest{Previous: revision, Reading: read})
}

var applySecret = define("Secrets.Apply", func(ctx context.Context, f far, request host.SecretRequest) (secret.Revision, error) {
	return f.Secrets.Apply(ctx, request)
})

func (s secrets) Apply(ctx context.Context, request host.SecretRequest) (secret.Revision, error) {
	s.creates.Store(true)
	revision, err := applySecret.call(ctx, s.Client, request)
	if err != nil {
		return "", err
	}
	return revision, revision.Check()
}

var removeSecret = define("Secrets.Remove", func(ctx context.Context, f far, revision secret.Revision) ([]string, error) {
	return f.Secrets.Remove(ctx, revision)
})

func (s secrets) Remove(ctx context.Context, revision secret.Revision) ([]string, error) {
	return removeSecret.call(ctx, s.Client, revision)
}

var secretFiles = define("Secrets.Files", func(ctx context.Context, f far, _ none) (map[string]string, error) { return f.Secrets.Files(ctx) })

func (s secrets) Files(ctx context.Context) (map[string]string, error) {
	return secretFiles.call(ctx, s.Client, none{})
}

var secretSource = define("Secrets.Source", func(ctx context.Context, f far, binding secret.Binding) (secret.Source, error) {
	return f.Secrets.Source(ctx, binding)
})

// Source believes the host only as far as the binding's seal, which the provider has made from the configuration.
func (s secrets) Source(ctx context.Context, binding secret.Binding) (secret.Source, error) {
	if known, found := s.sources.Load(binding.Revision); found {
		return known.(secret.Source), nil
	}
	from, err := secretSource.call(ctx, s.Client, binding)
	if err != nil {
		return secret.Source{}, err
	}
	if err := binding.CheckSeal(from, s.Address); err != nil {
		return secret.Source{}, err
	}
	s.sources.Store(binding.Revision, from)
	return from, nil
}
