package sandbox

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

func TestJavaKeepsItsStoreWhenItsVariableIsSet(t *testing.T) {
	m, _ := newHost(t, "")
	r, vm := applied(t, m)
	vm.Env = merged(vm.Env, m.trustEnvironment(r.Spec, nil))
	require.Contains(t, vm.Env, trust.JavaVariable)
	recallTrust(r.VM, vm)
	assert.Equal(t, Nothing, m.compare(r.Spec, "me", r.VM, vm).cost, "our variables are no drift, also after a lost record")

	r.Spec.Env[trust.JavaVariable] = "-Xmx1g"
	assert.Equal(t, Recreate, m.compare(r.Spec, "me", r.VM, vm).cost)
	assert.Contains(t, m.trustEnvironment(r.Spec, nil), "JDK_JAVA_OPTIONS")

	lax, _, problems := m.Resolve(Config{Name: "dev", Image: "a:1", Egress: new(`{"version":1,"strict":false}`)}, "me")
	require.Empty(t, problems)
	assert.Empty(t, m.trustEnvironment(lax, nil))
}
