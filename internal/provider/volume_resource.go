package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
)

type volumeResource struct{ hostResource }

func (r *volumeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_volume"
}

func (r *volumeResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[volume.Config]()
	attributes["name"] = requiredText(attributes["name"], stringplanmodifier.RequiresReplace())
	attributes["kind"] = schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: attributes["kind"].GetMarkdownDescription()}
	attributes["host"] = hostAttribute()
	attributes["owner"] = fixedText("The provider's `owner` when the volume was created or imported.")
	attributes["holder"], attributes["store"] = fixedText(holderDoc), fixedText(storeDoc)
	attributes["created_at"] = fixedText("When msb made it. A later volume of the same name is not this one, and is left alone.")
	attributes["path"] = fixedText("The host directory that holds its data.")
	resp.Schema = schema.Schema{MarkdownDescription: "Storage that outlives a sandbox's VM. Destroying it deletes its data.", Attributes: attributes}
}

func (r *volumeResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = volumeIdentity.schema()
}

// volumeInput is a decoded configuration or state.
type volumeInput struct {
	name      string
	size      microvm.MiB
	sizeKnown bool
}

func readVolume(value tftypes.Value, diags *diag.Diagnostics) volumeInput {
	var config volume.Config
	doc := decodeConfig(value, &config)
	size, problems := config.Capacity()
	in := volumeInput{name: config.Name, size: size, sizeKnown: !slices.Contains(doc.Unknown, "size")}
	doc.Add(problems)
	report(diags, "Invalid volume", doc.Problems.Err())
	return in
}

func (in volumeInput) kind() string {
	if in.size > 0 {
		return microvm.VolumeDisk
	}
	return microvm.VolumeDir
}

func (r *volumeResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	readVolume(req.Config.Raw, &resp.Diagnostics)
}

func (r *volumeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		return
	}
	var h *setup
	var moves bool
	if r.host != nil {
		h, moves = r.host.planHost(ctx, claim.Volume, &req, resp)
	} else {
		r.planUnconfigured(ctx, claim.Volume, req, diags)
	}
	if h != nil && h.IsCluster() {
		diags.AddAttributeError(path.Root("host"), "Invalid volume", "A volume "+spec.NoVolumes+".")
		return
	}
	wanted := readVolume(req.Config.Raw, diags)
	// The import of another's volume ends in an update, which takes it from that holder.
	if loadPrivate(ctx, req.Private).Predecessor != "" {
		attributeValues{"store": types.StringUnknown()}.setIn(ctx, &resp.Plan.Raw, diags)
	}
	if wanted.sizeKnown && getAttribute[types.String](ctx, req.Config, "kind", diags).IsNull() {
		attributeValues{"kind": types.StringValue(wanted.kind())}.setIn(ctx, &resp.Plan.Raw, diags)
	}
	// Terraform plans a replacement again, with no state.
	if err := volume.CheckNewSize(wanted.size); err != nil && req.State.Raw.IsNull() {
		diags.AddAttributeError(path.Root("size"), "Invalid volume", "size: "+err.Error())
	}
	if req.State.Raw.IsNull() || diags.HasError() {
		return
	}
	if moves {
		// The old volume goes first, so its place must be ready.
		if err := h.checkRoomFor(withLog(ctx), wanted.name); err != nil {
			diags.AddAttributeError(path.Root("host"), "Cannot move the volume", err.Error())
		}
		diags.AddWarning("The volume "+getText(ctx, req.State, "name", diags)+" will be replaced",
			"Its data does not move to the new host. To keep it, back up a sandbox that has it with msbtf backup, and restore that afterwards.")
		return
	}
	// A size that is not known yet is no reason to delete data. Update refuses it if it differs.
	have, _ := microvm.ParseMiB(getText(ctx, req.State, "size", diags))
	if !wanted.sizeKnown || wanted.size == have {
		return
	}
	resp.RequiresReplace.Append(path.Root("size"))
	if h != nil && h.changeable(ctx, locate(ctx, claim.Volume, req.State, diags), diags) && wanted.name == getText(ctx, req.State, "name", diags) {
		users, err := h.Volumes.Users(withLog(ctx), wanted.name)
		if err == nil && len(users) > 0 {
			err = fmt.Errorf("the volume %q is in use by: %s", wanted.name, strings.Join(users, ", "))
		}
		if err != nil {
			diags.AddAttributeError(path.Root("size"), "Cannot replace the volume",
				fmt.Sprintf("msb cannot resize a volume or change its kind, and %v. Give the new volume another name, or detach this one first.", err))
		}
	}
}

func (h *setup) checkRoomFor(ctx context.Context, volume string) error {
	if _, err := h.Volumes.Users(ctx, volume); err != nil {
		return err
	}
	if _, err := h.Volumes.Import(ctx, volume, h.owner); err == nil && !h.takeOver {
		return fmt.Errorf("the new host already has a volume %q: choose another name, or remove that volume", volume)
	}
	return nil
}

func setVolume(ctx context.Context, state *tfsdk.State, v host.Volume, diags *diag.Diagnostics) {
	claimValues(v.Claim).setIn(ctx, &state.Raw, diags)
	attributeValues{
		"name": types.StringValue(v.Name), "kind": types.StringValue(v.Kind), "created_at": types.StringValue(v.CreatedAt), "path": types.StringValue(v.Path),
	}.setIn(ctx, &state.Raw, diags)
}

