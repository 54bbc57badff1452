package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// msb would refuse these only at a create, when the old VM is gone.
func TestWhatMsbCannotTakeFailsThePlan(t *testing.T) {
	m := bootless(t, testenv.MsbVersions[len(testenv.MsbVersions)-1])
	m.main(`
resource "msb_egress_policy" "p" { rate_limit = { connections = 4096 } }
resource "msb_sandbox" "x" {
  name    = "x"
  image   = "a:1"
  enabled = false
  egress  = msb_egress_policy.p.policy
  env     = { for i in range(7) : "V${i}" => format("%%0100000d", 0) }
}`)
	m.Run("plan")
	m.edit("4096", "4097")
	assert.Contains(t, m.Fail("plan"), "connections can be at most 4096")
	m.edit("4097", "4096", "range(7)", "range(8)")
	assert.Contains(t, m.Fail("plan"), "and the limit is 768 KiB")
}
