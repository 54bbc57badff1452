package provider

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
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
	manager.DeclaredSecrets = image.DeclaredFiles
	return manager
}

func decodeSandbox(written tftypes.Value) (sandbox.Config, *strict.Document) {
	var config sandbox.Config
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
		resp.Diagnostics.AddAttributeWarning(path.Root(at.Root()), "The value of "+string(at)+" looks like a real credential",
			"It is stored in Terraform's state and readable in the guest. If it is a credential, declare an msb_secret, add its binding to secrets, and put its placeholder here.")
	}
}

// addNotes uses warnings, which are all that a provider can print.
func addNotes(diags *diag.Diagnostics, name string, outcome sandbox.Outcome) {
	addWarnings(diags, "Work was fetched from the sandbox "+name, outcome.Saved)
	addWarnings(diags, "The sandbox "+name+" needs attention", outcome.Warnings)
}

// identity is the sandbox that has this state.
func (r *sandboxResource) identity(ctx context.Context, state attributeSource, p private, diags *diag.Diagnostics) sandbox.Identity {
	return sandbox.Identity{Name: getText(ctx, state, "name", diags), Claimant: r.host.claimant(ctx, state, p, diags), Adopt: p.Adopt}
}

func locatedSandbox(ctx context.Context, state attributeSource, diags *diag.Diagnostics) located {
	made := cmp.Or(claim.Location(getText(ctx, state, "store", diags)), claim.LocationAt(shell.HomeOf(getText(ctx, state, "shell", diags))))
	return located{sandbox.Object(getText(ctx, state, "name", diags)), made}
}

// resolution is a plan's arguments, checked against this host.
type resolution struct {
	config   sandbox.Config
	doc      *strict.Document
	spec     sandbox.Spec
	warnings []string
	// standing are the problems that have come up on the host since the last apply. They are not in doc.
	standing strict.Problems
}

// resolve reads the plan, because the configuration knows nothing of ignore_changes. state is null at a create.
func (r *sandboxResource) resolve(plan, state tftypes.Value, owner string) (res resolution) {
	var problems strict.Problems
	res.config, res.doc = decodeSandbox(plan)
	res.spec, res.warnings, problems = r.manager().Resolve(res.config, owner)
	if res.doc.Add(problems); !state.IsNull() {
		earlier, _ := decodeSandbox(state)
		res.standing, res.doc.Problems = res.config.Standing(earlier, res.doc.Problems)
	}
	return res
}

// err is why the Spec cannot be applied. Turning off needs nothing of the host.
func (res resolution) err() error {
	if !res.spec.Enabled {
		return res.doc.Problems.Err()
	}
	return slices.Concat(res.doc.Problems, res.standing).Err()
}

// predict is the same in a plan and in its apply.
func (r *sandboxResource) predict(spec sandbox.Spec, owner string, seen sandbox.Observation, plan, state tftypes.Value) sandbox.Effect {
	return r.manager().Predict(spec, owner, seen, sameArguments(plan, state, "mounts", "volumes", "docker"), sameArguments(plan, state, "clones"))
}

func (r *sandboxResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "create", timeoutsIn(ctx, req.Plan, diags).Create, sandboxTimeout, diags)
	defer cancel()
	if r.host.missing(diags) {
		return
	}
	owner, store := r.host.newOwner(ctx, req.Plan, diags), r.host.plannedStore(ctx, req.Plan, diags)
	res := r.resolve(req.Plan.Raw, tftypes.NewValue(req.Plan.Raw.Type(), nil), owner)
	if report(diags, invalidSandbox, res.err()); diags.HasError() {
		return
	}
	spec := res.spec
	held, outcome, err := r.manager().Create(ctx, r.host.claims, owner, spec)
	addNotes(diags, spec.Name, outcome)
	if err != nil {
		// With no state the resource is not tainted, and the next apply simply tries again.
		report(diags, "Cannot create the sandbox "+spec.Name, err)
		return
	}
	if err := r.manager().Secrets.ReleaseLost(ctx, r.host.claims.Claimant(held, ""), spec.Secrets); err != nil {
		diags.AddWarning("Cannot remove a secret that the state has lost", err.Error())
	}
	resp.State.Raw = req.Plan.Raw
	claimValues(held).setIn(ctx, &resp.State, diags)
	r.applied(ctx, outcome, store, &resp.State, resp.Private, diags)
}

// applied fills in what the plan of a successful apply left open.
func (r *sandboxResource) applied(ctx context.Context, outcome sandbox.Outcome, store types.String, state *tfsdk.State, to privateState, diags *diag.Diagnostics) {
	id, values := r.identity(ctx, state, loadPrivate(ctx, to), diags), sandboxStatusValues(outcome.Status)
	values["shell"], values["last_change"] = types.StringValue(r.manager().Shell(id).Path()), types.StringValue(outcome.Summary)
	values = values.open(state.Raw)
	values["store"] = store
	values.setIn(ctx, state, diags)
	private{Holder: id.Holder, Seen: outcome.Seen}.save(ctx, to, diags)
}

