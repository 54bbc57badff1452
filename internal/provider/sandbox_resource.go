package provider

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/store"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	invalidSandbox = "Invalid sandbox"
	sandboxTimeout = 30 * time.Minute
)

type sandboxResource struct{ hostResource }

func (r *sandboxResource) manager() *sandbox.Manager {
	manager := sandbox.New(r.host.msb)
	manager.SweepImages = store.New(r.host.msb).Sweep
	return manager
}

func decodeSandbox(written tfsdk.Config) (sandbox.Config, *strict.Document) {
	var config sandbox.Config
	doc := decodeConfig(written.Raw, &config)
	config.Unknown = doc.Unknown
	return config, doc
}

func (r *sandboxResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_sandbox"
}

func (r *sandboxResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = sandboxIdentity.schema()
}

func (r *sandboxResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	config, doc := decodeSandbox(req.Config)
	doc.Add(config.Check())
	report(&resp.Diagnostics, invalidSandbox, doc.Problems.Err())
	exposed := session.CredentialsIn("env", config.Env)
	if config.Session != nil {
		exposed = append(exposed, config.Session.Credentials("session")...)
		for _, warning := range config.Session.Warnings("session", config.Env, doc.Unknown) {
			// Terraform folds warnings that share a summary into one, so each names its attribute.
			resp.Diagnostics.AddAttributeWarning(path.Root("session"), "The agent's runtime would refuse or misread "+string(warning.Path), warning.Error()+".")
		}
	}
	for _, at := range exposed {
		resp.Diagnostics.AddAttributeWarning(path.Root(at.Root()), "A value looks like a real credential",
			fmt.Sprintf("%s is stored in Terraform's state and readable in the guest. If it is a credential, declare an msb_secret, add its binding to secrets, and put its placeholder here.", at))
	}
}

// sandboxIn reads who a sandbox is from a plan or a state.
func sandboxIn(ctx context.Context, source attributeSource, held holding, diags *diag.Diagnostics) sandbox.Identity {
	return sandbox.Identity{Name: getText(ctx, source, "name", diags), Owner: getText(ctx, source, "owner", diags), Holder: held.Holder, Adopt: held.Adopt}
}

// resolve turns a configuration that is wholly known into a Spec.
func (r *sandboxResource) resolve(written tfsdk.Config, owner string) (sandbox.Spec, error) {
	config, doc := decodeSandbox(written)
	spec, _, problems := r.manager().Resolve(config, owner)
	doc.Add(problems)
	return spec, doc.Problems.Err()
}

// finish reports an apply's outcome, and gives the attributes that it decides.
func (r *sandboxResource) finish(id sandbox.Identity, outcome sandbox.Outcome, diags *diag.Diagnostics) attributeValues {
	addWarnings(diags, "The sandbox "+id.Name+" needs attention", outcome.Warnings)
	values := sandboxStatusValues(outcome.Status)
	values["owner"], values["shell"] = types.StringValue(id.Owner), types.StringValue(r.manager().ShellPath(id))
	return values
}

func (r *sandboxResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags, held := &resp.Diagnostics, newHolding()
	ctx, cancel := limit(ctx, "create", timeoutsIn(ctx, req.Plan, diags).Create, sandboxTimeout, diags)
	defer cancel()
	id := sandboxIn(ctx, req.Plan, held, diags)
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	id.Owner = cmp.Or(id.Owner, r.host.owner)
	spec, err := r.resolve(req.Config, id.Owner)
	if err != nil {
		report(diags, invalidSandbox, err)
		return
	}
	outcome, err := r.manager().Create(ctx, id, spec)
	values := r.finish(id, outcome, diags)
	if err != nil {
		// With no state the resource is not tainted, and the next apply simply tries again.
		report(diags, "Cannot create the sandbox "+id.Name, err)
		return
	}
	resp.State.Raw = req.Plan.Raw
	values.setIn(ctx, &resp.State, diags)
	held.store(ctx, resp.Private, diags)
}

func (r *sandboxResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "update", timeoutsIn(ctx, req.Plan, diags).Update, sandboxTimeout, diags)
	defer cancel()
	held := loadHolding(ctx, req.Private, diags)
	id := sandboxIn(ctx, req.State, held, diags)
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	var outcome sandbox.Outcome
	spec, err := r.resolve(req.Config, id.Owner)
	if err == nil {
		outcome, err = r.manager().Apply(ctx, id, spec)
	} else {
		report(diags, "Cannot record the failed apply", r.manager().Fail(ctx, id, err))
	}
	values := r.finish(id, outcome, diags)
	if err == nil {
		resp.State.Raw = req.Plan.Raw
		holding{Holder: held.Holder}.store(ctx, resp.Private, diags)
	} else if outcome.Problem == "" {
		// The apply ended before it learned how the sandbox stands.
		values = attributeValues{"active": types.BoolValue(false), "problem": types.StringValue("the last apply failed")}
	}
	// After a failure the state keeps the old arguments, so the next plan shows the change again.
	values.setIn(ctx, &resp.State, diags)
	report(diags, "Cannot update the sandbox "+id.Name, err)
}

func (r *sandboxResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	sandboxIdentity.follow(ctx, &req.State, resp.Identity, &resp.Diagnostics)
	if r.host == nil {
		return
	}
	diags := &resp.Diagnostics
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	manager := r.manager()
	restoreHolding(ctx, resp.Private, func() (string, error) { return manager.HolderOf(sandboxIn(ctx, req.State, holding{}, diags)) }, diags)
	if diags.HasError() {
		return
	}
	held := loadHolding(ctx, resp.Private, diags)
	id := sandboxIn(ctx, req.State, held, diags)
	if diags.HasError() {
		return
	}
	status, err := manager.Status(ctx, id)
	if err != nil {
		report(diags, "Cannot read the sandbox "+id.Name, err)
		return
	}
	if shell := getText(ctx, req.State, "shell", diags); status.VM == nil && status.Spec == nil {
		if shell != manager.ShellPath(id) {
			diags.AddWarning("The sandbox "+id.Name+" was made in another msb store", fmt.Sprintf(
				"Its shell was %s, and the store is now %s, which has no such sandbox. If the old one still runs, set msb_home back and destroy it there.", shell, r.host.msb.Home()))
		}
		resp.State.RemoveResource(ctx)
		return
	}
	if status.Problem == "" && !manager.HasShell(id) {
		status.Problem = "its shell has been removed"
	}
	sandboxStatusValues(status).setIn(ctx, &resp.State, diags)
	held.Unready = status.Unready
	held.store(ctx, resp.Private, diags)
}

func (r *sandboxResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "delete", timeoutsIn(ctx, req.State, diags).Delete, sandboxTimeout, diags)
	defer cancel()
	id := sandboxIn(ctx, req.State, loadHolding(ctx, req.Private, diags), diags)
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	warnings, err := r.manager().Remove(ctx, id)
	addWarnings(diags, "The sandbox "+id.Name+" needs attention", warnings)
	report(diags, "Cannot remove the sandbox "+id.Name, err)
}
