package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// largeSets are sets to Terraform and lists to the plugin framework, which compares each element of
// a set with every other, many times in a plan. Both are arrays on the wire and in a state, and
// Terraform always sends a set in the same order.
var largeSets = map[string][]string{
	"msb_egress_policy": {"allow", "deny", "include", "internal_hosts", "upstream_ca_certs"},
	"msb_sandbox":       {"env_passthrough"},
}

// withLargeSets declares largeSets to Terraform.
type withLargeSets struct{ tfprotov6.ProviderServer }

func (s withLargeSets) GetProviderSchema(ctx context.Context, req *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resp, err := s.ProviderServer.GetProviderSchema(ctx, req)
	if err != nil {
		return resp, err
	}
	for name, resource := range resp.ResourceSchemas {
		for _, attribute := range resource.Block.Attributes {
			if slices.Contains(largeSets[name], attribute.Name) {
				attribute.Type = tftypes.Set{ElementType: tftypes.String}
			}
		}
	}
	return resp, nil
}