func (r *sandboxResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer sandboxIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "update", timeoutsIn(ctx, req.Plan, diags).Update, sandboxTimeout, diags)
	defer cancel()
	if r.host.missing(diags) || !r.host.changeable(locatedSandbox(ctx, req.State, diags), diags) {
		return
	}
	p := loadPrivate(ctx, req.Private)
	id, store := r.identity(ctx, req.State, p, diags), r.host.plannedStore(ctx, req.Plan, diags)
	if requireHolder(id.Claimant, diags); diags.HasError() {
		return
	}
	var outcome sandbox.Outcome
	res, accepted := r.resolve(req.Plan.Raw, req.State.Raw, id.Owner), sandbox.Anything
	if p.Seen != nil {
		accepted = r.predict(res.spec, id.Owner, *p.Seen, req.Plan.Raw, req.State.Raw).Accepted()
		// A plan that leaves last_change open has made no promise about the VM.
		accepted.Restart = accepted.Restart || getAttribute[types.String](ctx, req.Plan, "last_change", diags).IsUnknown()
	}
	err := res.err()
	if err == nil {
		outcome, err = r.manager().Apply(ctx, id, res.spec, accepted)
	} else {
		report(diags, "Cannot update the sandbox "+id.Name, r.manager().Fail(ctx, id, res.spec, err))
	}
	addNotes(diags, id.Name, outcome)
	if err == nil {
		resp.State.Raw = req.Plan.Raw
		r.applied(ctx, outcome, store, &resp.State, resp.Private, diags)
		return
	}
	values := sandboxStatusValues(outcome.Status)
	if outcome.Problem == "" {
		// The apply ended before it learned how the sandbox stands.
		values = attributeValues{"active": types.BoolValue(false), "problem": types.StringValue("the last apply failed")}
	}
	// After a failure the state keeps the old arguments, so the next plan shows the change again.
	values.setIn(ctx, &resp.State, diags)
	p.Seen = nil
	p.save(ctx, resp.Private, diags)
	report(diags, "Cannot update the sandbox "+id.Name, err)
}

func (r *sandboxResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	sandboxIdentity.follow(ctx, &req.State, resp.Identity, diags)
	object := locatedSandbox(ctx, req.State, diags)
	if r.host == nil || !r.host.readable(ctx, object, &resp.State, diags) {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	manager, p := r.manager(), loadPrivate(ctx, req.Private)
	id := sandbox.Identity{Name: object.Name, Adopt: p.Adopt}
	id.Claimant = r.host.confirm(ctx, req.State, p, func() (claim.Claim, error) { return manager.ClaimOn(id.Name) }, diags)
	if diags.HasError() {
		return
	}
	status, err := manager.Status(ctx, id)
	if err != nil {
		report(diags, "Cannot read the sandbox "+id.Name, err)
		return
	}
	if hasDisk := status.Disk.Exists() && (status.Disk.Owner == id.Owner || p.Adopt != ""); status.VM == nil && status.Spec == nil && !hasDisk {
		resp.State.RemoveResource(ctx)
		return
	}
	if script := manager.Shell(id); status.Problem == "" && (!script.Installed() || script.Path() != getText(ctx, req.State, "shell", diags)) {
		status.Problem = "its shell has been removed, or its store has moved"
	}
	sandboxStatusValues(status).setIn(ctx, &resp.State, diags)
	claimValues(id.Claim).setIn(ctx, &resp.State, diags)
	if p.Adopt == "" {
		r.host.relocate(ctx, &resp.State, diags)
	}
	p.Holder, p.Seen = id.Holder, status.Seen
	p.save(ctx, resp.Private, diags)
}

func (r *sandboxResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	ctx, cancel := limit(ctx, "delete", timeoutsIn(ctx, req.State, diags).Delete, sandboxTimeout, diags)
	defer cancel()
	if r.host.missing(diags) || !r.host.changeable(locatedSandbox(ctx, req.State, diags), diags) {
		return
	}
	id := r.identity(ctx, req.State, loadPrivate(ctx, req.Private), diags)
	if requireHolder(id.Claimant, diags); diags.HasError() {
		return
	}
	config, _ := decodeSandbox(req.State.Raw)
	// What is wrong with the arguments on this host is no reason to keep the sandbox.
	spec, _, _ := r.manager().Resolve(config, id.Owner)
	outcome, err := r.manager().Remove(ctx, id, spec)
	addNotes(diags, id.Name, outcome)
	report(diags, "Cannot remove the sandbox "+id.Name, err)
}
