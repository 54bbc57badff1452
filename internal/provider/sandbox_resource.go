package provider

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	invalidSandbox = "Invalid sandbox"
	sandboxTimeout = 30 * time.Minute
)

type sandboxResource struct{ hostResource }

func decodeSandbox(written tftypes.Value) (spec.Config, *strict.Document) {
	var config spec.Config
	doc := decodeConfig(written, &config)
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
	config, doc := decodeSandbox(req.Config.Raw)
	_, checked := config.Check("")
	doc.Add(checked.Problems)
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
		resp.Diagnostics.AddAttributeWarning(path.Root(at.Root()), "The value of "+string(at)+" looks like a real credential",
			"It is stored in Terraform's state and readable in the guest. If it is a credential, declare an msb_secret, add its binding to secrets, and put its placeholder here.")
	}
}

// showNotes uses warnings, which are all that a provider can print.
func showNotes(name string, outcome host.Outcome, diags *diag.Diagnostics) {
	addWarnings(diags, "Work was fetched from the sandbox "+name, outcome.Saved)
	addWarnings(diags, "The sandbox "+name+" needs attention", outcome.Warnings)
}

func (r *sandboxResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "create", timeoutsIn(ctx, req.Plan, diags).Create, sandboxTimeout, diags)
	defer cancel()
	h := r.host.of(ctx, req.Plan, diags)
	if h == nil {
		return
	}
	owner, store := h.newOwner(ctx, req.Plan, diags), h.plannedStore(ctx, req.Plan, diags)
	if diags.HasError() {
		return
	}
	res := h.resolve(ctx, req.Plan.Raw, tftypes.NewValue(req.Plan.Raw.Type(), nil), owner, diags)
	if report(diags, invalidSandbox, res.err()); diags.HasError() {
		return
	}
	ref := host.Ref{Name: res.Goal.Name, Claim: claim.Claim{Owner: owner}}
	outcome, err := h.site().Apply(ctx, host.SandboxRequest{Ref: ref, Create: true, Spec: res.Goal.Spec, Accepted: plan.Anything}, res.earlier)
	if showNotes(ref.Name, outcome, diags); err != nil {
		// With no state the resource is not tainted, and the next apply simply tries again.
		report(diags, "Cannot create the sandbox "+ref.Name, err)
		return
	}
	resp.State.Raw = req.Plan.Raw
	claimValues(outcome.Claim).setIn(ctx, &resp.State.Raw, diags)
	setApplied(ctx, outcome, store, &resp.State, resp.Private, diags)
}

// setApplied fills in what the plan of a successful apply left open.
func setApplied(ctx context.Context, outcome host.Outcome, store types.String, state *tfsdk.State, to privateState, diags *diag.Diagnostics) {
	values := sandboxStatusValues(outcome.Report)
	values["shell"], values["last_change"] = types.StringValue(outcome.Shell), types.StringValue(outcome.Summary)
	values = values.open(state.Raw)
	values["store"] = store
	values.setIn(ctx, &state.Raw, diags)
	private{Holder: outcome.Claim.Holder, Seen: outcome.Seen}.save(ctx, to, diags)
}

func (r *sandboxResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "update", timeoutsIn(ctx, req.Plan, diags).Update, sandboxTimeout, diags)
	defer cancel()
	h, p := r.host.of(ctx, req.Plan, diags), loadPrivate(ctx, req.Private)
	ref, allowed := h.changeRef(ctx, claim.Sandbox, req.State, p, diags)
	if !allowed {
		return
	}
	store, res := h.plannedStore(ctx, req.Plan, diags), h.resolve(ctx, req.Plan.Raw, req.State.Raw, ref.Owner, diags)
	if diags.HasError() {
		return
	}
	request := host.SandboxRequest{Ref: ref, Spec: res.Goal.Spec, Accepted: plan.Anything}
	if p.Seen != nil {
		request.Accepted = res.predict(*p.Seen, req.Plan.Raw, req.State.Raw).Accepted()
		// A plan that leaves last_change open has made no promise about the VM.
		request.Accepted.Restart = request.Accepted.Restart || getAttribute[types.String](ctx, req.Plan, "last_change", diags).IsUnknown()
	}
	var outcome host.Outcome
	err := res.err()
	if err == nil {
		outcome, err = h.site().Apply(ctx, request, res.earlier)
		showNotes(ref.Name, outcome, diags)
	} else {
		report(diags, "Cannot update the sandbox "+ref.Name, h.Sandboxes.Fail(ctx, request, err.Error()))
	}
	if err == nil {
		resp.State.Raw = req.Plan.Raw
		setApplied(ctx, outcome, store, &resp.State, resp.Private, diags)
		return
	}
	values := sandboxStatusValues(outcome.Report)
	if outcome.Problem == "" {
		// The apply ended before it learned how the sandbox stands.
		values = attributeValues{"active": types.BoolValue(false), "problem": types.StringValue("the last apply failed")}
	}
	// After a failure the state keeps the old arguments, so the next plan shows the change again.
	values.setIn(ctx, &resp.State.Raw, diags)
	p.Seen = nil
	p.save(ctx, resp.Private, diags)
	report(diags, "Cannot update the sandbox "+ref.Name, err)
}

