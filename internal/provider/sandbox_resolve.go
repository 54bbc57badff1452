package provider

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// resolution is a plan's arguments, checked against the host and this machine.
type resolution struct {
	host.Resolution
	// earlier is the configuration in the state.
	config, earlier spec.Config
	doc             *strict.Document
	// standing are the problems that have come up on the host since the last apply. They are not in doc.
	standing strict.Problems
}

// resolve reads the plan, because the configuration knows nothing of ignore_changes. state is null at a create.
func (h *setup) resolve(ctx context.Context, planned, state tftypes.Value, owner string, diags *diag.Diagnostics) (res resolution) {
	res.config, res.doc = decodeSandbox(planned)
	stored, _ := h.resolved.LoadAndDelete(resolvedKey{h.Host, res.config.Name, owner})
	if ahead, found := stored.(resolvedAhead); found && reflect.DeepEqual(ahead.config, res.config) {
		res.Resolution = ahead.Resolution
	} else {
		var err error
		res.Resolution, err = h.site().Resolve(ctx, res.config, owner)
		report(diags, "Cannot check the sandbox "+res.config.Name, err)
	}
	if res.doc.Add(res.Problems); !state.IsNull() {
		res.earlier, _ = decodeSandbox(state)
		res.standing, res.doc.Problems = res.config.Standing(res.earlier, res.doc.Problems)
	}
	return res
}

type resolvedKey struct {
	host        *host.Host
	name, owner string
}

type resolvedAhead struct {
	config spec.Config
	host.Resolution
}

// resolveAhead runs beside the refresh of a sandbox on another machine. If its arguments stay, the plan that follows then needs no round trip.
func (h *setup) resolveAhead(ctx context.Context, config spec.Config, owner string) (wait func()) {
	var running sync.WaitGroup
	running.Go(func() {
		// The plan meets an error again.
		if resolved, err := h.site().Resolve(ctx, config, owner); err == nil {
			h.resolved.Store(resolvedKey{h.Host, config.Name, owner}, resolvedAhead{config, resolved})
		}
	})
	return running.Wait
}

// err is why the goal cannot be applied. Turning off needs nothing of the host.
func (res resolution) err() error {
	if !res.Goal.Enabled {
		return res.doc.Problems.Err()
	}
	return slices.Concat(res.doc.Problems, res.standing).Err()
}

// predict gives the same answer in a plan and in its apply, because both have the state's observation.
func (res resolution) predict(seen plan.Observation, planned, state tftypes.Value) plan.Plan {
	return plan.Predict(res.Goal, seen, sameArguments(planned, state, "mounts", "volumes", "docker"), sameArguments(planned, state, "clones"))
}
