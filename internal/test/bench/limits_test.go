//go:build bench

package bench_test

import (
	"fmt"
	"testing"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// limits are the lists and maps that may be long. A module gets their length as %[1]d, and the base as %[2]q.
var limits = []struct {
	name   string
	most   int
	module string
	// onlyPlanned cannot be applied with these values, or not in reasonable time.
	onlyPlanned bool
	// terraformAlone has the same values in a resource that needs no provider.
	terraformAlone string
}{
	{name: "egress rules", most: 5000, terraformAlone: `
resource "terraform_data" "d" { triggers_replace = toset(flatten([for a in range(%[1]d / 100) : [for b in range(100) : "h${a}-${b}.example.com"]])) }`, module: `
resource "msb_egress_policy" "p" { allow = flatten([for a in range(%[1]d / 100) : [for b in range(100) : "h${a}-${b}.example.com"]]) }`},
	{name: "egress rules, in included policies of 500", most: 5000, module: `
resource "msb_egress_policy" "part" {
  count = %[1]d / 500
  allow = [for n in range(500) : "h${count.index}-${n}.example.com"]
}
resource "msb_egress_policy" "p" { include = msb_egress_policy.part[*].policy }`},
	{name: "egress rules of a sandbox, half of them denials", most: 5000, module: `
locals { hosts = flatten([for a in range(%[1]d / 100) : [for b in range(50) : "h${a}-${b}"]]) }
resource "msb_egress_policy" "p" {
  allow = formatlist("%%s.example.com", local.hosts)
  deny  = formatlist("%%s.example.org", local.hosts)
}` + disabledSandbox(`egress = msb_egress_policy.p.policy`)},
	{name: "variables of a sandbox", most: 2000, module: disabledSandbox(`env = { for name in ` + names + ` : name => "x" }`)},
	{name: "variables passed through", most: 2000, module: disabledSandbox(`env_passthrough = ` + names)},
	{name: "labels of a sandbox", most: 1000, module: disabledSandbox(`labels = { for name in ` + names + ` : name => "x" }`)},
	{name: "ports", most: 1000, module: disabledSandbox(`ports = [for n in range(%[1]d) : { host = 20000 + n, guest = 20000 + n }]`)},
	{name: "mounts", most: 100, module: disabledSandbox(`mounts = [for n in range(%[1]d) : { host = "src", guest = "/mnt/${n}" }]`)},
	{name: "variables of an image", most: 2000, onlyPlanned: true, module: plannedImage(`env = { for name in ` + names + ` : name => "x" }`)},
	{name: "packages", most: 2000, onlyPlanned: true, module: plannedImage(`packages = [for name in ` + names + ` : lower(name)]`)},
	{name: "steps", most: 60, onlyPlanned: true, module: plannedImage(`steps = [for n in range(%[1]d) : { run = "echo ${n}" }]`)},
}

// names is an expression, in two loops because range stops at 1,024.
const names = `flatten([for a in range(%[1]d / 100) : [for b in range(100) : "V${a}X${b}"]])`

func disabledSandbox(argument string) string {
	return "\nresource \"msb_sandbox\" \"s\" {\nname = \"s\"\nimage = \"a:1\"\nenabled = false\n" + argument + "\n}"
}

func plannedImage(argument string) string {
	return "resource \"msb_image\" \"a\" {\nname = \"a\"\nbase = %[2]q\n" + argument + "\n}"
}

// benchLimits plans each at its limit, and at a tenth of that.
func benchLimits(t *testing.T) {
	for _, limit := range limits {
		t.Run(limit.name, func(t *testing.T) {
			short, long := inTurn(t, 5, planOf(t, limit.module, limit.most/10, limit.onlyPlanned), planOf(t, limit.module, limit.most, limit.onlyPlanned))
			atMostTimes(10, fmt.Sprintf("plan with %d %s", limit.most, limit.name), long, fmt.Sprintf("that with %d", limit.most/10), short)
			if limit.terraformAlone != "" {
				short, long = inTurn(t, 5, planOf(t, limit.terraformAlone, limit.most/10, false), planOf(t, limit.terraformAlone, limit.most, false))
				note("Terraform alone, with the same sets in terraform_data: %.2f times. %v against %v", long.median()/short.median(), long, short)
			}
		})
	}
}

func planOf(t *testing.T, module string, length int, onlyPlanned bool) func() {
	w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]).Bootless(t)).WithPluginTLS()
	w.Write("src/file", "")
	w.Write("main.tf", fmt.Sprintf(module, length, testenv.Base(t)))
	if onlyPlanned {
		return func() { w.Run("plan") }
	}
	w.Apply()
	return w.RequireEmptyPlan
}
