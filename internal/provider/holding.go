package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// holding is the private state of a resource that holds an object on the host.
type holding struct {
	// Holder is random, and tells this resource from another of the same name and owner.
	Holder string `json:"holder"`
	// Adopt is the creation time of an imported VM or volume, until it is made ours.
	Adopt string `json:"adopt,omitempty"`
	// Unready is set by a refresh that found the guest's programs not ready.
	Unready bool `json:"unready,omitempty"`
}

const holdingKey = "holding"

func newHolding() holding { return holding{Holder: rand.Text()} }

func loadHolding(ctx context.Context, private privateState, diags *diag.Diagnostics) holding {
	data, found := private.GetKey(ctx, holdingKey)
	diags.Append(found...)
	var h holding
	if err := json.Unmarshal(data, &h); err != nil || h.Holder == "" {
		diags.AddError("The resource's state is incomplete", "Its private part is missing or damaged. Run this again without -refresh=false. If that fails too, remove the resource with `terraform state rm`, and import it again.")
	}
	return h
}

// restoreHolding puts back the holder that the host has on record, if the state has lost its own.
// Terraform drops a resource's private state when the provider dies during an update.
func restoreHolding(ctx context.Context, private privateState, recorded func() (holder string, err error), diags *diag.Diagnostics) {
	if data, _ := private.GetKey(ctx, holdingKey); len(data) > 0 {
		return
	}
	holder, err := recorded()
	if report(diags, "Cannot restore the resource's state", err); err == nil {
		holding{Holder: cmp.Or(holder, newHolding().Holder)}.store(ctx, private, diags)
	}
}

func (h holding) store(ctx context.Context, private privateState, diags *diag.Diagnostics) {
	data, _ := json.Marshal(h) // plain data cannot fail
	diags.Append(private.SetKey(ctx, holdingKey, data)...)
}
