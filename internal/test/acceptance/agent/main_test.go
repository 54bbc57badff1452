// Package agent_test runs the real OpenCode and Docker in images that the provider has built, and
// the examples and modules, which build on the same cached layers.
package agent_test

import (
	"fmt"
	"testing"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const openCodeVersion = task.OpenCodeVersion

// customTool makes OpenCode import its plugin SDK from the directory that holds the tool.
const customTool = `import { tool } from "@opencode-ai/plugin"
export default tool({ description: "Greets", args: {}, async execute() { return "hello" } })
`

func TestMain(m *testing.M) { testenv.Main(m) }

// build applies one msb_image with these arguments, and returns its reference.
func build(t testing.TB, w *testenv.Workspace, arguments string) string {
	t.Helper()
	w.Write("main.tf", fmt.Sprintf(`
provider "msb" {
  buildkit_address = %q
}
resource "msb_image" "agent" {
  name = "agent"
  base = %q
  %s
}
output "reference" {
  value = msb_image.agent.reference
}
`, testenv.BuildKit(t), testenv.Base(t), arguments))
	w.Apply()
	return w.Output("reference")
}
