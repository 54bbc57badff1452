package provider

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
)

func TestAnEarlyStateGetsTheLaterAttributesAsItIsRead(t *testing.T) {
	home := t.TempDir()
	p := New("test", host.Local())
	var err error
	p.host, err = settings{MsbHome: types.StringValue(home)}.open(p, kubernetes.Settings{})
	require.NoError(t, err)
	server := p.Server()
	schemas, err := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	require.NoError(t, err)
	text, noText := func(value string) tftypes.Value { return tftypes.NewValue(tftypes.String, value) }, tftypes.NewValue(tftypes.String, nil)
	for _, c := range []struct {
		resource, state, attribute string
		want                       tftypes.Value
	}{
		{"msb_sandbox", `{"shell": "/old/terraform/shells/dev-1/msb-shell"}`, "store", text("@/old")},
		{"msb_sandbox", `{"shell": "/old/terraform/shells/dev-1/msb-shell", "store": "id@here:/new"}`, "store", text("id@here:/new")},
		{"msb_volume", `{"name": "data", "path": "/old/volumes/data"}`, "store", text("@/old")},
		{"msb_volume", fmt.Sprintf(`{"name": "data", "path": %q}`, home+"/volumes/data"), "store", noText},
		{"msb_egress_policy", `{"holder": null}`, "holder", text("unknown")},
		{"msb_egress_policy", `{"holder": "a"}`, "holder", text("a")},
		{"msb_image", `{"name": "agent"}`, "pulled", tftypes.NewValue(tftypes.Bool, false)},
		{"msb_image", `{"pulled": null}`, "pulled", tftypes.NewValue(tftypes.Bool, nil)},
		{"msb_image", `{"pulled": true}`, "pulled", tftypes.NewValue(tftypes.Bool, true)},
	} {
		resp, err := server.UpgradeResourceState(t.Context(), &tfprotov6.UpgradeResourceStateRequest{TypeName: c.resource, RawState: &tfprotov6.RawState{JSON: []byte(c.state)}})
		require.NoError(t, err)
		require.Empty(t, resp.Diagnostics, c.state)
		upgraded, err := resp.UpgradedState.Unmarshal(schemas.ResourceSchemas[c.resource].ValueType())
		require.NoError(t, err)
		var attributes map[string]tftypes.Value
		require.NoError(t, upgraded.As(&attributes))
		assert.Equal(t, c.want, attributes[c.attribute], c.state)
	}
}
