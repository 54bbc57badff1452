package provider

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
)

const holderDoc = "A random name by which the host tells this resource from every other, also from one of the same name and owner in another state."

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// private is what a resource keeps beside its attributes. Terraform drops it when the provider dies during an update.
type private struct {
	// Holder repeats the attribute, for a state from before that, and for the plan of a replacement, which sees nothing else.
	Holder string `json:"holder"`
	// Adopt identifies an imported object, until an apply has taken it from Predecessor.
	Adopt       string `json:"adopt,omitempty"`
	Predecessor string `json:"predecessor,omitempty"`
	// Seen is how the last refresh or apply found a sandbox.
	Seen *sandbox.Observation `json:"seen,omitempty"`
}

// Released states have these keys.
const (
	privateKey      = "holding"
	imagePrivateKey = "claim"
)

func loadPrivate(ctx context.Context, from privateState) (p private) {
	for _, key := range []string{imagePrivateKey, privateKey} {
		data, _ := from.GetKey(ctx, key)
		_ = json.Unmarshal(data, &p) // What is missing can be restored or imported again.
	}
	return p
}

func (p private) save(ctx context.Context, to privateState, diags *diag.Diagnostics) {
	data, _ := json.Marshal(p) // plain data cannot fail
	diags.Append(to.SetKey(ctx, privateKey, data)...)
}

// claimant is the resource that has this state.
func (h *host) claimant(ctx context.Context, state attributeSource, p private, diags *diag.Diagnostics) claim.Claimant {
	held := claim.Claim{Owner: getText(ctx, state, "owner", diags), Holder: cmp.Or(getText(ctx, state, "holder", diags), p.Holder)}
	return h.claims.Claimant(held, p.Predecessor)
}

// confirm is claimant for a refresh. A state from before the holder attribute that has lost its
// private part gets the holder that the host has on record for its owner.
func (h *host) confirm(ctx context.Context, state attributeSource, p private, recorded func() (claim.Claim, error), diags *diag.Diagnostics) claim.Claimant {
	who := h.claimant(ctx, state, p, diags)
	if who.Holder == "" {
		found, err := recorded()
		report(diags, "Cannot restore the resource's state", err)
		if who.Holder = found.Holder; found.Owner != who.Owner || found.Holder == "" {
			who.Holder = claim.NewHolder()
		}
	}
	h.claims.Confirm(who.Holder)
	return who
}

func requireHolder(who claim.Claimant, diags *diag.Diagnostics) {
	if who.Holder == "" {
		diags.AddError("The resource's state is incomplete", "It does not name its holder. Run this again without -refresh=false. If that fails too, remove the resource with `terraform state rm`, and import it again.")
	}
}

// plannedOwner leaves a default owner to the apply, which may run in another directory.
func (h *host) plannedOwner() types.String {
	if h == nil || h.defaultOwner {
		return types.StringUnknown()
	}
	return types.StringValue(h.owner)
}

// newOwner is the owner of what a plan creates.
func (h *host) newOwner(ctx context.Context, plan attributeSource, diags *diag.Diagnostics) string {
	return cmp.Or(getText(ctx, plan, "owner", diags), h.owner)
}

func claimValues(held claim.Claim) attributeValues {
	return attributeValues{"owner": types.StringValue(held.Owner), "holder": types.StringValue(held.Holder)}
}
