package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
)

// ImportState changes nothing on the host, since a plan runs it too. The next apply takes the VM over.
func (r *sandboxResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	if r.host.missing(diags) {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	name := sandboxIdentity.imported(ctx, req, diags)
	_, status, err := r.manager().Lookup(ctx, name)
	if status.Disk.Exists() {
		status.Spec = &sandbox.Spec{Image: status.Disk.Image, CPUs: 1, Memory: sandbox.DefaultMemory}
	}
	if err == nil && status.VM == nil && status.Spec == nil {
		err = fmt.Errorf("msb has no sandbox %q: see `msb ls`", name)
	}
	if err != nil {
		report(diags, "Cannot import the sandbox", err)
		return
	}
	vm := status.VM
	if vm == nil {
		// A sandbox that is disabled, or whose VM was removed, still holds its name.
		vm = &microvm.Sandbox{CreatedAt: sandbox.StatusAbsent, Machine: microvm.Machine{Image: status.Spec.Image}, Settings: microvm.Settings{CPUs: status.Spec.CPUs, Memory: status.Spec.Memory}}
	}
	recorded, err := r.manager().ClaimOn(name)
	report(diags, "Cannot import the sandbox", err)
	held, err := r.host.claims.Import(claim.Object{Kind: claim.Sandbox, Name: name}, r.host.owner, recorded)
	if report(diags, "Cannot import the sandbox", err); diags.HasError() {
		return
	}
	// Without this, a store that has no record of ours yet would count as an empty one.
	store, err := r.host.claims.Here(ctx)
	if report(diags, "Cannot import the sandbox", err); diags.HasError() {
		return
	}
	private{Holder: held.Holder, Adopt: vm.CreatedAt, Predecessor: recorded.Holder}.save(ctx, resp.Private, diags)
	claimValues(held).setIn(ctx, &resp.State, diags)
	attributeValues{
		"name": types.StringValue(name), "image": types.StringValue(vm.Image), "store": types.StringValue(string(store)),
		"cpus": types.Int64Value(int64(vm.CPUs)), "memory": types.StringValue(vm.Memory.String()),
		"enabled": types.BoolValue(vm.Status == microvm.StatusRunning),
		"shell":   types.StringValue(r.manager().Shell(sandbox.Identity{Name: name, Claimant: claim.Claimant{Claim: held}}).Path()),
	}.setIn(ctx, &resp.State, diags)
	diags.AddWarning("Only part of the sandbox "+name+" can be recovered",
		"A generated configuration has its name, image, enabled, cpus and memory. Add these by hand, from `msb inspect "+name+"`: "+
			strings.Join(unrecovered(vm), ", ")+". The next apply makes the VM match the configuration, and the plan says if that costs its disk.")
}

// unrecovered names the arguments that vm would need, and that an import does not fill in. Most
// are other resources' values, and msb does not tell a sandbox's own settings from its image's.
func unrecovered(vm *microvm.Sandbox) []string {
	var arguments []string
	need := func(needed bool, argument string) {
		if needed {
			arguments = append(arguments, argument)
		}
	}
	need(vm.Network.OpenByDefault || len(vm.Network.Rules) > 0, "egress (without it the sandbox reaches nothing)")
	need(len(vm.Secrets) > 0, "secrets (msb does not give their values back)")
	need(slices.ContainsFunc(vm.Mounts, func(m microvm.Mount) bool { return m.Host != "" }), "mounts")
	need(slices.ContainsFunc(vm.Mounts, func(m microvm.Mount) bool { return m.Host == "" }), "volumes or docker")
	need(len(vm.Ports) > 0, "ports")
	need(vm.MaxCPUs > vm.CPUs, "max_cpus")
	need(vm.MaxMemory > vm.Memory, "max_memory")
	return append(arguments, "any env, labels, workdir, root_disk, session and on_start of its own")
}
