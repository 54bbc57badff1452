package provider

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

const holderDoc = "A random name by which the host tells this resource from every other, also from one of the same name and owner in another state."

type privateSource interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
}

type privateState interface {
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
	Seen *plan.Observation `json:"seen,omitempty"`
	// Layers are those of a locked image's last build.
	Layers image.Layers `json:"layers,omitzero"`
	// Pepper goes into the digest of a secret whose record is on a cluster.
	Pepper string `json:"pepper,omitempty"`
}

// Released states have these keys.
const (
	privateKey      = "holding"
	imagePrivateKey = "claim"
)

func loadPrivate(ctx context.Context, from privateSource) (p private) {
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

// refIn is the resource that has a state, as a host knows it. The attribute nameKey names its object.
func refIn(ctx context.Context, state attributeSource, nameKey string, p private, diags *diag.Diagnostics) host.Ref {
	held := claim.Claim{Owner: getText(ctx, state, "owner", diags), Holder: cmp.Or(getText(ctx, state, "holder", diags), p.Holder)}
	return host.Ref{Name: getText(ctx, state, nameKey, diags), Claim: held, Adopt: p.Adopt, Predecessor: p.Predecessor}
}

// privateOf is what a resource keeps after an import.
func privateOf(ref host.Ref) private {
	return private{Holder: ref.Holder, Adopt: ref.Adopt, Predecessor: ref.Predecessor}
}

func requireHolder(who host.Ref, diags *diag.Diagnostics) {
	if who.Holder == "" {
		diags.AddError("The resource's state is incomplete", "It does not name its holder. Run this again without -refresh=false. If that fails too, remove the resource with `terraform state rm`, and import it again.")
	}
}

// changeRef is refIn for an update or a destroy. It gives false if this run must not change the object. h may be the nil of on.
func (h *setup) changeRef(ctx context.Context, kind claim.Kind, state attributeSource, p private, diags *diag.Diagnostics) (host.Ref, bool) {
	if h == nil || !h.changeable(ctx, locate(ctx, kind, state, diags), diags) {
		return host.Ref{}, false
	}
	ref := refIn(ctx, state, "name", p, diags)
	requireHolder(ref, diags)
	return ref, !diags.HasError()
}

// plannedOwner leaves a default owner to the apply, which may run in another directory.
func (h *setup) plannedOwner() types.String {
	if h == nil || h.defaultOwner {
		return types.StringUnknown()
	}
	return types.StringValue(h.owner)
}

// newOwner is the owner of what a plan creates.
func (h *setup) newOwner(ctx context.Context, planned attributeSource, diags *diag.Diagnostics) string {
	return cmp.Or(getText(ctx, planned, "owner", diags), h.owner)
}

func claimValues(held claim.Claim) attributeValues {
	return attributeValues{"owner": types.StringValue(held.Owner), "holder": types.StringValue(held.Holder)}
}
