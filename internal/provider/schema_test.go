package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

func TestEverythingIsDescribed(t *testing.T) {
	schemas, err := New("test", host.Local()).Server().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	require.NoError(t, err)
	require.Empty(t, schemas.Diagnostics)

	var check func(at string, attributes []*tfprotov6.SchemaAttribute)
	check = func(at string, attributes []*tfprotov6.SchemaAttribute) {
		for _, attribute := range attributes {
			assert.NotEmpty(t, attribute.Description, "%s.%s", at, attribute.Name)
			if attribute.NestedType != nil {
				check(at+"."+attribute.Name, attribute.NestedType.Attributes)
			} else {
				assert.False(t, attribute.Type.Is(tftypes.Object{}), "the keys of %s.%s can have no description", at, attribute.Name)
			}
		}
	}
	for _, kind := range []map[string]*tfprotov6.Schema{{"provider": schemas.Provider}, schemas.ResourceSchemas, schemas.DataSourceSchemas} {
		require.NotEmpty(t, kind)
		for name, schema := range kind {
			assert.NotEmpty(t, schema.Block.Description, name)
			check(name, schema.Block.Attributes)
			for _, block := range schema.Block.BlockTypes {
				check(name+"."+block.TypeName, block.Block.Attributes)
			}
		}
	}
	for name, function := range schemas.Functions {
		assert.NotEmpty(t, function.Description, name)
		for _, parameter := range function.Parameters {
			assert.NotEmpty(t, parameter.Description, "%s(%s)", name, parameter.Name)
		}
	}
}

// A list would show a diff for a new order, and would not take what a released configuration gives it.
func TestTerraformSeesTheLargeSetsAsSets(t *testing.T) {
	schemas, err := New("test", host.Local()).Server().GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	require.NoError(t, err)
	for resource, names := range largeSets {
		kinds := schemas.ResourceSchemas[resource].ValueType().(tftypes.Object).AttributeTypes
		for _, name := range names {
			assert.Equal(t, tftypes.Set{ElementType: tftypes.String}, kinds[name], name)
		}
	}
}
