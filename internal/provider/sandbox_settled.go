package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// withSettledSandboxes plans a sandbox that stays as it is without the plugin framework, whose work on each
// resource grows with the square of its attributes, and is a third of ours in the plan of a fleet.
type withSettledSandboxes struct {
	tfprotov6.ProviderServer
	provider *Provider
}

var sandboxSchema = sync.OnceValues(func() (schema.Schema, tftypes.Type) {
	var resp resource.SchemaResponse
	(&sandboxResource{}).Schema(context.Background(), resource.SchemaRequest{}, &resp)
	return resp.Schema, resp.Schema.Type().TerraformType(context.Background())
})

func (s withSettledSandboxes) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	if req.TypeName == "msb_sandbox" && s.isSettled(ctx, req) {
		return &tfprotov6.PlanResourceChangeResponse{PlannedState: req.PriorState, PlannedPrivate: req.PriorPrivate, PlannedIdentity: req.PriorIdentity}, nil
	}
	return s.ProviderServer.PlanResourceChange(ctx, req)
}

// isSettled is true only if the resource's own plan changes nothing, and has nothing to say.
func (s withSettledSandboxes) isSettled(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) bool {
	if s.provider.host == nil || req.PriorState == nil || req.ProposedNewState == nil ||
		len(req.PriorState.MsgPack) == 0 || !bytes.Equal(req.PriorState.MsgPack, req.ProposedNewState.MsgPack) {
		return false
	}
	declared, kind := sandboxSchema()
	state, stateErr := req.PriorState.Unmarshal(kind)
	config, configErr := req.Config.Unmarshal(kind)
	var kept wirePrivate
	if stateErr != nil || configErr != nil || state.IsNull() || json.Unmarshal(req.PriorPrivate, &kept) != nil {
		return false
	}
	// Terraform proposes the prior value for an argument that has been removed, where the framework puts its default.
	if attributeIn(config, "enabled").IsNull() && !attributeIn(state, "enabled").Equal(tftypes.NewValue(tftypes.Bool, true)) {
		return false
	}
	planning := resource.ModifyPlanRequest{State: tfsdk.State{Schema: declared, Raw: state}, Plan: tfsdk.Plan{Schema: declared, Raw: state}}
	planned := resource.ModifyPlanResponse{Plan: planning.Plan}
	(&sandboxResource{hostResource{host: s.provider.host}}).plan(ctx, planning, loadPrivate(ctx, kept), &planned)
	return len(planned.Diagnostics) == 0 && planned.Plan.Raw.Equal(state)
}

// wirePrivate is a resource's private state as the framework stores it.
type wirePrivate map[string][]byte

func (p wirePrivate) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) {
	return p[key], nil
}
