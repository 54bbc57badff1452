package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
)

type volumeResource struct{ hostResource }

func (r *volumeResource) store() volume.Store { return sandbox.New(r.host.msb).Volumes }

func (r *volumeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_volume"
}

func (r *volumeResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[volume.Config]()
	attributes["name"] = requiredText(attributes["name"], stringplanmodifier.RequiresReplace())
	attributes["kind"] = schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: attributes["kind"].GetMarkdownDescription()}
	attributes["owner"] = fixedText("The provider's `owner` when the volume was created or imported.")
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
	size      msb.MiB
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
		return msb.VolumeDisk
	}
	return msb.VolumeDir
}

func (r *volumeResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	readVolume(req.Config.Raw, &resp.Diagnostics)
}

func (r *volumeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		return
	}
	wanted := readVolume(req.Config.Raw, diags)
	if wanted.sizeKnown && getAttribute[types.String](ctx, req.Config, "kind", diags).IsNull() {
		attributeValues{"kind": types.StringValue(wanted.kind())}.setIn(ctx, &resp.Plan, diags)
	}
	// Terraform plans a replacement again, with no state.
	if err := volume.CheckNewSize(wanted.size); err != nil && req.State.Raw.IsNull() {
		diags.AddAttributeError(path.Root("size"), "Invalid volume", "size: "+err.Error())
	}
	if req.State.Raw.IsNull() || diags.HasError() {
		return
	}
	// A size that is not known yet is no reason to delete data. Update refuses it if it differs.
	have, _ := msb.ParseMiB(getText(ctx, req.State, "size", diags))
	if !wanted.sizeKnown || wanted.size == have {
		return
	}
	resp.RequiresReplace.Append(path.Root("size"))
	if r.host != nil && wanted.name == getText(ctx, req.State, "name", diags) {
		if err := r.store().CheckUnused(withLog(ctx), wanted.name); err != nil {
			diags.AddAttributeError(path.Root("size"), "Cannot replace the volume",
				fmt.Sprintf("msb cannot resize a volume or change its kind, and %v. Give the new volume another name, or detach this one first.", err))
		}
	}
}

func (r *volumeResource) values(made msb.Volume, owner string) attributeValues {
	return attributeValues{
		"name": types.StringValue(made.Name), "kind": types.StringValue(made.Kind), "owner": types.StringValue(owner),
		"created_at": types.StringValue(made.CreatedAt), "path": types.StringValue(r.host.msb.VolumePath(made.Name)),
	}
}

func (r *volumeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	in, held := readVolume(req.Config.Raw, diags), newHolding()
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	made, existed, err := r.store().Create(withLog(ctx), volume.Claim{Name: in.name, Owner: r.host.owner, Holder: held.Holder}, in.size)
	if err != nil {
		report(diags, "Cannot create the volume", err)
		return
	}
	if existed {
		diags.AddWarning("The volume "+in.name+" already existed", "The same owner made it, so it was taken over with its data.")
	}
	resp.State.Raw = req.Plan.Raw
	r.values(made, r.host.owner).setIn(ctx, &resp.State, diags)
	held.store(ctx, resp.Private, diags)
}

func heldVolume(ctx context.Context, state attributeSource, diags *diag.Diagnostics) volume.Claim {
	return volume.Claim{Name: getText(ctx, state, "name", diags), Owner: getText(ctx, state, "owner", diags), CreatedAt: getText(ctx, state, "created_at", diags)}
}

func (r *volumeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	volumeIdentity.follow(ctx, &req.State, resp.Identity, &resp.Diagnostics)
	if r.host == nil {
		return
	}
	diags := &resp.Diagnostics
	held := heldVolume(ctx, req.State, diags)
	if diags.HasError() {
		return
	}
	restoreHolding(ctx, resp.Private, func() (string, error) { return r.store().HolderOf(held) }, diags)
	// The first read of an import may belong to a plan that is never applied, and claims nothing.
	if private := loadHolding(ctx, resp.Private, diags); private.Adopt == "" {
		held.Holder = private.Holder
	} else {
		holding{Holder: private.Holder}.store(ctx, resp.Private, diags)
	}
	holds, err := r.store().Holds(withLog(ctx), held)
	report(diags, "Cannot read the volume", err)
	if err == nil && !holds {
		resp.State.RemoveResource(ctx)
	}
}

// Update only ever records another spelling of the same size.
func (r *volumeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	wanted := readVolume(req.Config.Raw, diags)
	if have, _ := msb.ParseMiB(getText(ctx, req.State, "size", diags)); wanted.size != have {
		diags.AddAttributeError(path.Root("size"), "Cannot resize the volume", "The size was not known during the plan, and has turned out to differ. Plan again, to see the volume replaced.")
	}
	if !diags.HasError() {
		resp.State.Raw = req.Plan.Raw
		attributeValues{"kind": types.StringValue(wanted.kind())}.setIn(ctx, &resp.State, diags)
	}
}

func (r *volumeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	held := heldVolume(ctx, req.State, diags)
	held.Holder = loadHolding(ctx, req.Private, diags).Holder
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	switch users, err := r.store().Release(withLog(ctx), held); {
	case errors.Is(err, volume.ErrNotOurs):
		diags.AddWarning("The volume was not removed", err.Error())
	case err != nil:
		report(diags, "Cannot remove the volume", err)
	case len(users) > 0:
		diags.AddWarning("The volume "+held.Name+" is still in use",
			fmt.Sprintf("It is removed when these sandboxes stop using it, which may be later in this apply: %s.", strings.Join(users, ", ")))
	}
}

func (r *volumeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	defer volumeIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	if r.host.missing(diags) {
		return
	}
	found, holder, err := r.store().Importable(withLog(ctx), volumeIdentity.imported(ctx, req, diags), r.host.owner)
	if err != nil {
		report(diags, "Cannot import the volume", err)
		return
	}
	values := r.values(found, r.host.owner)
	if found.Size() > 0 {
		values["size"] = types.StringValue(found.Size().String())
	}
	values.setIn(ctx, &resp.State, diags)
	holding{Holder: cmp.Or(holder, newHolding().Holder), Adopt: found.CreatedAt}.store(ctx, resp.Private, diags)
}
