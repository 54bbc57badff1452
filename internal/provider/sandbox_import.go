package provider

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// ImportState changes nothing on the host, since a plan runs it too. The next apply takes the VM over.
func (r *sandboxResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	name, address := splitImportID(sandboxIdentity.imported(ctx, req, diags))
	h := r.host.on(address, diags)
	if h == nil {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	ref, status, err := h.Sandboxes.Import(ctx, name, h.owner)
	if report(diags, "Cannot import the sandbox", err); err != nil {
		return
	}
	vm := status.VM
	if vm == nil {
		last := cmp.Or(status.Spec, &spec.Spec{Image: status.Disk.Image, CPUs: 1, Memory: spec.DefaultMemory})
		vm = &microvm.Sandbox{Machine: microvm.Machine{Image: last.Image}, Settings: microvm.Settings{CPUs: last.CPUs, Memory: last.Memory}}
	}
	// Without an ID, a store that has no record of ours yet would count as an empty store.
	store, err := h.Identify(ctx)
	if report(diags, "Cannot import the sandbox", err); diags.HasError() {
		return
	}
	privateOf(ref).save(ctx, resp.Private, diags)
	claimValues(ref.Claim).setIn(ctx, &resp.State.Raw, diags)
	attributeValues{
		"name": types.StringValue(name), "image": types.StringValue(vm.Image), "store": types.StringValue(string(store)),
		"cpus": types.Int64Value(int64(vm.CPUs)), "memory": types.StringValue(vm.Memory.String()),
		"enabled": types.BoolValue(vm.Status == microvm.StatusRunning),
		"shell":   types.StringValue(status.Shell), "host": textOrNull(address),
	}.setIn(ctx, &resp.State.Raw, diags)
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
