package provider

import (
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// withStateUpgrade gives a state of 0.1.0 the attributes that came later, so that no other code meets such a
// state. Terraform passes each state through here as it reads it. The schema's version stays the same, so the
// framework's own upgrades never run.
type withStateUpgrade struct {
	tfprotov6.ProviderServer
	provider *Provider
}

// earlyState is the part of a state that decides its upgrade. An attribute that is null or absent is empty.
type earlyState struct {
	Name, Host, Store, Holder, Shell, Path string
	// Pulled is empty only if the attribute is absent. It is null after an import.
	Pulled json.RawMessage
}

// laterAttributes are those that an upgrade adds.
type laterAttributes struct {
	Store  string `json:"store,omitempty"`
	Holder string `json:"holder,omitempty"`
	Pulled *bool  `json:"pulled,omitempty"`
}

func (s withStateUpgrade) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	var early earlyState
	var all map[string]json.RawMessage
	// The framework reports a state that cannot be read.
	if req.RawState != nil && json.Unmarshal(req.RawState.JSON, &early) == nil {
		later := s.missing(req.TypeName, early)
		added, _ := json.Marshal(later) // Plain data cannot fail.
		if later != (laterAttributes{}) && json.Unmarshal(req.RawState.JSON, &all) == nil && json.Unmarshal(added, &all) == nil {
			req.RawState.JSON, _ = json.Marshal(all)
		}
	}
	return s.ProviderServer.UpgradeResourceState(ctx, req)
}

func (s withStateUpgrade) missing(resource string, state earlyState) (later laterAttributes) {
	// A location with no ID names its store by the path alone, until a refresh finds the store.
	switch h := s.provider.host; {
	case resource == "msb_sandbox" && state.Store == "" && state.Shell != "":
		later.Store = "@" + filepath.Join(state.Shell, "../../../..")
	// msb's settings can put the volumes outside its home, so the path of a volume that is here says nothing of the home.
	case resource == "msb_volume" && state.Store == "" && state.Host == "" && h != nil && (h.Far() || state.Path != filepath.Join(h.pool.PathsHere(h.Host).Volumes, state.Name)):
		later.Store = "@" + filepath.Join(state.Path, "../..")
	// The file of such a policy names no holder either.
	case resource == "msb_egress_policy" && state.Holder == "":
		later.Holder = claim.Unknown
	case resource == "msb_image" && state.Pulled == nil:
		later.Pulled = new(false)
	}
	return later
}
