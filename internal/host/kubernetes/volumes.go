package kubernetes

import (
	"context"
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// volumes are never planned on a cluster.
type volumes struct{}

var errNoVolumes = errors.New("a volume " + spec.NoVolumes)

func (volumes) Observe(context.Context, host.Volume) (claim.Claim, bool, error) {
	return claim.Claim{}, false, errNoVolumes
}

func (volumes) Users(context.Context, string) ([]string, error) { return nil, errNoVolumes }

func (volumes) Import(context.Context, string, string) (host.Volume, error) {
	return host.Volume{}, errNoVolumes
}

func (volumes) Apply(context.Context, host.Volume) (host.Volume, bool, error) {
	return host.Volume{}, false, errNoVolumes
}

func (volumes) Remove(context.Context, host.Volume) ([]string, string, error) {
	return nil, "", errNoVolumes
}