func volumeIn(ctx context.Context, state attributeSource, p private, diags *diag.Diagnostics) host.Volume {
	return host.Volume{Ref: refIn(ctx, state, "name", p, diags), CreatedAt: getText(ctx, state, "created_at", diags)}
}

func (r *volumeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	h := r.host.of(ctx, req.Plan, diags)
	if h == nil {
		return
	}
	in, store := readVolume(req.Plan.Raw, diags), h.plannedStore(ctx, req.Plan, diags)
	if diags.HasError() {
		return
	}
	wanted := host.Volume{Ref: host.Ref{Name: in.name, Claim: claim.Claim{Owner: r.host.owner}}, Size: in.size}
	made, existed, err := h.Volumes.Apply(withLog(ctx), wanted)
	if report(diags, "Cannot create the volume", err); err != nil {
		return
	}
	if existed {
		diags.AddWarning("The volume "+in.name+" already existed", "It was taken over with its data.")
	}
	resp.State.Raw = req.Plan.Raw
	setVolume(ctx, &resp.State, made, diags)
	attributeValues{"store": store}.setIn(ctx, &resp.State.Raw, diags)
}

func (r *volumeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	volumeIdentity.follow(ctx, &req.State, resp.Identity, diags)
	if r.host == nil {
		return
	}
	h, p := r.host.of(ctx, req.State, diags), loadPrivate(ctx, req.Private)
	if h == nil || !h.readable(ctx, locate(ctx, claim.Volume, req.State, diags), &resp.State, diags) {
		return
	}
	switch held, holds, err := h.Volumes.Observe(withLog(ctx), volumeIn(ctx, req.State, p, diags)); {
	case err != nil:
		report(diags, "Cannot read the volume", err)
	case !holds:
		resp.State.RemoveResource(ctx)
	case p.Adopt == "":
		claimValues(held).setIn(ctx, &resp.State.Raw, diags)
		h.relocate(ctx, &resp.State, diags)
	case p.Predecessor == "":
		// This read may belong to a plan that is never applied. The next one claims the volume, as no update will.
		private{Holder: held.Holder}.save(ctx, resp.Private, diags)
	}
}

// Update finishes an import, or records another spelling of the same size or host.
func (r *volumeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	h := r.host.of(ctx, req.Plan, diags)
	if h == nil || !h.changeable(ctx, locate(ctx, claim.Volume, req.State, diags), diags) {
		return
	}
	wanted, store := readVolume(req.Plan.Raw, diags), h.plannedStore(ctx, req.Plan, diags)
	if have, _ := microvm.ParseMiB(getText(ctx, req.State, "size", diags)); wanted.size != have {
		diags.AddAttributeError(path.Root("size"), "Cannot resize the volume", "The size was not known during the plan, and has turned out to differ. Plan again, to see the volume replaced.")
	}
	held := volumeIn(ctx, req.State, loadPrivate(ctx, req.Private), diags)
	if held.Adopt != "" && !diags.HasError() {
		_, _, err := h.Volumes.Apply(withLog(ctx), held)
		report(diags, "Cannot import the volume", err)
	}
	if !diags.HasError() {
		resp.State.Raw = req.Plan.Raw
		attributeValues{"kind": types.StringValue(wanted.kind()), "store": store}.setIn(ctx, &resp.State.Raw, diags)
		private{Holder: held.Holder}.save(ctx, resp.Private, diags)
	}
}

func (r *volumeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	h := r.host.of(ctx, req.State, diags)
	ref, allowed := h.changeRef(ctx, claim.Volume, req.State, loadPrivate(ctx, req.Private), diags)
	if !allowed {
		return
	}
	switch users, leftAlone, err := h.Volumes.Remove(withLog(ctx), host.Volume{Ref: ref, CreatedAt: getText(ctx, req.State, "created_at", diags)}); {
	case leftAlone != "":
		diags.AddWarning("The volume "+ref.Name+" was not removed", leftAlone)
	case err != nil:
		report(diags, "Cannot remove the volume", err)
	case len(users) > 0:
		diags.AddWarning("The volume "+ref.Name+" is still in use",
			fmt.Sprintf("It is removed when these sandboxes stop using it, which may be later in this apply: %s.", strings.Join(users, ", ")))
	}
}

// ImportState changes nothing on the host, since a plan runs it too.
func (r *volumeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	name, address := splitImportID(volumeIdentity.imported(ctx, req, diags))
	h := r.host.on(address, diags)
	if h == nil {
		return
	}
	found, err := h.Volumes.Import(withLog(ctx), name, h.owner)
	if report(diags, "Cannot import the volume", err); err != nil {
		return
	}
	attributeValues{"host": textOrNull(address)}.setIn(ctx, &resp.State.Raw, diags)
	h.relocate(ctx, &resp.State, diags)
	if setVolume(ctx, &resp.State, found, diags); found.Size > 0 {
		attributeValues{"size": types.StringValue(found.Size.String())}.setIn(ctx, &resp.State.Raw, diags)
	}
	privateOf(found.Ref).save(ctx, resp.Private, diags)
}