func (r *sandboxResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	sandboxIdentity.follow(ctx, &req.State, resp.Identity, diags)
	if r.host == nil {
		return
	}
	h := r.host.of(ctx, req.State, diags)
	if h == nil || !h.readable(ctx, locate(ctx, claim.Sandbox, req.State, diags), &resp.State, diags) {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	p := loadPrivate(ctx, req.Private)
	ref := refIn(ctx, req.State, "name", p, diags)
	var applied spec.Config
	if h.Far() {
		applied, _ = decodeSandbox(req.State.Raw)
		defer h.resolveAhead(ctx, applied, ref.Owner)()
	}
	status, err := h.Sandboxes.Observe(ctx, ref)
	if err != nil {
		report(diags, "Cannot read the sandbox "+ref.Name, err)
		return
	}
	if hasDisk := status.Disk.Exists() && (status.Disk.Owner == ref.Owner || p.Adopt != ""); status.VM == nil && status.Spec == nil && !hasDisk {
		resp.State.RemoveResource(ctx)
		return
	}
	if h.Far() {
		h.remember(ctx, ref, applied, &resp.State, diags)
	} else if status.Problem == "" && (!status.ShellInstalled || status.Shell != getText(ctx, req.State, "shell", diags)) {
		status.Problem = "its shell has been removed, or its store has moved"
	}
	if len(status.Troubles) > 0 {
		diags.AddWarning("A secret of the sandbox "+ref.Name+" is not being renewed", strings.Join(status.Troubles, "\n\n")+"\n\nThe sandbox keeps the old value. To try now, run: msbtf refresh "+ref.Name)
	}
	// An apply that has nothing to change calls the provider only here. A plan must also work where it cannot start anything.
	if status.Active {
		_ = h.EnsureMonitor(ctx, nil)
	}
	sandboxStatusValues(status).setIn(ctx, &resp.State.Raw, diags)
	claimValues(status.Claim).setIn(ctx, &resp.State.Raw, diags)
	if p.Adopt == "" {
		h.relocate(ctx, &resp.State, diags)
	}
	p.Holder, p.Seen = status.Claim.Holder, status.Seen
	p.save(ctx, resp.Private, diags)
}

// remember gives a sandbox on another machine its shell on this one, which may be a new runner.
func (h *setup) remember(ctx context.Context, ref host.Ref, config spec.Config, state *tfsdk.State, diags *diag.Diagnostics) {
	shell, err := h.site().Remember(ctx, ref, config)
	if err != nil {
		diags.AddWarning("The shell of the sandbox "+ref.Name+" may not work on this machine", err.Error())
		return
	}
	attributeValues{"shell": types.StringValue(shell)}.setIn(ctx, &state.Raw, diags)
}

func (r *sandboxResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "delete", timeoutsIn(ctx, req.State, diags).Delete, sandboxTimeout, diags)
	defer cancel()
	h := r.host.of(ctx, req.State, diags)
	ref, allowed := h.changeRef(ctx, claim.Sandbox, req.State, loadPrivate(ctx, req.Private), diags)
	if !allowed {
		return
	}
	config, _ := decodeSandbox(req.State.Raw)
	outcome, err := h.site().Remove(ctx, ref, config)
	showNotes(ref.Name, outcome, diags)
	report(diags, "Cannot remove the sandbox "+ref.Name, err)
}
